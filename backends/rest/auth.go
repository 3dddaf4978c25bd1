package rest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/oauth2/google"

	"icebroker/backends"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

const (
	// maxEarlyRenewal is how long before its end a credential is renewed, or a quarter of its life if that is less.
	maxEarlyRenewal = 5 * time.Minute
	// unstatedTokenLife applies to a token that comes without an expiry.
	unstatedTokenLife = time.Hour
)

// identity is who the broker is at the upstream.
type identity interface {
	authorize(request *http.Request, body []byte) error
	// discardCredential forgets the credential of a request that got 401, and reports whether a new one can be had.
	discardCredential(request *http.Request) bool
}

func (b *backend) newIdentity(auth *settings.Auth) (identity, error) {
	if auth == nil {
		return fixedToken(""), nil
	}
	client := newRetrier(b.network, retryRead).StandardClient()
	client.Timeout, client.CheckRedirect = b.timeout, neverRedirect
	switch auth.Type {
	case settings.AuthBearer:
		return fixedToken(strings.TrimSpace(string(auth.Token))), nil
	case settings.AuthOAuth2:
		return newTokens(client, func(ctx context.Context) (*oauth2.Token, error) { return b.clientToken(ctx, auth) }), nil
	case settings.AuthGoogle:
		return newTokens(client, func(ctx context.Context) (*oauth2.Token, error) { return googleToken(ctx, auth) }), nil
	case settings.AuthSigV4:
		return newSigner(auth, &http.Client{Transport: b.network, Timeout: b.timeout, CheckRedirect: neverRedirect})
	}
	return nil, fmt.Errorf("%q authentication does not work with a REST catalog", auth.Type)
}

func scopesOr(auth *settings.Auth, fallback string) []string {
	if len(auth.Scopes) == 0 {
		return []string{fallback}
	}
	return auth.Scopes
}

// fixedToken is a bearer token, or no identity if it is empty.
type fixedToken string

func (t fixedToken) authorize(request *http.Request, _ []byte) error {
	if t != "" {
		request.Header.Set("Authorization", "Bearer "+string(t))
	}
	return nil
}

func (fixedToken) discardCredential(*http.Request) bool { return false }

// tokens is a bearer token that expires.
type tokens struct{ renewable[fixedToken] }

func newTokens(client *http.Client, fetch func(context.Context) (*oauth2.Token, error)) *tokens {
	return &tokens{renewable[fixedToken]{timeout: client.Timeout, fetch: func(ctx context.Context) (*lease[fixedToken], error) {
		token, err := fetch(context.WithValue(ctx, oauth2.HTTPClient, client))
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
			// The library's message quotes the whole reply, which may echo the secret.
			return nil, fmt.Errorf("the token service answered %d %s", refusal.Response.StatusCode, refusal.ErrorCode)
		} else if err != nil {
			return nil, err
		}
		expiry := token.Expiry
		if expiry.IsZero() {
			expiry = time.Now().Add(unstatedTokenLife)
		}
		early := min(time.Until(expiry)/4, maxEarlyRenewal)
		// The last moments are left unused, so that a token does not expire on its way.
		return &lease[fixedToken]{fixedToken(token.AccessToken), expiry.Add(-early), expiry.Add(-early / 4)}, nil
	}}}
}

func (t *tokens) authorize(request *http.Request, _ []byte) error {
	token, err := t.get(request.Context())
	if err != nil {
		return err
	}
	return token.authorize(request, nil)
}

func (t *tokens) discardCredential(request *http.Request) bool {
	if held := t.current.Load(); held != nil && request.Header.Get("Authorization") == "Bearer "+string(held.value) {
		t.current.CompareAndSwap(held, nil)
	}
	return true
}

func (b *backend) clientToken(ctx context.Context, auth *settings.Auth) (*oauth2.Token, error) {
	// The secret goes in the form, as from Iceberg Java, which every upstream must serve.
	config := clientcredentials.Config{
		ClientID: auth.ClientID, ClientSecret: string(auth.ClientSecret), AuthStyle: oauth2.AuthStyleInParams,
		TokenURL: cmp.Or(auth.TokenURI, b.base+backends.EndpointTokens.Path()), Scopes: scopesOr(auth, "catalog"),
	}
	if auth.Audience != "" { // Auth0 refuses a scope that the API does not define
		config.EndpointParams, config.Scopes = map[string][]string{"audience": {auth.Audience}}, auth.Scopes
	}
	token, err := config.Token(ctx)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.ErrorCode == "invalid_scope" && len(auth.Scopes) == 0 {
		config.Scopes = []string{"PRINCIPAL_ROLE:ALL"} // Polaris refuses the specification's scope
		return config.Token(ctx)
	}
	return token, err
}

func googleToken(ctx context.Context, auth *settings.Auth) (*oauth2.Token, error) {
	scopes := scopesOr(auth, "https://www.googleapis.com/auth/cloud-platform")
	if auth.ServiceAccountKey == "" {
		source, err := google.DefaultTokenSource(ctx, scopes...)
		if err != nil {
			return nil, err
		}
		return source.Token()
	}
	account, err := google.JWTConfigFromJSON([]byte(auth.ServiceAccountKey), scopes...)
	if err != nil {
		return nil, err
	}
	return account.TokenSource(ctx).Token()
}

// signer signs each request with AWS Signature Version 4.
type signer struct {
	*v4.Signer
	keys            aws.CredentialsProvider
	service, region string
}

func newSigner(auth *settings.Auth, client *http.Client) (*signer, error) {
	keys, err := storage.UpstreamIdentity(auth, client).Credentials()
	if err != nil {
		return nil, err
	}
	return &signer{v4.NewSigner(), keys, cmp.Or(auth.SigningName, "execute-api"), auth.SigningRegion}, nil
}

func (s *signer) authorize(request *http.Request, body []byte) error {
	keys, err := s.keys.Retrieve(request.Context())
	if err != nil {
		return err
	}
	digest := sha256.Sum256(body)
	hash := hex.EncodeToString(digest[:])
	request.Header.Set("X-Amz-Content-Sha256", hash)
	return s.SignHTTP(request.Context(), keys, request, hash, s.service, s.region, time.Now())
}

func (*signer) discardCredential(*http.Request) bool { return false }
