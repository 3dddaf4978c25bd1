package external

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/outbound"
	"icebroker/internal/settings"
)

const (
	issuerTimeout = 10 * time.Second
	// IssuerRefresh is how long a provider's keys, and a token that they verified, are trusted without another look.
	IssuerRefresh = 10 * time.Minute
	// A token that no known key verifies makes the library fetch the keys again, so anyone can cause a fetch.
	issuerCallsPerSecond, issuerCallBurst = 2, 10
)

// publicKeyAlgorithms are accepted from a provider that has no discovery document to list its own.
var publicKeyAlgorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.EdDSA}

type issuerKey struct {
	url, keys string
	inCluster bool
	tls       settings.TLS
}

// issuer is a discovered provider, or just its keys. It paces the calls made to it, and notes whether the last one failed.
type issuer struct {
	provider  *oidc.Provider
	keys      oidc.KeySet
	transport http.RoundTripper
	pace      *rate.Limiter
	failing   atomic.Bool
}

func (i *issuer) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := i.pace.Wait(request.Context()); err != nil {
		return nil, err
	}
	response, err := i.transport.RoundTrip(request)
	i.failing.Store(err != nil || response.StatusCode >= http.StatusBadRequest)
	return response, err
}

// newIssuer returns an issuer that has no keys yet, and the client with which to fetch them.
func newIssuer(transport http.RoundTripper) (*issuer, *http.Client) {
	found := &issuer{transport: transport, pace: rate.NewLimiter(issuerCallsPerSecond, issuerCallBurst)}
	return found, &http.Client{Transport: found, CheckRedirect: outbound.CheckRedirect, Timeout: issuerTimeout}
}

func (i *issuer) verifier(providerSettings model.OIDCProvider, audience string) *oidc.IDTokenVerifier {
	if i.provider != nil {
		return i.provider.Verifier(&oidc.Config{ClientID: audience})
	}
	return oidc.NewVerifier(providerSettings.Issuer, i.keys, &oidc.Config{ClientID: audience, SupportedSigningAlgs: publicKeyAlgorithms})
}

func (e *Services) discover(ctx context.Context, providerSettings model.OIDCProvider) (*issuer, error) {
	load := func(ctx context.Context, key issuerKey) (*issuer, error) {
		switch ctx = context.WithoutCancel(ctx); {
		case key.inCluster:
			return clusterIssuer(ctx, serviceAccountDir)
		case key.keys != "":
			keys, err := providerSettings.PublicKeys()
			return &issuer{keys: &oidc.StaticKeySet{PublicKeys: keys}}, err
		}
		shared, err := e.client(providerSettings.TLS)
		if err != nil {
			return nil, err
		}
		found, client := newIssuer(shared.Transport)
		found.provider, err = oidc.NewProvider(oidc.ClientContext(ctx, client), key.url)
		return found, err
	}
	key := issuerKey{providerSettings.Issuer, providerSettings.Keys, providerSettings.InCluster, *cmp.Or(providerSettings.TLS, &settings.TLS{})}
	found, err := e.issuers.Get(ctx, key, otter.LoaderFunc[issuerKey, *issuer](load))
	if err != nil {
		return nil, fault.Unavailable.Wrap(err, "Discovery of the identity provider failed")
	}
	return found, nil
}

// ErrExpiredToken refuses a token whose time is up, whoever issued it.
var ErrExpiredToken = fault.Unauthenticated.New("The token has expired")

// Identity is what a provider's token says about its user.
type Identity struct {
	User    string
	Groups  []string
	nonce   string
	Expires time.Time
	// WhyNoGroups is set if the token lacks the claim for groups.
	WhyNoGroups string
}

// Identify checks a token's signature, issuer, audience and times, and reads its claims.
func (e *Services) Identify(ctx context.Context, providerSettings model.OIDCProvider, audience, text string) (Identity, error) {
	found, err := e.discover(ctx, providerSettings)
	if err != nil {
		return Identity{}, err
	}
	token, err := found.verifier(providerSettings, audience).Verify(ctx, text)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return Identity{}, ErrExpiredToken
	} else if err != nil && found.failing.Load() {
		return Identity{}, fault.Unavailable.Wrap(err, "The identity provider's keys could not be fetched")
	}
	var all map[string]any
	if err != nil || token.Claims(&all) != nil {
		return Identity{}, fault.Unauthenticated.Wrap(err, "The token's signature, audience or start time is wrong")
	}
	userClaim := cmp.Or(providerSettings.PrincipalClaim, "sub")
	user, _ := claimAt(all, userClaim).(string)
	if model.CheckName(user) != nil {
		return Identity{}, fault.Unauthenticated.New("The token has no usable %s claim", userClaim)
	}
	if verified := all["email_verified"]; userClaim == "email" && (verified == false || verified == "false") {
		return Identity{}, fault.Unauthenticated.New("The token's email address is not verified")
	}
	rolesClaim := cmp.Or(providerSettings.RolesClaim, "groups")
	return Identity{user, groupsIn(rolesClaim, claimAt(all, rolesClaim)), token.Nonce, token.Expiry, whyNoGroups(all, rolesClaim)}, nil
}

// whyNoGroups explains a missing claim. Where a user has too many groups, Entra names another source for the claim, or
// sets hasgroups.
func whyNoGroups(all map[string]any, rolesClaim string) string {
	switch hasGroups := all["hasgroups"]; {
	case claimAt(all, rolesClaim) != nil:
		return ""
	case claimAt(all, "_claim_names."+rolesClaim) != nil || rolesClaim == "groups" && (hasGroups == true || hasGroups == "true"):
		return "The identity provider left the " + rolesClaim + " claim out of the token, as Entra does for a user in more than 200 " +
			"groups. Have it send only the groups assigned to the application, or use app roles with roles-claim: roles"
	}
	return "The token has no " + rolesClaim + " claim, so no group gives it a role. Have the identity provider send it, or change roles-claim"
}

// claimAt finds a claim whose name may hold dots, or a nested one whose path does.
func claimAt(all map[string]any, path string) any {
	if value, found := all[path]; found {
		return value
	}
	for name, value := range all {
		nested, isObject := value.(map[string]any)
		if rest, under := strings.CutPrefix(path, name+"."); under && isObject {
			return claimAt(nested, rest)
		}
	}
	return nil
}

// groupsIn reads a list of groups or a single one. Only a scope claim holds several in one string.
func groupsIn(claim string, value any) (groups []string) {
	switch value := value.(type) {
	case string:
		if claim == "scope" || claim == "scp" {
			return strings.Fields(value)
		}
		return []string{value}
	case []any:
		for _, element := range value {
			if group, ok := element.(string); ok {
				groups = append(groups, group)
			}
		}
	}
	return groups
}
