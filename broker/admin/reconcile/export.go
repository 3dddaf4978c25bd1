package reconcile

import (
	"cmp"
	"maps"
	"slices"

	"icebroker/conf"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// Export describes one owner's objects or, if owner is empty, the whole realm, as a file that plans as no change.
// The result holds secrets; conf.Marshal leaves them out.
func Export(d *model.Directory, owner model.Owner) *conf.Realm {
	e := exporter{d, owner, &conf.Realm{Principals: map[string]conf.Principal{}, Catalogs: map[string]conf.Catalog{}}}
	if d.Settings != nil && e.has(d.Settings.Owner) {
		e.realm.RealmSettings = *d.Settings
	}
	e.realm.Owner = cmp.Or(owner, soleOwner(d))
	e.principals()
	e.catalogs()
	e.roles()
	return e.realm
}

// soleOwner is the owner that a file of the whole realm continues, if only one has applied a file.
func soleOwner(d *model.Directory) model.Owner {
	owners := slices.DeleteFunc(Owners(d), func(owner model.Owner) bool { return owner == conf.BuiltInOwner })
	if len(owners) == 1 {
		return owners[0]
	}
	return conf.DefaultOwner
}

type exporter struct {
	*model.Directory
	owner model.Owner
	realm *conf.Realm
}

func (e exporter) has(owner model.Owner) bool { return e.owner == "" || owner == e.owner }

func (e exporter) principals() {
	for name, principal := range e.Principals {
		if e.has(principal.Owner) && name != model.RootPrincipal {
			entry := conf.Principal{ActsFor: principal.ActsFor}
			if principal.SecretHash != "" {
				entry.Secret = settings.Masked
			}
			if principal.PreviousSecretHash != "" {
				entry.PreviousSecret = settings.Masked
			}
			e.realm.Principals[name] = entry
		}
	}
	for _, link := range slices.SortedFunc(maps.Keys(e.Memberships), func(a, b model.Membership) int { return cmp.Compare(a.PrincipalRole, b.PrincipalRole) }) {
		if e.has(e.Memberships[link]) && link.Principal != model.RootPrincipal {
			entry := e.realm.Principals[link.Principal]
			entry.Roles = append(entry.Roles, link.PrincipalRole)
			e.realm.Principals[link.Principal] = entry
		}
	}
}

func (e exporter) catalogs() {
	for name, catalog := range e.Catalogs {
		if !e.has(catalog.Owner) {
			continue
		}
		e.realm.Catalogs[name] = conf.Catalog{CatalogSettings: catalog.CatalogSettings, Properties: catalog.Properties}
		for _, mount := range catalog.Mounts {
			if _, listed := e.realm.Catalogs[mount.Catalog]; !listed {
				e.realm.Catalogs[mount.Catalog] = conf.Catalog{}
			}
		}
	}
}

func (e exporter) roles() {
	for name, role := range e.CatalogRoles {
		if e.has(role.Owner) && name.Role != model.CatalogAdminRole {
			e.editRole(name, func(*conf.Role) {})
		}
	}
	for _, link := range slices.SortedFunc(maps.Keys(e.Assignments), func(a, b model.Assignment) int { return cmp.Compare(a.PrincipalRole, b.PrincipalRole) }) {
		if e.has(e.Assignments[link]) && !link.BuiltIn() {
			e.editRole(link.RoleName, func(role *conf.Role) { role.Members = append(role.Members, link.PrincipalRole) })
		}
	}
	for _, grant := range slices.SortedFunc(maps.Keys(e.Grants), compareGrants) {
		owner := e.Grants[grant]
		implied := grant == rootGrant(grant.Catalog) && owner != "" && owner == e.Catalogs[grant.Catalog].Owner
		if e.has(owner) && !grant.BuiltIn() && !implied {
			e.editRole(grant.RoleName, func(role *conf.Role) { role.Grants = appendGrant(role.Grants, grant) })
		}
	}
}

func (e exporter) editRole(name model.RoleName, edit func(*conf.Role)) {
	catalog := e.realm.Catalogs[name.Catalog]
	if catalog.Roles == nil {
		catalog.Roles = map[string]conf.Role{}
	}
	role := catalog.Roles[name.Role]
	edit(&role)
	catalog.Roles[name.Role], e.realm.Catalogs[name.Catalog] = role, catalog
}

func compareGrants(a, b model.Grant) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Privilege, b.Privilege))
}

// appendGrant gathers the privileges on one object, which arrive together, in one entry.
func appendGrant(entries []conf.Grant, grant model.Grant) []conf.Grant {
	if len(entries) > 0 {
		last := &entries[len(entries)-1]
		if kind, name := last.Object(); kind == grant.Kind && name == grant.Name && last.Namespace.Key() == grant.Namespace {
			last.Privileges = append(last.Privileges, grant.Privilege)
			return entries
		}
	}
	entry := conf.Grant{Namespace: model.NamespaceFromKey(grant.Namespace), Privileges: []model.Privilege{grant.Privilege}}
	switch grant.Kind {
	case model.KindTable:
		entry.Table = grant.Name
	case model.KindView:
		entry.View = grant.Name
	case model.KindPolicy:
		entry.Policy = grant.Name
	}
	return append(entries, entry)
}
