package console

import (
	"errors"
	"net/url"
	"strings"

	"icebroker/broker/admin"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// newSecret is shown in the answer that made it, and never again.
type newSecret struct{ Principal, ClientID, Secret string }

func (p *page) showNewSecret(made admin.PrincipalSecret, err error) error {
	if err == nil {
		p.Data["Secret"] = newSecret{made.Name, made.ClientID, string(made.Secret)}
	}
	return err
}

// entity names a new object by a field, without the spaces that come with pasting.
func entity(p *page, field string) model.Entity {
	return model.Entity{Name: strings.TrimSpace(p.Value(field))}
}

func ignoreAlreadyExists[T any](_ T, err error) error {
	if errors.Is(err, fault.AlreadyExists) {
		return nil
	}
	return err
}

// createPrincipal also puts the principal in a role, which it makes if need be.
func createPrincipal(p *page) error {
	principal, role := model.Principal{Entity: entity(p, "principal")}, model.PrincipalRole{Entity: entity(p, "role")}
	if err := p.showNewSecret(p.admin().CreatePrincipal(p.ctx, principal)); err != nil {
		return err
	}
	p.r.Form.Del("principal")
	if role.Name == "" {
		return nil
	}
	err := ignoreAlreadyExists(p.admin().CreatePrincipalRole(p.ctx, role))
	if err == nil {
		err = p.admin().AssignPrincipalRole(p.ctx, model.Membership{Principal: principal.Name, PrincipalRole: role.Name})
	}
	return inField("role", err)
}

func rotateSecret(p *page) error {
	if name := p.Value("principal"); name != p.Principal {
		return p.showNewSecret(p.admin().ResetCredentials(p.ctx, name, "", ""))
	}
	return p.showNewSecret(p.admin().RotateCredentials(p.ctx, p.Principal))
}

func deletePrincipal(p *page) error {
	p.next = link("principals")
	return p.admin().DeletePrincipal(p.ctx, p.Value("principal"))
}

func createRole(p *page) error {
	role, err := p.admin().CreatePrincipalRole(p.ctx, model.PrincipalRole{Entity: entity(p, "role")})
	p.next = link("role", "role", role.Name)
	return err
}

func deleteRole(p *page) error {
	p.next = link("roles")
	return p.admin().DeletePrincipalRole(p.ctx, p.Value("role"))
}

func membership(p *page) model.Membership {
	return model.Membership{Principal: p.Value("principal"), PrincipalRole: p.Value("role")}
}

func addMember(p *page) error { return p.admin().AssignPrincipalRole(p.ctx, membership(p)) }

func removeMember(p *page) error { return p.admin().RevokePrincipalRole(p.ctx, membership(p)) }

func catalogRole(p *page) model.RoleName {
	return model.RoleName{Catalog: p.Value("catalog"), Role: p.Value("catalog-role")}
}

func createCatalogRole(p *page) error {
	role, err := p.admin().CreateCatalogRole(p.ctx, p.Value("catalog"), model.CatalogRole{Entity: entity(p, "catalog-role")})
	p.next = link("catalog-role", "catalog", p.Value("catalog"), "catalog-role", role.Name)
	return err
}

func deleteCatalogRole(p *page) error {
	p.next = link("browse", "catalog", p.Value("catalog"), "tab", "catalog-roles")
	return p.admin().DeleteCatalogRole(p.ctx, catalogRole(p))
}

func assign(p *page) error {
	return p.admin().AssignCatalogRole(p.ctx, model.Assignment{PrincipalRole: p.Value("role"), RoleName: catalogRole(p)})
}

func unassign(p *page) error {
	return p.admin().RevokeCatalogRole(p.ctx, model.Assignment{PrincipalRole: p.Value("role"), RoleName: catalogRole(p)})
}

// grantObject reads the object of a grant, which need not be the page's own.
func grantObject(p *page) model.Securable {
	query, _ := url.ParseQuery(p.Value("on")) // a malformed one names nothing, and is refused
	return objectIn(query)
}

// grant builds the whole chain in one step: it makes the catalog role if need be, and gives it to a principal role.
func grant(p *page) error {
	on, role, team := grantObject(p), entity(p, "catalog-role"), p.Value("role")
	if team != "" && p.May("GET_PRINCIPAL_ROLE") {
		if _, err := p.admin().GetPrincipalRole(p.ctx, team); err != nil {
			return inField("role", err)
		}
	}
	if err := ignoreAlreadyExists(p.admin().CreateCatalogRole(p.ctx, on.Catalog, model.CatalogRole{Entity: role})); err != nil {
		return inField("catalog-role", err)
	}
	if err := p.admin().AddGrant(p.ctx, role.Name, model.Privilege(p.Value("privilege")), on); err != nil || team == "" {
		return inField("privilege", err)
	}
	name := model.RoleName{Catalog: on.Catalog, Role: role.Name}
	return inField("role", p.admin().AssignCatalogRole(p.ctx, model.Assignment{PrincipalRole: team, RoleName: name}))
}

func revoke(p *page) error {
	return p.admin().RevokeGrant(p.ctx, p.Value("catalog-role"), model.Privilege(p.Value("privilege")), grantObject(p), false)
}
