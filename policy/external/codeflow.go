package external

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// CodeFlow holds the secrets of one authorization-code sign-in.
type CodeFlow struct {
	RedirectURL string `json:"redirect-url"`
	State       string `json:"state"`
	Nonce       string `json:"nonce"`
	Verifier    string `json:"verifier"`
}

// NewCodeFlow begins a sign-in that ends at a URL of the broker's.
func NewCodeFlow(redirectURL string) CodeFlow {
	return CodeFlow{redirectURL, rand.Text(), rand.Text(), oauth2.GenerateVerifier()}
}

// SignInURL returns the provider's page to send the browser to.
func (e *Services) SignInURL(ctx context.Context, providerSettings model.OIDCProvider, flow CodeFlow) (string, error) {
	config, err := e.codeConfig(ctx, providerSettings, flow)
	if err != nil {
		return "", err
	}
	return config.AuthCodeURL(flow.State, oidc.Nonce(flow.Nonce), oauth2.S256ChallengeOption(flow.Verifier)), nil
}

// Redeem trades the code that a browser came back with for its user's identity.
func (e *Services) Redeem(ctx context.Context, providerSettings model.OIDCProvider, flow CodeFlow, code string) (Identity, error) {
	config, err := e.codeConfig(ctx, providerSettings, flow)
	if err != nil {
		return Identity{}, err
	}
	client, err := e.client(providerSettings.TLS)
	if err != nil {
		return Identity{}, err
	}
	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, client), issuerTimeout)
	defer cancel()
	answer, err := config.Exchange(ctx, code, oauth2.VerifierOption(flow.Verifier))
	if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused {
		// The provider's own words could repeat the client secret.
		return Identity{}, fault.Unauthenticated.New("The identity provider refused the sign-in (HTTP %d)", refusal.Response.StatusCode)
	} else if err != nil {
		return Identity{}, fault.Unavailable.Wrap(err, "The identity provider could not be reached")
	}
	idToken, _ := answer.Extra("id_token").(string)
	who, err := e.Identify(ctx, providerSettings, providerSettings.ClientID, idToken)
	if err == nil && who.nonce != flow.Nonce {
		err = fault.Unauthenticated.New("The identity provider answered for another sign-in")
	}
	return who, err
}

func (e *Services) codeConfig(ctx context.Context, providerSettings model.OIDCProvider, flow CodeFlow) (*oauth2.Config, error) {
	found, err := e.discover(ctx, providerSettings)
	if err != nil {
		return nil, err
	}
	scopes := providerSettings.Scopes
	if len(scopes) == 0 {
		scopes = []string{"profile", "email"}
	}
	return &oauth2.Config{
		ClientID: providerSettings.ClientID, ClientSecret: string(providerSettings.ClientSecret), Endpoint: found.provider.Endpoint(),
		RedirectURL: flow.RedirectURL, Scopes: model.SortedSet(append([]string{oidc.ScopeOpenID}, scopes...)),
	}, nil
}
