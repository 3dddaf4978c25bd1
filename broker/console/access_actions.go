package console

import (
	"cmp"
	"errors"
	"net/url"
	"strings"

	"icebroker/broker/admin"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// newSecret is shown in the answer that made it, and never again.
type newSecret struct{ Principal, ClientID, Secret string }

func (p *page) showNewSecret(made admin.PrincipalSecret, err error) error {
	if err == nil {
		p.Data["Secret"] = &newSecret{made.Name, made.ClientID, string(made.Secret)}
		p.r.Form.Del("principal")
	}
	return err
}

func entity(p *page, field string) model.Entity { return model.Entity{Name: p.typed(field)} }

// createPrincipal also puts the principal in a role, which it makes if need be.
func createPrincipal(p *page) (err error) {
	member := model.Membership{Principal: p.typed("principal"), PrincipalRole: p.typed("role")}
	if member.PrincipalRole == "" {
		return p.showNewSecret(p.admin().CreatePrincipal(p.ctx, model.Principal{Entity: entity(p, "principal")}))
	}
	err = p.showNewSecret(p.admin().CreateMember(p.ctx, member))
	if errors.Is(err, fault.AlreadyExists) || admin.CheckEntityName(member.Principal) != nil {
		return err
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

func addMember(p *page) error {
	return p.admin().AssignPrincipalRole(p.ctx, model.Membership{Principal: p.typed("principal"), PrincipalRole: p.typed("role")})
}

func removeMember(p *page) error {
	return p.admin().RevokePrincipalRole(p.ctx, model.Membership{Principal: p.Value("principal"), PrincipalRole: p.Value("role")})
}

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
	return p.admin().AssignCatalogRole(p.ctx, model.Assignment{PrincipalRole: p.typed("role"), RoleName: catalogRole(p)})
}

func unassign(p *page) error {
	return p.admin().RevokeCatalogRole(p.ctx, model.Assignment{PrincipalRole: p.Value("role"), RoleName: catalogRole(p)})
}

// formObject reads the object that a form is about, which need not be the page's own.
func formObject(p *page) model.Securable {
	query, _ := url.ParseQuery(p.Value("on")) // a malformed one names nothing, and is refused
	return objectIn(query)
}

// gain is a privilege that someone is about to get, with all that it allows.
type gain struct {
	Privilege model.Privilege
	On        model.Securable
	Effects   []string
}

func gainOf(privilege model.Privilege, on model.Securable) gain {
	return gain{privilege, on, policy.Effects(privilege, on.Kind)}
}

func previewAssignment(p *page, asked *confirmation) error {
	if err := p.admin().CheckTeam(p.ctx, p.Value("catalog"), p.typed("role")); err != nil {
		return err
	}
	asked.Gives = true
	grants, err := p.admin().ListGrants(p.ctx, catalogRole(p))
	for _, held := range grants {
		asked.Gains = append(asked.Gains, gainOf(held.Privilege, held.On()))
	}
	return err
}

// grantee returns either the principal role or the catalog role that a grant is for.
func grantee(p *page) (team, role string, err error) {
	if team, role = p.typed("role"), p.typed("catalog-role"); (team == "") == (role == "") {
		err = inField("role", fault.BadRequest.New("Name either a team or a catalog role"))
	}
	return team, role, err
}

func previewGrant(p *page, asked *confirmation) error {
	on := formObject(p)
	asked.Gives, asked.Gains = true, []gain{gainOf(model.Privilege(p.Value("privilege")), on)}
	team, role, err := grantee(p)
	if err != nil {
		return err
	} else if team != "" {
		asked.Consequence = "Its members gain this, and nothing else."
		return inField("role", p.admin().CheckTeam(p.ctx, on.Catalog, team))
	}
	asked.Consequence = "Every team that holds this catalog role gains this."
	if !p.May("LIST_ASSIGNEES", on.Catalog) {
		return nil
	}
	teams, err := p.admin().ListAssignees(p.ctx, model.RoleName{Catalog: on.Catalog, Role: role})
	asked.Consequence += " It is held by " + cmp.Or(strings.Join(names(teams, nil), ", "), "none yet") + "."
	return inField("catalog-role", err)
}

func grant(p *page) error {
	on, privilege := formObject(p), model.Privilege(p.Value("privilege"))
	team, role, err := grantee(p)
	if err != nil {
		return err
	} else if team != "" {
		return inField("role", p.admin().GrantToTeam(p.ctx, team, privilege, on))
	}
	return inField("catalog-role", p.admin().AddGrant(p.ctx, role, privilege, on))
}

func revoke(p *page) error {
	return p.admin().RevokeGrant(p.ctx, p.Value("catalog-role"), model.Privilege(p.Value("privilege")), formObject(p), false)
}
