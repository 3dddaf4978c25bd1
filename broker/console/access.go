package console

import (
	"cmp"
	"maps"
	"slices"

	"icebroker/broker/admin"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// names lists entities for a field's suggestions. One who may not list them types the name.
func names[T any, P interface {
	*T
	Common() *model.Entity
}](entities []T, _ error) (all []string) {
	for i := range entities[:min(len(entities), maxRows)] {
		all = append(all, P(&entities[i]).Common().Name)
	}
	return all
}

func roleNames(p *page) []string {
	if !p.May("LIST_PRINCIPAL_ROLES") {
		return nil
	}
	return names(p.admin().ListPrincipalRoles(p.ctx))
}

// joinableRoles leaves out those whose members an identity provider names.
func joinableRoles(p *page) []string {
	roles, err := p.admin().ListPrincipalRoles(p.ctx)
	return names(slices.DeleteFunc(roles, func(role model.PrincipalRole) bool { return role.Federated }), err)
}

func directoryFrame(p *page, view string) {
	p.Area, p.Title, p.view = "access", "Access", view
	p.tabs("principals", "Principals", "roles", "Principal roles")
}

func showPrincipals(p *page) error {
	directoryFrame(p, "principals")
	all, err := p.admin().ListPrincipals(p.ctx)
	p.Data["Principals"] = paged(p, slices.DeleteFunc(all, func(one model.Principal) bool { return !holds(one.Name, p.Value("filter")) }))
	if err == nil {
		p.Data["Roles"] = joinableRoles(p)
	}
	return err
}

func showRoles(p *page) error {
	directoryFrame(p, "roles")
	all, err := p.admin().ListPrincipalRoles(p.ctx)
	p.Data["Roles"] = paged(p, slices.DeleteFunc(all, func(one model.PrincipalRole) bool { return !holds(one.Name, p.Value("filter")) }))
	return err
}

// showPrincipal shows anyone their own page, where they can rotate their secret.
func showPrincipal(p *page) error {
	name := p.r.URL.Query().Get("principal")
	p.Area, p.Title, p.Icon, p.view = "access", name, "principal", "principal"
	own := name == p.Principal
	if stored := p.session.Caller().Directory().Principals[name]; stored != nil && stored.Owner == "" {
		p.Data["Rotates"] = p.session.Caller().Is(name) || p.session.Caller().Is(model.RootPrincipal)
	}
	if own && !p.May("GET_PRINCIPAL") {
		return nil
	}
	principal, err := p.admin().GetPrincipal(p.ctx, name)
	if own && fault.IsAbsent(err) {
		return nil // an identity provider's user
	} else if err != nil {
		return err
	}
	p.Crumbs, p.Data["Entity"], p.Data["Roles"] = []anchor{{Label: "Principals", URL: link("principals")}}, principal, joinableRoles(p)
	p.Data["Memberships"], err = p.admin().ListMemberships(p.ctx, name)
	return err
}

func showRole(p *page) error {
	name := p.r.URL.Query().Get("role")
	p.Area, p.Title, p.Icon, p.view = "access", name, "role", "role"
	role, err := p.admin().GetPrincipalRole(p.ctx, name)
	if err != nil {
		return err
	}
	members, err := p.admin().ListMembers(p.ctx, name)
	catalogs, failure := p.admin().VisibleCatalogs(p.ctx)
	held := map[string][]model.CatalogRole{}
	for _, catalog := range catalogs {
		if failure == nil {
			held[catalog.Name], failure = p.admin().ListAssignments(p.ctx, name, catalog.Name)
		}
	}
	maps.DeleteFunc(held, func(_ string, roles []model.CatalogRole) bool { return len(roles) == 0 })
	p.Crumbs = []anchor{{Label: "Principal roles", URL: link("roles")}}
	p.Data["Entity"], p.Data["Members"], p.Data["Held"] = role, paged(p, members), held
	p.Data["Principals"] = names(p.admin().ListPrincipals(p.ctx))
	return cmp.Or(err, failure)
}

func showCatalogRoles(p *page, on model.Securable) error {
	roles, err := p.admin().ListCatalogRoles(p.ctx, on.Catalog)
	p.Data["Roles"] = paged(p, roles)
	return err
}

func showCatalogRole(p *page) error {
	name := catalogRole(p)
	catalog := model.Securable{Kind: model.KindCatalog, Catalog: name.Catalog}
	p.Area, p.Title, p.Icon, p.view = "catalogs", name.Role, "catalog-role", "catalog-role"
	p.Crumbs = append(crumbs(catalog), anchor{Label: "Roles", URL: objectLink(catalog, "tab", "catalog-roles")})
	role, err := p.admin().GetCatalogRole(p.ctx, name)
	if err != nil {
		return err
	}
	grants, err := p.admin().ListGrants(p.ctx, name)
	assignees, failure := p.admin().ListAssignees(p.ctx, name)
	p.Data["Entity"], p.Data["Grants"], p.Data["Assignees"], p.Data["Roles"] = role, paged(p, grants), assignees, roleNames(p)
	return cmp.Or(err, failure)
}

// removal is what a row shows of a link: the file that declares it, the button that removes it, or neither.
type removal struct {
	Owner  model.Owner
	Button *button
}

func removable(owner model.Owner, allowed bool, b button) removal {
	if owner != "" || !allowed {
		return removal{Owner: owner}
	}
	return removal{Button: &b}
}

// MembershipRemoval takes a principal out of a role.
func (p *page) MembershipRemoval(principal, role string) removal {
	held := model.Membership{Principal: principal, PrincipalRole: role}
	return removable(p.admin().MembershipOwner(p.ctx, held), !held.BuiltIn(), newButton("Remove", "remove-member", "principal", principal, "role", role))
}

// AssignmentRemoval takes a catalog role from a principal role.
func (p *page) AssignmentRemoval(role, catalog, catalogRole string) removal {
	held := model.Assignment{PrincipalRole: role, RoleName: model.RoleName{Catalog: catalog, Role: catalogRole}}
	return removable(p.admin().AssignmentOwner(p.ctx, held), !held.BuiltIn() && p.May("REVOKE_CATALOG_ROLE", catalog),
		newButton("Revoke", "unassign", "role", role, "catalog", catalog, "catalog-role", catalogRole))
}

// GrantRemoval takes a grant from a catalog role.
func (p *page) GrantRemoval(role string, privilege model.Privilege, on model.Securable, owner model.Owner) removal {
	allowed := !admin.Permanent(model.NewGrant(role, privilege, on)) && p.May("REVOKE_FROM_ROLE", on.Catalog)
	return removable(owner, allowed,
		newButton("Revoke", "revoke", "catalog-role", role, "privilege", string(privilege), "on", objectQuery(on).Encode(), "object", on.String()))
}
