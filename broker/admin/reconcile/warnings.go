package reconcile

import (
	"fmt"
	"slices"
	"strings"

	"icebroker/conf"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// maxOwnersNamed keeps a warning to a line or two.
const maxOwnersNamed = 20

func (r *reconciliation) warn(format string, args ...any) {
	r.plan.Warnings = append(r.plan.Warnings, fmt.Sprintf(format, args...))
}

// administering lists the privileges that mean something on a catalog that holds nothing itself.
var administering = []model.Privilege{"CATALOG_MANAGE_ACCESS", "CATALOG_READ_PROPERTIES", "CATALOG_WRITE_PROPERTIES"}

// CheckGrantOnMounts refuses a grant in a catalog of mounts that would give nothing, and says where it would count.
func CheckGrantOnMounts(d *model.Directory, grant model.Grant) error {
	catalog := d.Catalogs[grant.Catalog]
	if len(catalog.Mounts) == 0 || grant.BuiltIn() || grant.Kind == model.KindCatalog && slices.Contains(administering, grant.Privilege) {
		return nil
	}
	targets := mountTargets(d, grant.On(), len(d.Catalogs))
	return fault.BadRequest.New("Catalog %s only mounts others, whose own grants count, so %s would give nothing; grant on %s",
		grant.Catalog, grant, strings.Join(targets, " or "))
}

// mountTargets follows mounts from an object. If its name picks no mount, it returns where each of them leads.
func mountTargets(d *model.Directory, on model.Securable, hops int) (targets []string) {
	catalog := d.Catalogs[on.Catalog]
	if catalog == nil || len(catalog.Mounts) == 0 || hops == 0 {
		return []string{on.String()}
	}
	if len(on.Namespace) > 0 {
		if mount, found := catalog.Mounts[on.Namespace[0]]; found {
			on.Catalog, on.Namespace = mount.Catalog, slices.Concat(mount.Namespace, on.Namespace[1:])
			return mountTargets(d, on, hops-1)
		}
	}
	for _, mount := range catalog.Mounts {
		targets = append(targets, model.NamespaceNamed(mount.Catalog, mount.Namespace).String())
	}
	return model.SortedSet(targets)
}

// checkGrantsOnMounts only warns of a grant that is stored already, which must not keep a server from starting.
func (r *reconciliation) checkGrantsOnMounts(grants map[model.Grant]bool) {
	for grant := range grants {
		if err := CheckGrantOnMounts(r.next, grant); err != nil {
			report := r.conflict
			if _, stored := r.base.Grants[grant]; stored {
				report = r.warn
			}
			report("%s", fault.From(err).Message)
		}
	}
}

// warnOfEmptyRoles finds the file's grants that reach nobody.
func (r *reconciliation) warnOfEmptyRoles() {
	assigned, peopled := map[model.RoleName]bool{}, r.principalRolesWithMembers()
	for link := range r.next.Assignments {
		assigned[link.RoleName] = true
	}
	for catalog, declared := range r.declared.Catalogs {
		for name, role := range declared.Roles {
			if name := (model.RoleName{Catalog: catalog, Role: name}); len(role.Grants) > 0 && !assigned[name] {
				r.warn("catalog role %s has no members, so its grants reach nobody", name)
			}
			for _, member := range role.Members {
				if !peopled[member] {
					r.warn("principal role %s has no members, so what it is given reaches nobody", member)
				}
			}
		}
	}
}

// principalRolesWithMembers also counts the roles that outside identities and end users can be in.
func (r *reconciliation) principalRolesWithMembers() map[string]bool {
	peopled := map[string]bool{}
	add := func(roles ...string) {
		for _, role := range roles {
			peopled[role] = true
		}
	}
	for link := range r.next.Memberships {
		if r.next.Principals[link.Principal] != nil {
			add(link.PrincipalRole)
		}
	}
	for _, principal := range r.next.Principals {
		add(principal.ActsFor...)
	}
	for name, role := range r.next.PrincipalRoles {
		if role.Federated {
			add(name)
		}
	}
	for _, provider := range withoutOwner(r.next.Settings).OIDC {
		for _, roles := range provider.Roles {
			add(roles...)
		}
	}
	return peopled
}

func (r *reconciliation) warnOfOtherOwners() {
	var owners []model.Owner
	for _, object := range r.plan.LeftAlone {
		owners = append(owners, object.Owner)
	}
	if len(owners) > 0 {
		r.warn("some of what this file declares belongs to the owner %s, so taking it out of a file of owner %s revokes nothing; "+
			"correct `owner`, or use `icebroker apply --take-over`", nameOwners(owners), r.owner)
	}
}

// OwnerWarnings says how the owner of a file that a client sends may not be the one that was meant. base is the
// directory before the plan.
func OwnerWarnings(base *model.Directory, declared *conf.Realm, plan *Plan, options Options) []string {
	owner, version := declared.Owner, VersionOf(declared)
	if source := sourceOf(base, owner); source.Served != "" && plan.Differs() && !version.Served(base, owner) {
		if options.WithoutSecrets { // it checks a pull request, most likely for that very file
			return nil
		}
		return []string{fmt.Sprintf("%s is also the owner of the server's own file, so the next change to that file replaces this one", owner)}
	}
	others := slices.DeleteFunc(Owners(base), func(other model.Owner) bool { return other == owner })
	if len(others) == 0 || plan.Differs() || len(plan.TakenOver) > 0 || ownsAnything(base, owner) {
		return nil
	}
	return []string{fmt.Sprintf("the owner %s has nothing here, so this file revokes nothing; did you mean %s?", owner, nameOwners(others))}
}

func ownsAnything(d *model.Directory, owner model.Owner) bool {
	owned := Export(d, owner)
	return len(owned.Principals)+len(owned.Catalogs) > 0 || d.Settings != nil && d.Settings.Owner == owner
}

func nameOwners(owners []model.Owner) string {
	var names []string
	for _, owner := range owners {
		names = append(names, string(owner))
	}
	names = model.SortedSet(names)
	return strings.Join(names[:min(len(names), maxOwnersNamed)], " or ")
}
