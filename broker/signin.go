package broker

import (
	"context"

	"icebroker/policy"
)

// SignInProviders lists the identity providers with which a browser can sign in to a realm.
func (b *Broker) SignInProviders(ctx context.Context, realm string) ([]string, error) {
	return b.authority.SignInProviders(ctx, realm)
}

// BeginSignIn returns the provider's URL to send a browser to, and what FinishSignIn will need.
func (b *Broker) BeginSignIn(ctx context.Context, realm, provider, redirectURL string) (string, policy.SignIn, error) {
	return b.authority.BeginSignIn(ctx, realm, provider, redirectURL)
}

// FinishSignIn trades the state and code that a browser came back with for a token.
func (b *Broker) FinishSignIn(ctx context.Context, request Request, pending policy.SignIn, state, code string) (*policy.Token, error) {
	request.Realm = pending.Realm
	entry := request.entry("SIGN_IN")
	token, err := b.authority.FinishSignIn(ctx, pending, state, code)
	if err == nil {
		entry.Principal = token.Principal
	}
	b.record(ctx, request, &entry, err)
	return token, err
}

// SignOut ends the console session whose token the request has.
func (b *Broker) SignOut(ctx context.Context, request Request) error {
	entry := request.entry("SIGN_OUT")
	entry.Outcome = ""
	// The session is ended even if its token is not valid now, because a rollback of the file could revive it.
	if caller, err := b.authority.Authenticate(ctx, request.Realm, request.Token); err == nil {
		entry.Principal = caller.Name()
	}
	err := b.authority.SignOut(ctx, request.Token)
	b.record(ctx, request, &entry, err)
	return err
}
