package admin

import (
	"cmp"
	"context"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy"
)

// PrincipalSecret is a principal with its new secret, which is never shown again.
type PrincipalSecret struct {
	model.Principal
	Secret settings.Secret
}

// ListPrincipals lists the realm's principals.
func (s Session) ListPrincipals(ctx context.Context) ([]model.Principal, error) {
	return principals.list(ctx, s, policy.ListPrincipals)
}

// GetPrincipal describes a principal.
func (s Session) GetPrincipal(ctx context.Context, name string) (model.Principal, error) {
	return principals.get(ctx, s, InRealm(policy.GetPrincipal, name), name)
}

// CreatePrincipal makes a principal whose client id is its name, and generates its secret.
func (s Session) CreatePrincipal(ctx context.Context, principal model.Principal) (PrincipalSecret, error) {
	secret := policy.NewSecret()
	principal.ClientID, principal.SecretHash = "", policy.HashSecret(secret)
	made, err := principals.create(ctx, s, InRealm(policy.CreatePrincipal, principal.Name), principal.Name, principal)
	return withSecret(made, secret, err)
}

// UpdatePrincipal replaces a principal's properties.
func (s Session) UpdatePrincipal(ctx context.Context, name string, update PropertyUpdate) (model.Principal, error) {
	return principals.update(ctx, s, InRealm(policy.UpdatePrincipal, name), name, update)
}

// DeletePrincipal removes a principal, which ends its tokens.
func (s Session) DeletePrincipal(ctx context.Context, name string) error {
	return principals.delete(ctx, s, InRealm(policy.DeletePrincipal, name), name)
}

// RotateCredentials gives the caller a new secret. The former one and its tokens last until the next rotation or reset,
// unless it was one to start with: root's, or one that had to be rotated.
func (s Session) RotateCredentials(ctx context.Context, name string) (PrincipalSecret, error) {
	secret, known := policy.NewSecret(), s.Caller().Directory().Principals[name]
	rotated, err := principals.save(ctx, s, InRealm(policy.RotateCredentials, name), name, func(directory *model.Directory) error {
		// Someone who held the old secret must not overwrite the one that replaced it in the meantime.
		if now := directory.Principals[name]; !s.Caller().Is(name) || now == nil || now.SecretHash != known.SecretHash {
			return fault.Forbidden.New("Only a principal itself, with its newest secret and a token for all its roles, may rotate its secret; root may reset it")
		}
		return principals.replace(directory, name, 0, func(principal *model.Principal) error {
			if name != model.RootPrincipal && !principal.MustRotate {
				principal.PreviousSecretHash = principal.SecretHash
			}
			principal.SecretHash, principal.MustRotate = policy.HashSecret(secret), false
			return nil
		})
	})
	return withSecret(rotated, secret, err)
}

// ResetCredentials lets root set a principal's client id and secret, which ends all its other secrets and its tokens.
// An empty id is kept, and an empty secret generated.
func (s Session) ResetCredentials(ctx context.Context, name, clientID string, chosen settings.Secret) (PrincipalSecret, error) {
	secret := cmp.Or(string(chosen), policy.NewSecret())
	reset, err := principals.save(ctx, s, InRealm(policy.ResetCredentials, name), name, func(directory *model.Directory) error {
		if !s.Caller().Is(model.RootPrincipal) {
			return fault.Forbidden.New("Only root, with a token for all its roles, may reset a principal's credentials")
		}
		return principals.replace(directory, name, 0, func(principal *model.Principal) error {
			principal.ClientID, principal.SecretHash = cmp.Or(clientID, principal.ClientID), policy.HashSecret(secret)
			principal.PreviousSecretHash, principal.MustRotate = "", false
			return model.CheckName(principal.ClientID)
		})
	})
	return withSecret(reset, secret, err)
}

func withSecret(principal model.Principal, secret string, err error) (PrincipalSecret, error) {
	if err != nil {
		return PrincipalSecret{}, err
	}
	return PrincipalSecret{principal, settings.Secret(secret)}, nil
}

// ListPrincipalRoles lists the realm's principal roles.
func (s Session) ListPrincipalRoles(ctx context.Context) ([]model.PrincipalRole, error) {
	return principalRoles.list(ctx, s, policy.ListPrincipalRoles)
}

// GetPrincipalRole describes a principal role.
func (s Session) GetPrincipalRole(ctx context.Context, name string) (model.PrincipalRole, error) {
	return principalRoles.get(ctx, s, InRealm(policy.GetPrincipalRole, name), name)
}

// CreatePrincipalRole makes a principal role.
func (s Session) CreatePrincipalRole(ctx context.Context, role model.PrincipalRole) (model.PrincipalRole, error) {
	return principalRoles.create(ctx, s, InRealm(policy.CreatePrincipalRole, role.Name), role.Name, role)
}

// UpdatePrincipalRole replaces a principal role's properties.
func (s Session) UpdatePrincipalRole(ctx context.Context, name string, update PropertyUpdate) (model.PrincipalRole, error) {
	return principalRoles.update(ctx, s, InRealm(policy.UpdatePrincipalRole, name), name, update)
}

// DeletePrincipalRole removes a principal role with its memberships and assignments.
func (s Session) DeletePrincipalRole(ctx context.Context, name string) error {
	return principalRoles.delete(ctx, s, InRealm(policy.DeletePrincipalRole, name), name)
}

// ListMemberships lists the roles that a principal is in.
func (s Session) ListMemberships(ctx context.Context, principal string) ([]model.PrincipalRole, error) {
	return Run(ctx, s, InRealm(policy.ListMemberships, principal), func(directory *model.Directory) ([]model.PrincipalRole, error) {
		return principalRoles.where(directory, func(role string) bool {
			return linked(directory.Memberships, model.Membership{Principal: principal, PrincipalRole: role})
		}), principals.exists(directory, principal)
	})
}

// ListMembers lists the principals in a role.
func (s Session) ListMembers(ctx context.Context, role string) ([]model.Principal, error) {
	return Run(ctx, s, InRealm(policy.ListMembers, role), func(directory *model.Directory) ([]model.Principal, error) {
		return principals.where(directory, func(principal string) bool {
			return linked(directory.Memberships, model.Membership{Principal: principal, PrincipalRole: role})
		}), principalRoles.exists(directory, role)
	})
}

// AssignPrincipalRole puts a principal in a role.
func (s Session) AssignPrincipalRole(ctx context.Context, membership model.Membership) error {
	return s.runEditWithoutResult(ctx, InRealm(policy.AssignPrincipalRole, membership.String()), func(directory *model.Directory) error {
		return addMember(directory, membership)
	})
}

func addMember(directory *model.Directory, membership model.Membership) error {
	if role := directory.PrincipalRoles[membership.PrincipalRole]; role != nil && role.Federated {
		return fault.BadRequest.New("The principal role %s is federated: an identity provider says who is in it", role.Name)
	}
	link(directory.Memberships, membership)
	return cmp.Or(principals.exists(directory, membership.Principal), principalRoles.exists(directory, membership.PrincipalRole))
}

// RevokePrincipalRole takes a principal out of a role.
func (s Session) RevokePrincipalRole(ctx context.Context, membership model.Membership) error {
	return s.runEditWithoutResult(ctx, InRealm(policy.RevokePrincipalRole, membership.String()), func(directory *model.Directory) error {
		if membership.BuiltIn() {
			return fault.BadRequest.New("The membership %s is built in, and cannot be revoked", membership)
		}
		return unlink("membership", directory.Memberships, membership)
	})
}
