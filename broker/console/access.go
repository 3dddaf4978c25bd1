package console

import (
	"cmp"
	"maps"
	"slices"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// questions are the operations that the Access tab of each kind of object can explain.
var questions = map[model.Kind][]*policy.Operation{
	model.KindCatalog:   {policy.GetConfig, policy.GetCatalog, policy.ListGrants, policy.ConfigureCatalog},
	model.KindNamespace: {policy.ListTables, policy.LoadNamespace, policy.UpdateNamespace, policy.DropNamespace},
	model.KindTable:     {policy.ReadData, policy.WriteData, policy.LoadTable, policy.UpdateTable, policy.DropTable},
	model.KindView:      {policy.LoadView, policy.ReplaceView, policy.DropView},
	model.KindPolicy:    {policy.LoadPolicy, policy.UpdatePolicy, policy.AttachPolicy, policy.DropPolicy},
}

// usualPrivileges come first among those that can be granted.
var usualPrivileges = []model.Privilege{"TABLE_READ_DATA", "TABLE_WRITE_DATA", "CATALOG_MANAGE_CONTENT", "VIEW_READ_PROPERTIES", "POLICY_READ"}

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

func showAccess(p *page, named model.Securable) error {
	who, err := p.admin().Who(p.ctx, securable(named))
	if err != nil {
		return err
	}
	on, grantable := who.Object, model.Grantable(who.Object.Kind)
	usual := slices.DeleteFunc(slices.Clone(usualPrivileges), func(usual model.Privilege) bool { return !usual.GrantableOn(on.Kind) })
	p.Data["Who"], p.Data["Holders"], p.Data["Questions"] = who, paged(p, who.Holders), questions[on.Kind]
	if p.session.May(p.ctx, policy.GrantOn[on.Kind], on) {
		others := slices.DeleteFunc(slices.Sorted(slices.Values(grantable)), func(other model.Privilege) bool { return slices.Contains(usual, other) })
		p.Data["Privileges"] = slices.Concat(usual, others)
		p.Data["Roles"], p.Data["CatalogRoles"] = roleNames(p), names(p.admin().ListCatalogRoles(p.ctx, on.Catalog))
	}
	if op := policy.OperationNamed(p.Value("operation")); slices.Contains(questions[on.Kind], op) {
		if p.Data["Explanation"], err = p.admin().Explain(p.ctx, p.Value("principal"), op, on); err != nil {
			p.refuse("principal", err)
		}
	}
	return nil
}

func directoryFrame(p *page, view string) {
	p.Area, p.Title, p.view = "access", "Access", view
	p.tabs("principals", "Principals", "roles", "Principal roles")
}

func showPrincipals(p *page) error {
	directoryFrame(p, "principals")
	all, err := p.admin().ListPrincipals(p.ctx)
	p.Data["Principals"] = paged(p, slices.DeleteFunc(all, func(one model.Principal) bool { return !holds(one.Name, p.Value("filter")) }))
	p.Data["Roles"] = roleNames(p)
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
	if p.Data["Own"] = own; own && !p.May("GET_PRINCIPAL") {
		return nil
	}
	principal, err := p.admin().GetPrincipal(p.ctx, name)
	if own && fault.IsAbsent(err) {
		return nil // an identity provider's user
	} else if err != nil {
		return err
	}
	p.Crumbs, p.Data["Entity"], p.Data["Roles"] = []anchor{{Label: "Principals", URL: link("principals")}}, principal, roleNames(p)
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

// MembershipOwner names the file that puts a principal in a role, if one does.
func (p *page) MembershipOwner(principal, role string) model.Owner {
	return p.admin().MembershipOwner(p.ctx, model.Membership{Principal: principal, PrincipalRole: role})
}

// AssignmentOwner names the file that gives a catalog role to a principal role, if one does.
func (p *page) AssignmentOwner(role, catalog, catalogRole string) model.Owner {
	return p.admin().AssignmentOwner(p.ctx, model.Assignment{PrincipalRole: role, RoleName: model.RoleName{Catalog: catalog, Role: catalogRole}})
}
