package policy

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"maps"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy/directory"
)

// SignIn is an authorization-code sign-in in progress. The console keeps it in a sealed cookie until the provider
// sends the browser back to RedirectURL.
type SignIn struct {
	Realm       string `json:"realm"`
	Provider    string `json:"provider"`
	RedirectURL string `json:"redirect-url"`
	State       string `json:"state"`
	Nonce       string `json:"nonce"`
	Verifier    string `json:"verifier"`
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
	pending := SignIn{realm, provider, redirectURL, rand.Text(), rand.Text(), oauth2.GenerateVerifier()}
	_, config, err := a.codeFlow(ctx, pending)
	if err != nil {
		return "", SignIn{}, err
	}
	return config.AuthCodeURL(pending.State, oidc.Nonce(pending.Nonce), oauth2.S256ChallengeOption(pending.Verifier)), pending, nil
}

// FinishSignIn takes the state and code that the browser came back with, and returns a token that cannot be renewed.
func (a *Authority) FinishSignIn(ctx context.Context, pending SignIn, returnedState, code string) (*Token, error) {
	if pending.State == "" || subtle.ConstantTimeCompare([]byte(pending.State), []byte(returnedState)) != 1 {
		return nil, fault.Unauthenticated.New("This sign-in was not started in this browser")
	}
	state, config, err := a.codeFlow(ctx, pending)
	if err != nil {
		return nil, err
	}
	providerSettings := state.providers()[pending.Provider]
	who, err := a.redeem(ctx, providerSettings, config, pending, code)
	if err != nil {
		return nil, err
	}
	caller, err := a.externalCaller(state, pending.Provider, who)
	if err != nil {
		return nil, err
	}
	// The console would be empty, and give no reason.
	if who.whyNoGroups != "" && len(caller.roles) == 0 && state.directory.Settings.OPA == nil {
		return nil, fault.Unauthenticated.New("%s has no role. %s", caller.name, who.whyNoGroups)
	}
	// Only the groups that give a role are kept, so that the token fits a cookie.
	groups := slices.DeleteFunc(who.groups, func(group string) bool {
		return len(groupRoles(state.directory, providerSettings, []string{group})) == 0
	})
	token, err := a.sign(state, &claims{
		RegisteredClaims: jwt.RegisteredClaims{Subject: who.user},
		Provider:         pending.Provider, Credential: providerSettings.Issuer, Groups: groups,
	})
	token.Principal = caller.name
	return token, err
}

func (a *Authority) redeem(ctx context.Context, providerSettings model.OIDCProvider, config *oauth2.Config, pending SignIn, code string) (identity, error) {
	client, err := a.external.client(providerSettings.TLS)
	if err != nil {
		return identity{}, err
	}
	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, client), issuerTimeout)
	defer cancel()
	answer, err := config.Exchange(ctx, code, oauth2.VerifierOption(pending.Verifier))
	if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused {
		// The provider's own words could repeat the client secret.
		return identity{}, fault.Unauthenticated.New("The identity provider refused the sign-in (HTTP %d)", refusal.Response.StatusCode)
	} else if err != nil {
		return identity{}, fault.Unavailable.Wrap(err, "The identity provider could not be reached")
	}
	idToken, _ := answer.Extra("id_token").(string)
	who, err := a.external.identify(ctx, providerSettings, providerSettings.ClientID, idToken)
	if err == nil && who.nonce != pending.Nonce {
		err = fault.Unauthenticated.New("The identity provider answered for another sign-in")
	}
	return who, err
}

func (a *Authority) codeFlow(ctx context.Context, pending SignIn) (*snapshot, *oauth2.Config, error) {
	state, err := a.current(ctx, pending.Realm)
	if err != nil && !errors.Is(err, directory.ErrNoRealm) {
		return nil, nil, err
	}
	if state == nil || state.providers()[pending.Provider].ClientID == "" {
		return nil, nil, fault.NotFound.New("Realm %s has no such provider to sign in with", cmp.Or(pending.Realm, model.DefaultRealm))
	}
	providerSettings := state.providers()[pending.Provider]
	found, err := a.external.discover(ctx, providerSettings)
	if err != nil {
		return nil, nil, err
	}
	scopes := providerSettings.Scopes
	if len(scopes) == 0 {
		scopes = []string{"profile", "email"}
	}
	return state, &oauth2.Config{
		ClientID: providerSettings.ClientID, ClientSecret: string(providerSettings.ClientSecret), Endpoint: found.provider.Endpoint(),
		RedirectURL: pending.RedirectURL, Scopes: model.SortedSet(append([]string{oidc.ScopeOpenID}, scopes...)),
	}, nil
}
