package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"icebroker/broker/admin/reconcile"
	"icebroker/internal/model"
	"icebroker/policy"
)

// runAsOne authorizes and audits several tasks, whose edit is one transaction. The change log names the last of them.
func (s Session) runAsOne(ctx context.Context, tasks []Task, edit func(*model.Directory) error) (*model.Directory, error) {
	if len(tasks) == 1 {
		return s.runEdit(ctx, tasks[0], edit)
	}
	return Run(ctx, s, tasks[0], func(*model.Directory) (*model.Directory, error) { return s.runAsOne(ctx, tasks[1:], edit) })
}

// CreateMember is CreatePrincipal for a member of a principal role, which it makes if need be. It does all or nothing.
func (s Session) CreateMember(ctx context.Context, member model.Membership) (PrincipalSecret, error) {
	name, team, secret := member.Principal, member.PrincipalRole, policy.NewSecret()
	tasks := []Task{InRealm(policy.AssignPrincipalRole, member.String()), InRealm(policy.CreatePrincipal, name)}
	isNew := s.Caller().Directory().PrincipalRoles[team] == nil
	if isNew {
		tasks = slices.Insert(tasks, 0, InRealm(policy.CreatePrincipalRole, team))
	}
	edited, err := s.runAsOne(ctx, tasks, func(directory *model.Directory) error {
		err := principals.add(directory, name, model.Principal{Entity: model.Entity{Name: name}, SecretHash: policy.HashSecret(secret)})
		if err == nil && isNew && directory.PrincipalRoles[team] == nil {
			err = principalRoles.add(directory, team, model.PrincipalRole{Entity: model.Entity{Name: team}})
		}
		return cmp.Or(err, addMember(directory, member))
	})
	if err != nil {
		return PrincipalSecret{}, err
	}
	made, err := principals.show(edited, name)
	return withSecret(made, secret, err)
}

// CheckTeam returns the error for a principal role that does not exist, to one who may assign a catalog's roles.
func (s Session) CheckTeam(ctx context.Context, catalog, team string) error {
	return cmp.Or(s.RefuseUnless(ctx, policy.AssignCatalogRole, catalog), principalRoles.exists(s.Caller().Directory(), team))
}

// GrantToTeam gives a principal role one privilege on one object, through a catalog role that no other holds. So the
// team gains nothing else, and nobody else gains anything. It does all or nothing.
func (s Session) GrantToTeam(ctx context.Context, team string, privilege model.Privilege, on model.Securable) error {
	role := ownRole(s.Caller().Directory(), on.Catalog, team)
	grant, err := s.prepareGrant(ctx, role.Role, privilege, on)
	if err != nil {
		return err
	}
	tasks := []Task{onRole(policy.CreateCatalogRole, role), onRole(policy.AssignCatalogRole, role, team), {policy.GrantOn[on.Kind], grant.On(), grant.String()}}
	_, err = s.runAsOne(ctx, tasks, func(directory *model.Directory) error {
		held := grant
		held.RoleName = ownRole(directory, on.Catalog, team) // someone may have shared the role meanwhile
		err := cmp.Or(principalRoles.exists(directory, team), reconcile.CheckGrantOnMounts(directory, held))
		if err == nil && directory.CatalogRoles[held.RoleName] == nil {
			err = catalogRoles.add(directory, held.RoleName, model.CatalogRole{Entity: model.Entity{Name: held.Role}})
		}
		link(directory.Assignments, model.Assignment{PrincipalRole: team, RoleName: held.RoleName})
		link(directory.Grants, held)
		return err
	})
	return err
}

// ownRole names a catalog role that is yet to be made, or that the team alone holds and no file declares.
func ownRole(directory *model.Directory, catalog, team string) model.RoleName {
	name := model.RoleName{Catalog: catalog, Role: team + "_grants"}
	for n := 2; ; n++ {
		role := directory.CatalogRoles[name]
		if role == nil || role.Owner == "" && slices.Equal(teamsHolding(directory)[name], []string{team}) {
			return name
		}
		name.Role = fmt.Sprintf("%s_grants_%d", team, n)
	}
}

// teamsHolding lists the principal roles that hold each catalog role.
func teamsHolding(directory *model.Directory) map[model.RoleName][]string {
	teams := map[model.RoleName][]string{}
	for assignment := range directory.Assignments {
		teams[assignment.RoleName] = append(teams[assignment.RoleName], assignment.PrincipalRole)
	}
	return teams
}
