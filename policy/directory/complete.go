package directory

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"time"
	"unicode/utf8"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// Complete finishes next, an edited copy of base, as Edit does before it writes: it adds what is built in, removes
// links and grants that dangle, folds names, stamps new and changed entities, and refuses what is invalid.
func Complete(base, next *model.Directory) error {
	addBuiltIns(base, next)
	removeDangling(next)
	foldGrants(next)
	for name, principal := range next.Principals {
		if principal.ClientID == "" {
			withID := *principal
			withID.ClientID = name
			next.Principals[name] = &withID
		}
	}
	same := func(name string) string { return name }
	return cmp.Or(
		stamp(base.Principals, next.Principals, same),
		stamp(base.PrincipalRoles, next.PrincipalRoles, same),
		stamp(base.Catalogs, next.Catalogs, same),
		stamp(base.CatalogRoles, next.CatalogRoles, func(name model.RoleName) string { return name.Role }),
		checkPrincipals(next),
		checkNewGrants(base, next),
		checkCatalogProperties(base, next),
		CheckMountedCatalogs(base, next),
	)
}

func addBuiltIns(base, next *model.Directory) {
	ensure(next.Principals, model.RootPrincipal, &model.Principal{})
	ensure(next.PrincipalRoles, model.ServiceAdminRole, &model.PrincipalRole{})
	ensure(next.Memberships, model.Membership{Principal: model.RootPrincipal, PrincipalRole: model.ServiceAdminRole}, "")
	for catalog := range next.Catalogs {
		admin := model.RoleName{Catalog: catalog, Role: model.CatalogAdminRole}
		if base.Catalogs[catalog] != nil && next.CatalogRoles[admin] != nil {
			continue
		}
		ensure(next.CatalogRoles, admin, &model.CatalogRole{})
		ensure(next.Assignments, model.Assignment{PrincipalRole: model.ServiceAdminRole, RoleName: admin}, "")
		for _, grant := range model.AdminGrants(catalog) {
			ensure(next.Grants, grant, "")
		}
	}
}

func ensure[K comparable, V any](in map[K]V, key K, value V) {
	if _, present := in[key]; !present {
		in[key] = value
	}
}

func removeDangling(d *model.Directory) {
	maps.DeleteFunc(d.CatalogRoles, func(name model.RoleName, _ *model.CatalogRole) bool { return d.Catalogs[name.Catalog] == nil })
	maps.DeleteFunc(d.Moves, func(_ string, move *model.Move) bool { return d.Catalogs[move.From.Catalog] == nil })
	maps.DeleteFunc(d.Forwarding, func(catalog string, _ bool) bool { return d.Catalogs[catalog] == nil })
	maps.DeleteFunc(d.Policies, func(key model.ObjectKey, _ *model.Policy) bool { return d.Catalogs[key.Catalog] == nil })
	maps.DeleteFunc(d.Attachments, func(_ model.PolicySlot, held *model.Attachment) bool { return d.Policies[held.Policy] == nil })
	maps.DeleteFunc(d.Grants, func(grant model.Grant, _ model.Owner) bool { return d.CatalogRoles[grant.RoleName] == nil })
	maps.DeleteFunc(d.Memberships, func(link model.Membership, _ model.Owner) bool {
		return d.Principals[link.Principal] == nil || d.PrincipalRoles[link.PrincipalRole] == nil
	})
	maps.DeleteFunc(d.Assignments, func(link model.Assignment, _ model.Owner) bool {
		return d.PrincipalRoles[link.PrincipalRole] == nil || d.CatalogRoles[link.RoleName] == nil
	})
}

// FoldGrant returns a grant as a catalog stores it.
func FoldGrant(catalog *model.Catalog, grant model.Grant) model.Grant {
	grant.Namespace, grant.Name = catalog.FoldName(grant.Namespace), catalog.FoldName(grant.Name)
	return grant
}

func foldGrants(d *model.Directory) {
	for grant, owner := range d.Grants {
		if folded := FoldGrant(d.Catalogs[grant.Catalog], grant); folded != grant {
			delete(d.Grants, grant)
			d.Grants[folded] = cmp.Or(owner, d.Grants[folded])
		}
	}
}

// stamp gives each new or changed entity its id, version, revision and times. If nothing differs, it restores the old one.
func stamp[K comparable, T any, P interface {
	*T
	Common() *model.Entity
}](base, next map[K]P, nameOf func(K) string) error {
	now := time.Now().UnixMilli()
	for key, edited := range next {
		old := base[key]
		if edited == old {
			continue
		}
		if err := model.CheckName(nameOf(key)); err != nil {
			return err
		}
		stamped := P(new(*edited))
		entity, before := stamped.Common(), &model.Entity{ID: rand.Text(), CreatedMS: now}
		if old != nil {
			before = old.Common()
		}
		entity.Name, entity.ID, entity.CreatedMS = nameOf(key), before.ID, before.CreatedMS
		entity.Version, entity.Revision, entity.UpdatedMS = before.Version, before.Revision, before.UpdatedMS
		if settings.Equal(old, stamped) {
			next[key] = old
			continue
		}
		entity.Version, entity.Revision, entity.UpdatedMS = before.Version+1, rand.Text(), now
		next[key] = stamped
	}
	return nil
}

func checkPrincipals(d *model.Directory) error {
	holders := make(map[string]string, len(d.Principals))
	for name, principal := range d.Principals {
		if strings.Contains(name+principal.ClientID, ":") || !utf8.ValidString(principal.ClientID) {
			return fault.BadRequest.New("Principal %q: a name or client id may not hold a colon, which ends it in a credential", name)
		}
		if other, taken := holders[principal.ClientID]; taken {
			return fault.AlreadyExists.New("Principals %s and %s would have the same client id", min(name, other), max(name, other))
		}
		holders[principal.ClientID] = name
	}
	return nil
}

func checkCatalogProperties(base, next *model.Directory) error {
	for name, catalog := range next.Catalogs {
		if old := base.Catalogs[name]; old != catalog {
			if err := catalog.CheckProperties(old); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkNewGrants(base, next *model.Directory) error {
	for grant := range next.Grants {
		if _, old := base.Grants[grant]; !old {
			if err := grant.Check(); err != nil {
				return err
			}
		}
	}
	return nil
}

// CheckMountedCatalogs refuses the removal of a catalog that a mount leads to. The mount would die, and then attach
// itself to the next catalog of that name.
func CheckMountedCatalogs(base, next *model.Directory) error {
	var reasons []string
	for name, catalog := range next.Catalogs {
		for point, mount := range catalog.Mounts {
			if next.Catalogs[mount.Catalog] == nil && base.Catalogs[mount.Catalog] != nil {
				reasons = append(reasons, fmt.Sprintf("catalog %s cannot be removed while %s mounts it as %s", mount.Catalog, name, point))
			}
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	return fault.BadRequest.New("Remove the mount first: %s", strings.Join(model.SortedSet(reasons), "; "))
}
