package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"icebroker/broker/admin/reconcile"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/directory"
)

// HeldGrant is a grant with the file that declares it, if one does.
type HeldGrant struct {
	model.Grant
	Owner model.Owner
}

func onRole(op *policy.Operation, role model.RoleName, object ...string) Task {
	return inCatalog(op, role.Catalog, append([]string{role.Role}, object...)...)
}

// ListCatalogRoles lists a catalog's roles.
func (s Session) ListCatalogRoles(ctx context.Context, catalog string) ([]model.CatalogRole, error) {
	return Run(ctx, s, inCatalog(policy.ListCatalogRoles, catalog), func(directory *model.Directory) ([]model.CatalogRole, error) {
		return catalogRoles.where(directory, func(role model.RoleName) bool { return role.Catalog == catalog }), nil
	})
}

// GetCatalogRole describes a catalog role.
func (s Session) GetCatalogRole(ctx context.Context, role model.RoleName) (model.CatalogRole, error) {
	return catalogRoles.get(ctx, s, onRole(policy.GetCatalogRole, role), role)
}

// CreateCatalogRole makes a role in a catalog.
func (s Session) CreateCatalogRole(ctx context.Context, catalog string, role model.CatalogRole) (model.CatalogRole, error) {
	name := model.RoleName{Catalog: catalog, Role: role.Name}
	return catalogRoles.create(ctx, s, onRole(policy.CreateCatalogRole, name), name, role)
}

// UpdateCatalogRole replaces a catalog role's properties.
func (s Session) UpdateCatalogRole(ctx context.Context, role model.RoleName, update PropertyUpdate) (model.CatalogRole, error) {
	return catalogRoles.update(ctx, s, onRole(policy.UpdateCatalogRole, role), role, update)
}

// DeleteCatalogRole removes a catalog role with its grants and assignments.
func (s Session) DeleteCatalogRole(ctx context.Context, role model.RoleName) error {
	return catalogRoles.delete(ctx, s, onRole(policy.DeleteCatalogRole, role), role)
}

// ListAssignments lists the roles of one catalog that a principal role holds.
func (s Session) ListAssignments(ctx context.Context, principalRole, catalog string) ([]model.CatalogRole, error) {
	return Run(ctx, s, InRealm(policy.ListAssignments, principalRole, catalog), func(directory *model.Directory) ([]model.CatalogRole, error) {
		return catalogRoles.where(directory, func(role model.RoleName) bool {
			return role.Catalog == catalog && linked(directory.Assignments, model.Assignment{PrincipalRole: principalRole, RoleName: role})
		}), cmp.Or(principalRoles.exists(directory, principalRole), catalogEntities.exists(directory, catalog))
	})
}

// ListAssignees lists the principal roles that hold a catalog role.
func (s Session) ListAssignees(ctx context.Context, role model.RoleName) ([]model.PrincipalRole, error) {
	return Run(ctx, s, onRole(policy.ListAssignees, role), func(directory *model.Directory) ([]model.PrincipalRole, error) {
		return principalRoles.where(directory, func(principalRole string) bool {
			return linked(directory.Assignments, model.Assignment{PrincipalRole: principalRole, RoleName: role})
		}), catalogRoles.exists(directory, role)
	})
}

// AssignCatalogRole gives a catalog role to a principal role.
func (s Session) AssignCatalogRole(ctx context.Context, assignment model.Assignment) error {
	return s.runEditWithoutResult(ctx, onRole(policy.AssignCatalogRole, assignment.RoleName, assignment.PrincipalRole), func(directory *model.Directory) error {
		link(directory.Assignments, assignment)
		return cmp.Or(catalogRoles.exists(directory, assignment.RoleName), principalRoles.exists(directory, assignment.PrincipalRole))
	})
}

// RevokeCatalogRole takes a catalog role from a principal role.
func (s Session) RevokeCatalogRole(ctx context.Context, assignment model.Assignment) error {
	return s.runEditWithoutResult(ctx, onRole(policy.RevokeCatalogRole, assignment.RoleName, assignment.PrincipalRole), func(directory *model.Directory) error {
		if assignment.BuiltIn() {
			return lockout("assignment", assignment)
		}
		return unlink("assignment", directory.Assignments, assignment)
	})
}

// lockout refuses to revoke a link through which the service's administrators control a catalog.
func lockout(noun string, link any) error {
	return fault.BadRequest.New("The %s %v is built in, and cannot be revoked: the administrators could not get it back", noun, link)
}

// ListGrants lists a catalog role's grants, by object.
func (s Session) ListGrants(ctx context.Context, role model.RoleName) ([]HeldGrant, error) {
	return Run(ctx, s, onRole(policy.ListGrants, role), func(directory *model.Directory) ([]HeldGrant, error) {
		grants := []HeldGrant{}
		for grant, owner := range directory.Grants {
			if grant.RoleName == role {
				grants = append(grants, HeldGrant{grant, owner})
			}
		}
		slices.SortFunc(grants, func(a, b HeldGrant) int {
			return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name),
				cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Privilege, b.Privilege))
		})
		return grants, catalogRoles.exists(directory, role)
	})
}

// AddGrant gives a catalog role a privilege on an object, which need not exist.
func (s Session) AddGrant(ctx context.Context, role string, privilege model.Privilege, on model.Securable) error {
	return s.changeGrant(ctx, policy.GrantOn, role, privilege, on, func(directory *model.Directory, grant model.Grant) error {
		if err := reconcile.CheckGrantOnMounts(directory, grant); err != nil {
			return err
		}
		link(directory.Grants, grant)
		return nil
	})
}

// RevokeGrant takes a privilege on an object from a catalog role and, with cascade, on everything beneath it too.
func (s Session) RevokeGrant(ctx context.Context, role string, privilege model.Privilege, on model.Securable, cascade bool) error {
	return s.changeGrant(ctx, policy.RevokeOn, role, privilege, on, func(directory *model.Directory, grant model.Grant) error {
		if _, err := s.Caller().Authorize(ctx, policy.RevokeFromRole, model.CatalogNamed(on.Catalog)); err != nil {
			return err
		}
		revoked := []model.Grant{grant}
		if cascade && grant.Name == "" {
			if found := grantsWithin(directory, grant); len(found) > 0 {
				revoked = found
			}
		}
		for _, one := range revoked {
			if Permanent(one) {
				return lockout("grant", one)
			}
			if err := unlink("grant", directory.Grants, one); err != nil {
				return err
			}
		}
		return nil
	})
}

// grantsWithin finds a role's grants of one privilege on a catalog or namespace, and beneath it.
func grantsWithin(directory *model.Directory, top model.Grant) (found []model.Grant) {
	namespace := top.On().Namespace
	for grant := range directory.Grants {
		if grant.RoleName == top.RoleName && grant.Privilege == top.Privilege && namespace.Contains(grant.On().Namespace) {
			found = append(found, grant)
		}
	}
	return found
}

func (s Session) changeGrant(ctx context.Context, ops map[model.Kind]*policy.Operation, role string, privilege model.Privilege,
	on model.Securable, edit func(*model.Directory, model.Grant) error,
) error {
	grant, err := s.prepareGrant(ctx, role, privilege, on)
	if err != nil {
		return err
	}
	return s.runEditWithoutResult(ctx, Task{ops[on.Kind], grant.On(), grant.String()}, func(directory *model.Directory) error {
		if err := catalogRoles.exists(directory, grant.RoleName); err != nil {
			return err
		}
		return edit(directory, grant)
	})
}

// prepareGrant returns a grant as it is stored.
func (s Session) prepareGrant(ctx context.Context, role string, privilege model.Privilege, on model.Securable) (model.Grant, error) {
	grant := model.NewGrant(role, privilege, on)
	// The names are checked before they are joined into a key, where a separator in one would make it two.
	if err := cmp.Or(on.CheckShape(), grant.Check()); err != nil {
		return grant, s.Refuse(ctx, on.Catalog, err)
	}
	if catalog := s.Caller().Directory().Catalogs[on.Catalog]; catalog != nil {
		grant = directory.FoldGrant(catalog, grant)
	}
	return grant, s.CompletePendingMoves(ctx, grant.On())
}

// Permanent reports whether a grant is the one through which the service's administrators control a catalog.
func Permanent(grant model.Grant) bool {
	return grant.BuiltIn() && grant.Privilege == "CATALOG_MANAGE_ACCESS"
}
