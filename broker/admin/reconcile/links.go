package reconcile

import (
	"fmt"

	"icebroker/conf"
	"icebroker/internal/model"
	"icebroker/policy/directory"
)

// link is a membership, an assignment or a grant.
type link interface {
	comparable
	fmt.Stringer
	BuiltIn() bool
}

// declaredLinks holds the roles and links that a file declares.
type declaredLinks struct {
	principalRoles map[string]bool
	catalogRoles   map[model.RoleName]bool
	memberships    map[model.Membership]bool
	assignments    map[model.Assignment]bool
	grants         map[model.Grant]bool
}

// rootGrant lets root, through catalog_admin, read and write a catalog that a file made.
func rootGrant(catalog string) model.Grant {
	return model.NewGrant(model.CatalogAdminRole, "CATALOG_MANAGE_CONTENT", model.Securable{Kind: model.KindCatalog, Catalog: catalog})
}

func (r *reconciliation) links() {
	w := r.declaredLinks()
	reconcileLinks(r, kindMembership, r.next.Memberships, w.memberships)
	reconcileLinks(r, kindAssignment, r.next.Assignments, w.assignments)
	reconcileLinks(r, kindGrant, r.next.Grants, w.grants)
	r.principalRoles(w.principalRoles)
	r.catalogRoles(w.catalogRoles)
	r.findMadeThroughAPI(w)
	r.warnOfEmptyRoles()
}

func (r *reconciliation) declaredLinks() declaredLinks {
	w := declaredLinks{
		map[string]bool{}, map[model.RoleName]bool{},
		map[model.Membership]bool{}, map[model.Assignment]bool{}, make(map[model.Grant]bool, len(r.base.Grants)),
	}
	for name, principal := range r.declared.Principals {
		for _, role := range principal.Roles {
			w.principalRoles[role], w.memberships[model.Membership{Principal: name, PrincipalRole: role}] = true, true
		}
	}
	for name, catalog := range r.declared.Catalogs {
		for roleName, role := range catalog.Roles {
			w.addRole(r.next.Catalogs[name], model.RoleName{Catalog: name, Role: roleName}, role)
		}
	}
	r.checkGrantsOnMounts(w.grants)
	for name, catalog := range r.next.Catalogs {
		// Adopting a catalog that was made through the API must not give root access to its data.
		old := r.base.Catalogs[name]
		if catalog.Owner == r.owner && (old == nil || r.TakeOver && old.Owner != r.owner || r.base.Grants[rootGrant(name)] != "") {
			w.grants[rootGrant(name)] = true
		}
	}
	return w
}

func (w declaredLinks) addRole(catalog *model.Catalog, name model.RoleName, role conf.Role) {
	w.catalogRoles[name] = true
	for _, member := range role.Members {
		w.principalRoles[member], w.assignments[model.Assignment{PrincipalRole: member, RoleName: name}] = true, true
	}
	for _, grant := range role.Grants {
		kind, object := grant.Object()
		on := model.Securable{Kind: kind, Catalog: name.Catalog, Namespace: grant.Namespace, Name: object}
		for _, privilege := range grant.Privileges {
			w.grants[directory.FoldGrant(catalog, model.NewGrant(name.Role, privilege, on))] = true
		}
	}
}

func reconcileLinks[L link](r *reconciliation, kind string, links map[L]model.Owner, wanted map[L]bool) {
	for link, owner := range links {
		if owner == r.owner && !wanted[link] {
			delete(links, link)
		}
	}
	for link := range wanted {
		switch holder, exists := links[link]; {
		case link.BuiltIn():
			// No file owns these, so none can lock the administrators out by dropping one.
			links[link] = ""
		case !exists || holder != r.owner && r.takeOwnership(kind, link, holder, false):
			links[link] = r.owner
		}
	}
}

// linkOwners maps each role that still has links to the owner of one of them. A file's owner wins over the API's empty one.
type linkOwners[K comparable] map[K]model.Owner

func (u linkOwners[K]) add(role K, owner model.Owner) { u[role] = max(u[role], owner) }

// principalRoles creates the roles that the file names. It gives up those of its own that it no longer names.
func (r *reconciliation) principalRoles(named map[string]bool) {
	used := linkOwners[string]{}
	for link, owner := range r.next.Memberships {
		if r.next.Principals[link.Principal] != nil {
			used.add(link.PrincipalRole, owner)
		}
	}
	for link, owner := range r.next.Assignments {
		if r.next.Catalogs[link.Catalog] != nil {
			used.add(link.PrincipalRole, owner)
		}
	}
	for name, role := range r.next.PrincipalRoles {
		if r.TakeOver && named[name] && role.Owner != "" {
			r.next.PrincipalRoles[name] = ownedBy(role, r.owner)
		} else if role.Owner == r.owner && !named[name] {
			deleteOrHandOver(r.next.PrincipalRoles, name, used)
		}
	}
	for name := range named {
		if r.next.PrincipalRoles[name] == nil {
			r.next.PrincipalRoles[name] = ownedBy(&model.PrincipalRole{}, r.owner)
		}
	}
}

func (r *reconciliation) catalogRoles(declared map[model.RoleName]bool) {
	used := linkOwners[model.RoleName]{}
	for link, owner := range r.next.Assignments {
		used.add(link.RoleName, owner)
	}
	for grant, owner := range r.next.Grants {
		used.add(grant.RoleName, owner)
	}
	for name, role := range r.next.CatalogRoles {
		if other := max(used[name], unlessSelf(role.Owner, r.owner)); r.next.Catalogs[name.Catalog] == nil && other != "" && !r.TakeOver {
			r.conflict("catalog %s cannot be removed while the owner %s declares roles or grants in it", name.Catalog, other)
		}
		if role.Owner == r.owner && !declared[name] {
			deleteOrHandOver(r.next.CatalogRoles, name, used)
		}
	}
	for name := range declared {
		switch role := r.next.CatalogRoles[name]; {
		case name.Role == model.CatalogAdminRole:
		case role == nil:
			r.next.CatalogRoles[name] = ownedBy(&model.CatalogRole{}, r.owner)
		case role.Owner != r.owner && r.takeOwnership(kindCatalogRole, name, role.Owner, false):
			r.next.CatalogRoles[name] = ownedBy(role, r.owner)
		}
	}
}

func unlessSelf(owner, self model.Owner) model.Owner {
	if owner == self {
		return ""
	}
	return owner
}

type entity[T any] interface {
	*T
	Common() *model.Entity
}

func ownedBy[T any, P entity[T]](original P, owner model.Owner) P {
	copied := P(new(*original))
	copied.Common().Owner = owner
	return copied
}

// deleteOrHandOver deletes a role or, if it still has links, passes it to the owner of one of them.
func deleteOrHandOver[K comparable, T any, P entity[T]](roles map[K]P, name K, used linkOwners[K]) {
	if newOwner, inUse := used[name]; inUse {
		roles[name] = ownedBy(roles[name], newOwner)
	} else {
		delete(roles, name)
	}
}

// findMadeThroughAPI lists what the API has added to the file's catalogs, principals and roles.
func (r *reconciliation) findMadeThroughAPI(w declaredLinks) {
	inCatalog := func(name string) bool {
		_, declared := r.declared.Catalogs[name]
		return declared
	}
	for name, role := range r.next.CatalogRoles {
		if role.Owner == "" && name.Role != model.CatalogAdminRole && inCatalog(name.Catalog) {
			r.plan.MadeThroughAPI = append(r.plan.MadeThroughAPI, Object{Kind: kindCatalogRole, Name: name.String()})
		}
	}
	noteLinksMadeThroughAPI(r.plan, kindGrant, r.next.Grants, func(grant model.Grant) bool { return inCatalog(grant.Catalog) })
	noteLinksMadeThroughAPI(r.plan, kindAssignment, r.next.Assignments, func(link model.Assignment) bool {
		return r.next.Catalogs[link.Catalog] != nil && (inCatalog(link.Catalog) || w.principalRoles[link.PrincipalRole])
	})
	noteLinksMadeThroughAPI(r.plan, kindMembership, r.next.Memberships, func(link model.Membership) bool {
		_, declared := r.declared.Principals[link.Principal]
		return r.next.Principals[link.Principal] != nil && (declared || w.principalRoles[link.PrincipalRole])
	})
}

func noteLinksMadeThroughAPI[L link](plan *Plan, kind string, links map[L]model.Owner, near func(L) bool) {
	for link, owner := range links {
		if owner == "" && !link.BuiltIn() && near(link) {
			plan.MadeThroughAPI = append(plan.MadeThroughAPI, Object{Kind: kind, Name: link.String()})
		}
	}
}
