package policy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy/directory"
)

const (
	grantClientCredentials = "client_credentials"
	grantTokenExchange     = "urn:ietf:params:oauth:grant-type:token-exchange"
	accessTokenType        = "urn:ietf:params:oauth:token-type:access_token"
	roleScope              = "PRINCIPAL_ROLE:"
)

// TokenRequest is a call of the OAuth2 token endpoint.
type TokenRequest struct {
	GrantType, Scope         string
	ClientID, ClientSecret   string
	SubjectToken, ActorToken string
	// BasicUser and BasicPassword, or Bearer, come from the Authorization header.
	BasicUser, BasicPassword, Bearer string
	// RemoteAddr is the client's IP address, with or without a port.
	RemoteAddr string
}

// NewTokenRequest reads the fields of an HTTP request whose form has been parsed.
func NewTokenRequest(r *http.Request) TokenRequest {
	form := r.PostForm
	request := TokenRequest{
		GrantType: form.Get("grant_type"), Scope: form.Get("scope"),
		ClientID: form.Get("client_id"), ClientSecret: form.Get("client_secret"),
		SubjectToken: form.Get("subject_token"), ActorToken: form.Get("actor_token"), RemoteAddr: r.RemoteAddr,
	}
	request.BasicUser, request.BasicPassword, _ = r.BasicAuth()
	request.Bearer = BearerToken(r)
	return request
}

// BearerToken returns the token in a request's Authorization header, or "" if the header has another scheme.
func BearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Token is the token endpoint's answer.
type Token struct {
	AccessToken     string `json:"access_token"`
	TokenType       string `json:"token_type"`
	ExpiresIn       int64  `json:"expires_in"`
	IssuedTokenType string `json:"issued_token_type"`
	// Principal and Actor are for the audit line.
	Principal string `json:"-"`
	Actor     string `json:"-"`
}

// OAuthError is a refusal by the token endpoint, in the flat form of RFC 6749.
type OAuthError struct {
	Status      int    `json:"-"`
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (e *OAuthError) Error() string { return e.Description }

// Unwrap gives the refusal its status wherever faults are expected.
func (e *OAuthError) Unwrap() error {
	return fault.Kind{Status: e.Status, Type: e.Code}.New("%s", e.Description)
}

func badGrant(code, format string, args ...any) error {
	return &OAuthError{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

func invalidClient(description string) error {
	return &OAuthError{http.StatusUnauthorized, "invalid_client", description}
}

// IssueToken answers the token endpoint. A refusal is an *OAuthError; any other error is a failure of the store.
func (a *Authority) IssueToken(ctx context.Context, realm string, request TokenRequest) (*Token, error) {
	if request.GrantType != grantClientCredentials && request.GrantType != grantTokenExchange {
		return nil, badGrant("unsupported_grant_type", "grant_type must be %s or %s", grantClientCredentials, grantTokenExchange)
	}
	roles, err := parseScope(request.Scope)
	if err != nil {
		return nil, err
	}
	state, err := a.current(ctx, realm)
	if errors.Is(err, directory.ErrNoRealm) {
		state = newSnapshot("", &model.Directory{}) // an unknown realm looks like one without this client
	} else if err != nil {
		return nil, err
	}
	token, err := a.claimsFor(ctx, state, request)
	if err != nil {
		return nil, err
	}
	if err := limitToRoles(state, token, roles); err != nil {
		return nil, err
	}
	return a.sign(state, token)
}

// parseScope returns the roles that a scope limits a token to, or nil for no limit.
func parseScope(scope string) (roles []string, err error) {
	all := false
	for word := range strings.FieldsSeq(scope) {
		role, isRole := strings.CutPrefix(word, roleScope)
		switch {
		case word == "catalog" || word == "sign":
		case !isRole || role == "":
			return nil, badGrant("invalid_scope", "A scope is catalog, %sALL or %[1]s<name>", roleScope)
		case role == "ALL":
			all = true
		default:
			roles = append(roles, role)
		}
	}
	if all {
		return nil, nil
	}
	return model.SortedSet(roles), nil
}

func (a *Authority) claimsFor(ctx context.Context, state *snapshot, request TokenRequest) (*claims, error) {
	exchanges := request.GrantType == grantTokenExchange && request.SubjectToken != ""
	if exchanges && request.ClientSecret == "" && request.BasicPassword == "" {
		return a.exchangeByToken(state, request)
	}
	client, err := a.signIn(ctx, state, request)
	if err != nil {
		return nil, err
	}
	if exchanges {
		return exchangeFor(state, client, request.SubjectToken)
	}
	return ownClaims(client), nil
}

func ownClaims(principal *model.Principal) *claims {
	return &claims{RegisteredClaims: jwt.RegisteredClaims{Subject: principal.Name}, Credential: credentialOf(principal)}
}

// signIn checks a client's secret. The principal that it returns has the hash of that secret.
func (a *Authority) signIn(ctx context.Context, state *snapshot, request TokenRequest) (*model.Principal, error) {
	id, secrets := request.ClientID, []string{request.ClientSecret}
	if request.ClientSecret == "" {
		// RFC 6749 has Basic credentials form-encoded. Go's client does that, and Iceberg's do not.
		id, secrets = request.BasicUser, slices.Compact([]string{request.BasicPassword, formDecoded(request.BasicPassword)})
		if state.index().clients[id] == nil {
			id = formDecoded(id)
		}
	}
	if id == "" || secrets[0] == "" {
		return nil, invalidClient("Send client_id and client_secret, in the form or by Basic authentication; a credential is id:secret")
	}
	client := cmp.Or(state.index().clients[id], &model.Principal{})
	opens := func(secret string) bool { return VerifySecret(client.SecretHash, secret) }
	right := slices.IndexFunc(secrets, opens)
	if right < 0 {
		client = withPreviousSecret(client)
		right = slices.IndexFunc(secrets, opens)
	}
	unguessable := right >= 0 && generatedSecret.MatchString(secrets[right])
	if !unguessable && !a.throttle.Admit(ctx, state.realm, id, request.RemoteAddr, right >= 0) {
		return nil, &OAuthError{http.StatusTooManyRequests, "invalid_client", "Too many wrong secrets for this client id from this address"}
	}
	if right < 0 {
		return nil, invalidClient("Unknown client id or wrong secret")
	}
	return client, nil
}

func formDecoded(text string) string {
	if decoded, err := url.QueryUnescape(text); err == nil {
		return decoded
	}
	return text
}

// limitToRoles limits a token to the roles that were asked for, which it must already have.
func limitToRoles(state *snapshot, token *claims, roles []string) error {
	if len(roles) == 0 {
		return nil
	}
	for _, role := range roles {
		_, member := state.directory.Memberships[model.Membership{Principal: token.Subject, PrincipalRole: role}]
		if !member || len(token.Roles) > 0 && !slices.Contains(token.Roles, role) {
			return badGrant("invalid_scope", "%s does not hold the principal role %.100q", token.Subject, role)
		}
	}
	token.Roles = roles
	return nil
}

func (a *Authority) sign(state *snapshot, token *claims) (*Token, error) {
	// A JWT's times are whole seconds. Rounding up keeps the token good for all of expires_in.
	now := time.Now()
	lifetime := max(a.options.TokenLifetime.Truncate(time.Second), time.Second)
	token.Issuer, token.Audience, token.ID = tokenIssuer, jwt.ClaimStrings{state.realm}, rand.Text()
	token.IssuedAt, token.ExpiresAt = jwt.NewNumericDate(now), jwt.NewNumericDate(now.Add(lifetime+time.Second))
	text, err := jwt.NewWithClaims(jwt.SigningMethodHS256, token).SignedString(a.tokenKeys(state.realm)[0])
	issued := &Token{
		AccessToken: text, TokenType: "bearer", ExpiresIn: int64(lifetime.Seconds()), IssuedTokenType: accessTokenType,
		Principal: token.Subject,
	}
	if token.Actor != nil {
		issued.Actor = token.Actor.Subject
	}
	return issued, err
}
