package broker

import (
	"context"
	"time"

	"icebroker/broker/history"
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
	entry := history.Entry{Time: time.Now(), RequestID: request.ID, Realm: realmForAudit(pending.Realm), Operation: "SIGN_IN", Outcome: history.Denied}
	token, err := b.authority.FinishSignIn(ctx, pending, state, code)
	if err == nil {
		entry.Principal = token.Principal
	}
	b.record(ctx, &entry, err)
	return token, err
}
