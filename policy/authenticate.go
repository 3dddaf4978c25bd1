package policy

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy/directory"
	"icebroker/policy/external"
)

const (
	tokenIssuer    = model.OwnIssuer
	maxTokenLength = 32 << 10
)

var (
	errNoToken      = fault.Unauthenticated.New("Send a token as Authorization: Bearer; get one from /api/catalog/v1/oauth/tokens")
	errInvalidToken = fault.Unauthenticated.New("The token is not valid in this realm")
	errEndedToken   = fault.Unauthenticated.New("The token's principal was deleted, or its secret was changed")
)

// claims are those of the broker's own tokens. They name no privilege: grants are looked up at each request.
type claims struct {
	jwt.RegisteredClaims
	// Credential invalidates the token when its principal is deleted or loses the secret that it came from. For an
	// external identity it is the issuer.
	Credential string `json:"cred,omitempty"`
	// Roles limits the token to some of the principal's roles, unless it is empty.
	Roles []string `json:"roles,omitempty"`
	Actor *actor   `json:"act,omitempty"`
	// Provider and Groups are set for an external identity that signed in to the console.
	Provider string   `json:"idp,omitempty"`
	Groups   []string `json:"groups,omitempty"`
}

type actor struct {
	Subject    string `json:"sub"`
	Credential string `json:"cred"`
}

func credentialOf(principal *model.Principal) string {
	digest := sha256.Sum256([]byte(principal.ID + principal.SecretHash))
	return base64.RawURLEncoding.EncodeToString(digest[:16])
}

// Authenticate returns the caller that a bearer token stands for in a realm, where "" is the default realm.
func (a *Authority) Authenticate(ctx context.Context, realm, bearer string) (*Caller, error) {
	if bearer == "" {
		return nil, errNoToken
	}
	state, err := a.current(ctx, realm)
	if errors.Is(err, directory.ErrNoRealm) || len(bearer) > maxTokenLength {
		return nil, errInvalidToken
	} else if err != nil {
		return nil, err
	}
	caller, known := state.callers().GetIfPresent(bearer)
	now := time.Now()
	if !known || now.Sub(caller.verified) > external.IssuerRefresh {
		if caller, err = a.verify(ctx, state, bearer); err != nil {
			return nil, err
		}
		state.callers().Set(bearer, caller)
	}
	if !now.Before(caller.expires) {
		return nil, external.ErrExpiredToken
	}
	return caller, nil
}

func (a *Authority) verify(ctx context.Context, state *snapshot, bearer string) (*Caller, error) {
	unverified := jwt.MapClaims{}
	if _, _, err := jwt.NewParser().ParseUnverified(bearer, unverified); err != nil {
		return nil, errInvalidToken
	}
	if issuer, _ := unverified.GetIssuer(); issuer != tokenIssuer {
		return a.verifyExternalToken(ctx, state, issuer, bearer)
	}
	token, err := a.parse(state, bearer)
	if err != nil {
		return nil, err
	}
	return a.callerOf(state, token)
}

// parse checks the signature and the expiry of one of the broker's own tokens.
func (a *Authority) parse(state *snapshot, text string) (*claims, error) {
	token, keys := &claims{}, jwt.VerificationKeySet{}
	for _, key := range a.tokenKeys(state.realm) {
		keys.Keys = append(keys.Keys, key)
	}
	_, err := jwt.ParseWithClaims(text, token, func(*jwt.Token) (any, error) { return keys, nil },
		jwt.WithValidMethods([]string{"HS256"}), jwt.WithExpirationRequired(), jwt.WithStrictDecoding())
	if errors.Is(err, jwt.ErrTokenExpired) {
		return nil, external.ErrExpiredToken
	} else if err != nil {
		return nil, errInvalidToken
	}
	return token, nil
}

// tokenKeys differ between realms. The first signs; the others are from keys that are being retired.
func (a *Authority) tokenKeys(realm string) [][]byte { return a.options.Keys.Derive("tokens/" + realm) }

// callerOf applies a token's claims to the directory as it is now.
func (a *Authority) callerOf(state *snapshot, token *claims) (*Caller, error) {
	if token.Provider != "" {
		if state.providers()[token.Provider].Issuer != token.Credential {
			return nil, errInvalidToken
		}
		return a.externalCaller(state, token.Provider, external.Identity{User: token.Subject, Groups: token.Groups, Expires: token.ExpiresAt.Time})
	}
	principal := state.principalWithCredential(token.Subject, token.Credential)
	if principal == nil {
		return nil, errEndedToken
	}
	roles := state.rolesOf(principal)
	if len(token.Roles) > 0 {
		roles = model.Intersect(roles, token.Roles)
	}
	var acting string
	if token.Actor != nil {
		proxy := state.principalWithCredential(token.Actor.Subject, token.Actor.Credential)
		if proxy == nil {
			return nil, errEndedToken
		}
		acting, roles = proxy.Name, actedRoles(proxy, roles)
	}
	caller := a.newCaller(state, principal.Name, roles)
	caller.actor, caller.expires = acting, token.ExpiresAt.Time
	caller.self = acting == "" && (len(token.Roles) == 0 || principal.MustRotate)
	caller.usesPreviousSecret = principal.SecretHash != state.directory.Principals[principal.Name].SecretHash
	if caller.self {
		caller.loadActedRoles(principal)
	}
	return caller, nil
}

func (s *snapshot) rolesOf(principal *model.Principal) []string {
	if principal.MustRotate {
		return nil
	}
	return s.index().roles[principal.Name]
}

func (s *snapshot) principalWithCredential(name, credential string) *model.Principal {
	principal := s.directory.Principals[name]
	if principal == nil || credentialOf(principal) == credential {
		return principal
	}
	if previous := withPreviousSecret(principal); previous.SecretHash != "" && credentialOf(previous) == credential {
		return previous
	}
	return nil
}

// withPreviousSecret returns the principal as a holder of its previous secret knows it, so that their tokens end with
// that secret. Its hash is empty if there is none.
func withPreviousSecret(principal *model.Principal) *model.Principal {
	previous := *principal
	previous.SecretHash = principal.PreviousSecretHash
	return &previous
}

// actedRoles returns those of a user's roles in which proxy may act for the user. service_admin is never among them.
func actedRoles(proxy *model.Principal, roles []string) []string {
	return slices.DeleteFunc(model.Intersect(roles, proxy.ActsFor), func(role string) bool { return role == model.ServiceAdminRole })
}
