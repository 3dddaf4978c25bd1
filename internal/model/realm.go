package model

import (
	"maps"
	"net/url"
	"regexp"
	"slices"

	"icebroker/internal/fault"
	"icebroker/internal/settings"
)

// RealmSettings say whom a realm trusts besides its own principals and grants, and whom it tells of changes.
type RealmSettings struct {
	Owner Owner `json:"owner,omitempty"`
	// OIDC holds the outside identity providers, by a short name that prefixes their users' names.
	OIDC map[string]OIDCProvider `json:"oidc,omitempty"`
	OPA  *OPA                    `json:"opa,omitempty"`
	// Events holds the sinks of the realm's events, by name.
	Events map[string]settings.Sink `json:"events,omitempty"`
	// Reviewers are the principal roles that may export the realm and plan changes to it, both without secrets.
	Reviewers []string `json:"reviewers,omitempty"`
}

// OIDCProvider is an OpenID Connect provider whose tokens the realm accepts.
type OIDCProvider struct {
	Issuer string `json:"issuer" secret:"binding"`
	// Audience must be among a token's audiences.
	Audience string `json:"audience"`
	// Keys is a JSON Web Key Set, which takes the place of discovery.
	Keys string `json:"keys,omitempty"`
	// InCluster takes the keys from the API server of the Kubernetes cluster that the broker runs in.
	InCluster bool `json:"in-cluster,omitempty"`
	// PrincipalClaim names the user; the default is sub. Dots lead into nested claims.
	PrincipalClaim string `json:"principal-claim,omitempty"`
	// RolesClaim lists the user's groups; the default is groups.
	RolesClaim string `json:"roles-claim,omitempty"`
	// Roles gives principal roles to the members of each group.
	Roles map[string][]string `json:"roles,omitempty"`
	// Principals makes the listed users act as local principals.
	Principals map[string]string `json:"principals,omitempty"`
	// ClientID, ClientSecret and Scopes are the console's, for signing in with an authorization code.
	ClientID     string          `json:"client-id,omitempty" secret:"binding"`
	ClientSecret settings.Secret `json:"client-secret,omitempty" secret:"value"`
	Scopes       []string        `json:"scopes,omitempty"`
	TLS          *settings.TLS   `json:"tls,omitempty"`
}

// The ways in which OPA's answer combines with grants.
const (
	OPAAdditional  = "additional"
	OPAAlternative = "alternative"
)

// OPA is an Open Policy Agent that decides on requests.
type OPA struct {
	// URL is that of the rule which lists the allowed checks, such as http://localhost:8181/v1/data/icebroker/allowed.
	URL string `json:"url" secret:"binding"`
	// Mode is additional, the default, or alternative.
	Mode    string            `json:"mode,omitempty"`
	Token   settings.Secret   `json:"token,omitempty" secret:"value"`
	Timeout settings.Duration `json:"timeout,omitempty"`
	TLS     *settings.TLS     `json:"tls,omitempty"`
}

var shortName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

const shortNameRule = "up to 64 letters, digits, dots, hyphens and underscores"

// CheckRealmName refuses a name that would not do in a header or a store key.
func CheckRealmName(name string) error {
	if !shortName.MatchString(name) {
		return fault.BadRequest.New("A realm's name is %s", shortNameRule)
	}
	return nil
}

// Check lists the mistakes in the settings.
func (s *RealmSettings) Check() settings.Problems {
	var problems settings.Problems
	issuers := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.OIDC)) {
		provider := s.OIDC[name]
		inner := provider.check()
		if !shortName.MatchString(name) {
			inner.Add("", "a provider's name is %s", shortNameRule)
		}
		if other, taken := issuers[provider.Issuer]; taken {
			inner.Add("issuer", "provider %s has the same issuer", other)
		}
		issuers[provider.Issuer] = name
		problems.Nest(inner, "oidc", name)
	}
	for _, role := range s.Reviewers {
		if err := CheckName(role); err != nil {
			problems.Add("reviewers", "%v", err)
		}
	}
	if s.OPA != nil {
		problems.Nest(s.OPA.check(), "opa")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Events)) {
		inner := new(s.Events[name]).Check()
		if !shortName.MatchString(name) {
			inner.Add("", "a sink's name is %s", shortNameRule)
		}
		problems.Nest(inner, "events", name)
	}
	return problems
}

func (p OIDCProvider) check() settings.Problems {
	problems := p.checkKeySource()
	if p.Audience == "" {
		problems.Add("audience", "is required, or tokens meant for other services would be accepted")
	}
	if _, err := p.TLS.Config(); err != nil {
		problems.Add("tls", "%v", err)
	}
	if p.ClientSecret != "" && p.ClientID == "" {
		problems.Add("client-id", "is required with client-secret")
	}
	for _, user := range slices.Sorted(maps.Keys(p.Principals)) {
		if p.Principals[user] == RootPrincipal {
			problems.Nest(settings.Problems{{Message: "an outside identity cannot be root; map a group to service_admin"}}, "principals", user)
		}
	}
	return problems
}

func (o *OPA) check() settings.Problems {
	var problems settings.Problems
	if _, ok := serviceURL(o.URL); !ok {
		problems.Add("url", "must be a rule's URL, such as http://localhost:8181/v1/data/icebroker/allowed")
	}
	if _, err := o.TLS.Config(); err != nil {
		problems.Add("tls", "%v", err)
	}
	if o.Mode != "" && o.Mode != OPAAdditional && o.Mode != OPAAlternative {
		problems.Add("mode", "%q is neither %s nor %s", o.Mode, OPAAdditional, OPAAlternative)
	}
	return problems
}

func serviceURL(text string) (*url.URL, bool) {
	parsed, err := url.Parse(text)
	return parsed, err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != "" && parsed.User == nil
}
