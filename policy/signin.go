package policy

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"maps"
	"slices"

	"github.com/golang-jwt/jwt/v5"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy/directory"
	"icebroker/policy/external"
)

// SignIn is a browser's sign-in in progress. The console keeps it in a sealed cookie until the provider sends the browser back.
type SignIn struct {
	Realm    string `json:"realm"`
	Provider string `json:"provider"`
	external.CodeFlow
}

// SignInProviders lists the providers with which a browser can sign in to a realm.
func (a *Authority) SignInProviders(ctx context.Context, realm string) ([]string, error) {
	state, err := a.current(ctx, realm)
	if errors.Is(err, directory.ErrNoRealm) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	providers := state.providers()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(providers)), func(name string) bool { return providers[name].ClientID == "" }), nil
}

// BeginSignIn returns the provider's URL to send a browser to, and what FinishSignIn will need.
func (a *Authority) BeginSignIn(ctx context.Context, realm, provider, redirectURL string) (string, SignIn, error) {
	pending := SignIn{realm, provider, external.NewCodeFlow(redirectURL)}
	state, err := a.signInRealm(ctx, pending)
	if err != nil {
		return "", SignIn{}, err
	}
	url, err := a.external.SignInURL(ctx, state.providers()[provider], pending.CodeFlow)
	return url, pending, err
}

// FinishSignIn takes the state and code that the browser came back with, and returns a token that cannot be renewed.
func (a *Authority) FinishSignIn(ctx context.Context, pending SignIn, returnedState, code string) (*Token, error) {
	if pending.State == "" || subtle.ConstantTimeCompare([]byte(pending.State), []byte(returnedState)) != 1 {
		return nil, fault.Unauthenticated.New("This sign-in was not started in this browser")
	}
	state, err := a.signInRealm(ctx, pending)
	if err != nil {
		return nil, err
	}
	providerSettings := state.providers()[pending.Provider]
	who, err := a.external.Redeem(ctx, providerSettings, pending.CodeFlow, code)
	if err != nil {
		return nil, err
	}
	caller, err := a.externalCaller(state, pending.Provider, who)
	if err != nil {
		return nil, err
	}
	// The console would be empty, and give no reason.
	if who.WhyNoGroups != "" && len(caller.roles) == 0 && state.directory.Settings.OPA == nil {
		return nil, fault.Unauthenticated.New("%s has no role. %s", caller.name, who.WhyNoGroups)
	}
	// Only the groups that give a role are kept, so that the token fits a cookie.
	groups := slices.DeleteFunc(who.Groups, func(group string) bool {
		return len(groupRoles(state.directory, providerSettings, []string{group})) == 0
	})
	token, err := a.sign(state, &claims{
		RegisteredClaims: jwt.RegisteredClaims{Subject: who.User},
		Provider:         pending.Provider, Credential: providerSettings.Issuer, Groups: groups,
	})
	token.Principal = caller.name
	return token, err
}

// signInRealm returns the realm of a sign-in, provided that a browser can use its provider.
func (a *Authority) signInRealm(ctx context.Context, pending SignIn) (*snapshot, error) {
	state, err := a.current(ctx, pending.Realm)
	if err != nil && !errors.Is(err, directory.ErrNoRealm) {
		return nil, err
	}
	if state == nil || state.providers()[pending.Provider].ClientID == "" {
		return nil, fault.NotFound.New("Realm %s has no such provider to sign in with", cmp.Or(pending.Realm, model.DefaultRealm))
	}
	return state, nil
}
