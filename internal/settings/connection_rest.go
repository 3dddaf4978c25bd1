package settings

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"
)

// RESTOptions are the settings of a connection to an Iceberg REST catalog.
type RESTOptions struct {
	// Prefix is for an upstream that does not announce its own. It is URL text, of one or several segments.
	Prefix string `json:"prefix,omitempty"`
	// ReaderAuth is a second, read-only identity, whose storage credentials are relayed to callers who may only read.
	ReaderAuth *Auth `json:"reader-auth,omitempty"`
	// Headers go with every request to the upstream.
	Headers map[string]Secret `json:"headers,omitempty" secret:"value"`
	// Proxy leads to the upstream and its token service. The default is the one that HTTPS_PROXY or HTTP_PROXY names.
	Proxy *Proxy `json:"proxy,omitempty"`
}

// Proxy is an HTTP or SOCKS proxy.
type Proxy struct {
	// URI starts with http://, https:// or socks5://.
	URI string `json:"uri" secret:"binding"`
	// User is the name for a proxy that asks for one.
	User string `json:"user,omitempty" secret:"binding"`
	// Password is the user's password.
	Password Secret `json:"password,omitempty" secret:"value"`
}

// RESTAuth holds the credentials for an Iceberg REST catalog.
type RESTAuth struct {
	// ClientID is the OAuth2 client.
	ClientID string `json:"client-id,omitempty" secret:"binding"`
	// ClientSecret is the OAuth2 client's secret.
	ClientSecret Secret `json:"client-secret,omitempty" secret:"value"`
	// TokenURI is the OAuth2 token endpoint. The default is v1/oauth/tokens beneath the connection's URI.
	TokenURI string `json:"token-uri,omitempty" secret:"binding"`
	// Scopes default to catalog for OAuth2 (Polaris wants PRINCIPAL_ROLE:ALL), and to cloud-platform for Google.
	Scopes []string `json:"scopes,omitempty"`
	// Audience names the API that an OAuth2 token is for, as Auth0 demands. With it, there is no default scope.
	Audience string `json:"audience,omitempty" secret:"binding"`

	// Token is a fixed bearer token.
	Token Secret `json:"token,omitempty" secret:"value"`

	// SigningRegion is the AWS region of the upstream.
	SigningRegion string `json:"signing-region,omitempty"`
	// SigningName is the AWS service, such as glue or s3tables. The default is execute-api.
	SigningName string `json:"signing-name,omitempty"`
	// AccessKeyID is an AWS key. Without one, the server's own cloud identity signs.
	AccessKeyID string `json:"access-key-id,omitempty" secret:"binding"`
	// SecretAccessKey is the AWS key's secret.
	SecretAccessKey Secret `json:"secret-access-key,omitempty" secret:"value"`
	// RoleARN is an AWS role to assume before signing.
	RoleARN string `json:"role-arn,omitempty"`
	// RoleSessionName appears in AWS's logs. The default is icebroker.
	RoleSessionName string `json:"role-session-name,omitempty"`
	// ExternalID is the one that the role's trust policy demands.
	ExternalID string `json:"external-id,omitempty"`
	// SessionPolicy is an IAM policy, in JSON, that narrows the role.
	SessionPolicy string `json:"session-policy,omitempty"`
	// STSEndpoint replaces the region's STS endpoint.
	STSEndpoint string `json:"sts-endpoint,omitempty" secret:"binding"`

	// ServiceAccountKey is the JSON key of a Google service account. Without one, the server's own cloud identity is used.
	ServiceAccountKey Secret `json:"service-account-key,omitempty" secret:"value"`
}

// roleKeys mean something only beside role-arn.
var roleKeys = []string{"role-session-name", "external-id", "session-policy", "sts-endpoint"}

var restAuthKeys = map[string]struct{ required, optional []string }{
	AuthOAuth2: {[]string{"client-secret"}, []string{"client-id", "token-uri", "scopes", "audience"}},
	AuthBearer: {[]string{"token"}, nil},
	AuthSigV4:  {[]string{"signing-region"}, append([]string{"signing-name", "access-key-id", "secret-access-key", "role-arn"}, roleKeys...)},
	AuthGoogle: {nil, []string{"service-account-key", "scopes"}},
}

// ownHeaders are the ones whose values the broker depends on.
var ownHeaders = []string{
	"accept-encoding", "connection", "content-encoding", "content-length", "content-type", "host", "icebroker-via", "idempotency-key",
	"if-none-match", "transfer-encoding", "x-iceberg-access-delegation", "x-idempotency-key",
}

func (c *Connection) checkREST() Problems {
	problems := checkUpstreamURL("uri", c.URI, "https", "http")
	if strings.ContainsAny(c.URI, "?#") {
		problems.Add("uri", "must not have a query or a fragment; name the warehouse in remote-catalog")
	} else if base := strings.TrimRight(c.URI, "/"); strings.HasSuffix(base, "/v1/config") {
		problems.Add("uri", "must be the base URL, without /v1/config")
	}
	if _, err := url.PathUnescape(c.Prefix); err != nil {
		problems.Add("prefix", "is not URL text: %v", err)
	}
	problems.Nest(c.Auth.checkREST(), "auth")
	problems.Nest(c.ReaderAuth.checkREST(), "reader-auth")
	problems.Nest(c.checkHeaders(), "headers")
	if c.Proxy != nil {
		problems.Nest(checkUpstreamURL("uri", c.Proxy.URI, "http", "https", "socks5"), "proxy")
	}
	return problems
}

func (c *Connection) checkHeaders() Problems {
	var problems Problems
	for _, name := range slices.Sorted(maps.Keys(c.Headers)) {
		lower := strings.ToLower(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			problems.Add(name, "is not a header name")
		case !httpguts.ValidHeaderFieldValue(strings.TrimSpace(string(c.Headers[name]))):
			problems.Add(name, "must not hold a line break or a control character")
		case slices.Contains(ownHeaders, lower), lower == "authorization" && (c.Auth != nil || c.ReaderAuth != nil):
			problems.Add(name, "is set by the broker; remove it")
		}
	}
	return problems
}

func (a *Auth) checkREST() (problems Problems) {
	if a == nil {
		return nil
	}
	keys, known := restAuthKeys[a.Type]
	if !known {
		problems.Add("type", "%q does not work with a REST catalog; use oauth2, bearer, sigv4 or google", a.Type)
		return problems
	}
	problems = strayKeys(*a, slices.Concat([]string{"type"}, keys.required, keys.optional), a.Type+" authentication")
	inUse := keysInUse(*a)
	for _, key := range keys.required {
		if !slices.Contains(inUse, key) {
			problems.Add(key, "is required for %s authentication", a.Type)
		}
	}
	if a.TokenURI != "" {
		problems.Nest(checkUpstreamURL("token-uri", a.TokenURI, "https", "http"))
	}
	if !httpguts.ValidHeaderFieldValue(strings.TrimSpace(string(a.Token))) {
		problems.Add("token", "must not hold a line break or a control character")
	}
	if a.ServiceAccountKey != "" && !isServiceAccountKey(a.ServiceAccountKey) {
		problems.Add("service-account-key", `must be the text of a JSON key whose type is "service_account"`)
	}
	if a.Type == AuthSigV4 {
		problems.Nest(a.checkSigV4(inUse))
	}
	return problems
}

func (a *Auth) checkSigV4(inUse []string) (problems Problems) {
	if (a.AccessKeyID == "") != (a.SecretAccessKey == "") {
		problems.Add("", "access-key-id and secret-access-key go together")
	}
	for _, key := range roleKeys {
		if a.RoleARN == "" && slices.Contains(inUse, key) {
			problems.Add(key, "needs role-arn")
		}
	}
	if a.SessionPolicy != "" && !jsontext.Value(a.SessionPolicy).IsValid(JSONOptions) {
		problems.Add("session-policy", "must be an IAM policy in JSON")
	}
	if a.STSEndpoint != "" {
		problems.Nest(checkUpstreamURL("sts-endpoint", a.STSEndpoint, "https", "http"))
	}
	return problems
}

func (a *Auth) usesCloudIdentity() bool {
	return a != nil && (a.Type == AuthSigV4 && a.AccessKeyID == "" || a.Type == AuthGoogle && a.ServiceAccountKey == "")
}

// checkUpstreamURL never quotes the text, which may hold a password.
func checkUpstreamURL(key, text string, schemes ...string) (problems Problems) {
	parsed, err := url.Parse(text)
	switch {
	case err != nil || parsed.Hostname() == "" || !slices.Contains(schemes, parsed.Scheme):
		problems.Add(key, "must be a URL that starts with %s://", strings.Join(schemes, ":// or "))
	case parsed.User != nil:
		problems.Add(key, "must not hold a user or a password, which have settings of their own")
	}
	return problems
}
