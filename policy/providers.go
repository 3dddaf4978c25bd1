package policy

import (
	"context"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy/external"
)

func (s *snapshot) providers() map[string]model.OIDCProvider {
	if s.directory.Settings == nil {
		return nil
	}
	return s.directory.Settings.OIDC
}

func (a *Authority) verifyExternalToken(ctx context.Context, state *snapshot, issuerURL, bearer string) (*Caller, error) {
	for name, providerSettings := range state.providers() {
		if providerSettings.Issuer != issuerURL {
			continue
		}
		who, err := a.external.Identify(ctx, providerSettings, providerSettings.Audience, bearer)
		if err != nil {
			return nil, err
		}
		return a.externalCaller(state, name, who)
	}
	return nil, errInvalidToken
}

// externalCaller gives an external identity the roles that the realm's settings say, and none by its name alone.
func (a *Authority) externalCaller(state *snapshot, provider string, who external.Identity) (*Caller, error) {
	providerSettings, trusted := state.providers()[provider]
	if !trusted {
		return nil, errInvalidToken
	}
	name, roles := provider+":"+who.User, groupRoles(state.directory, providerSettings, who.Groups)
	if local, linked := providerSettings.Principals[who.User]; linked {
		if local == model.RootPrincipal || state.directory.Principals[local] == nil {
			return nil, fault.Unauthenticated.New("The principal that %s is mapped to is root or does not exist", name)
		}
		name, roles = local, append(roles, state.index().roles[local]...)
	}
	caller := a.newCaller(state, name, roles)
	caller.expires, caller.whyNoGroups = who.Expires, who.WhyNoGroups
	return caller, nil
}

func groupRoles(directory *model.Directory, providerSettings model.OIDCProvider, groups []string) (roles []string) {
	for _, group := range groups {
		for _, role := range providerSettings.Roles[group] {
			if directory.PrincipalRoles[role] != nil {
				roles = append(roles, role)
			}
		}
		if role := directory.PrincipalRoles[group]; role != nil && role.Federated && group != model.ServiceAdminRole {
			roles = append(roles, group)
		}
	}
	return roles
}
