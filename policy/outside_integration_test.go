//go:build integration

package policy

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2/clientcredentials"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/testenv"
)

// withDocumentedPolicy starts OPA with the policy that the manual shows.
func withDocumentedPolicy(t *testing.T) *testenv.OPA {
	manual, err := os.ReadFile(testenv.Root("docs", "reference", "opa.md"))
	require.NoError(t, err)
	rego := regexp.MustCompile("(?s)```rego\n(.*?)```").FindStringSubmatch(string(manual))[1]
	opa := testenv.StartOPA(t)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, opa.URL+"/v1/policies/icebroker", strings.NewReader(rego))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(response.Body)
	require.Equal(t, http.StatusOK, response.StatusCode, string(answer))
	return opa
}

func TestIntegrationOPA(t *testing.T) {
	opa, f := withDocumentedPolicy(t), newFixture(t)
	f.user("analysts", "CATALOG_MANAGE_CONTENT namespace lake.sales", "CATALOG_MANAGE_ACCESS catalog legacy")
	f.user("engineers", "TABLE_READ_DATA namespace lake.sales")
	f.user("nobody")
	use := func(rule, mode string) (analyst, engineer *Caller) {
		f.edit(func(d *model.Directory) {
			d.Settings = &model.RealmSettings{OPA: &model.OPA{URL: opa.URL + "/v1/data/icebroker" + rule, Mode: mode}}
		})
		return f.caller(f.token("analysts", "")), f.caller(f.token("engineers", ""))
	}

	t.Run("additional", func(t *testing.T) {
		analyst, engineer := use("/allowed", "")
		permit, err := analyst.Authorize(t.Context(), LoadTable, object("table lake.sales.orders"))
		require.NoError(t, err)
		assert.Equal(t, []bool{true, false}, []bool{permit.CanReadData(), permit.CanWriteData()})
		assert.Equal(t, "Forbidden", f.outcome(analyst, DropTable, "table lake.sales.orders"))
		assert.Equal(t, "NoSuchTable", f.outcome(analyst, LoadTable, "table lake.sales.pii_cards"))
		assert.Equal(t, "NoSuchTable", f.outcome(analyst, LoadTable, "table lake.other.orders"))
		assert.Equal(t, "Forbidden", f.outcome(analyst, CreateCatalogRole, "catalog legacy"))
		assert.Equal(t, "Forbidden", f.outcome(engineer, DropTable, "table lake.sales.orders"))
	})

	t.Run("alternative", func(t *testing.T) {
		analyst, engineer := use("/allowed", model.OPAAlternative)
		assert.Equal(t, "ok", f.outcome(analyst, LoadTable, "table lake.other.orders"))
		assert.Equal(t, "ok", f.outcome(engineer, PurgeTable, "table legacy.any.t"))
		assert.Equal(t, "Forbidden", f.outcome(engineer, CreatePrincipal, ""), "administration always takes grants")
		assert.Equal(t, "Forbidden", f.outcome(f.caller(f.token("nobody", "")), LoadTable, "table lake.sales.orders"))
	})

	t.Run("a listing is one call", func(t *testing.T) {
		analyst, _ := use("/allowed", "")
		var names, visible []string
		for i := range 1000 {
			names, visible = append(names, fmt.Sprint("pii_", i), fmt.Sprint("t", i)), append(visible, fmt.Sprint("t", i))
		}
		before := strings.Count(opa.Log(), "Received request")
		listed, err := analyst.Filter(t.Context(), model.KindTable, "lake", model.Namespace{"sales"}, names)
		require.NoError(t, err)
		assert.Equal(t, visible, listed)
		assert.Equal(t, before+1, strings.Count(opa.Log(), "Received request"))
	})

	t.Run("fails closed", func(t *testing.T) {
		for _, rule := range []string{"/misspelled", "", "/allowed"} {
			if rule == "/allowed" {
				opa.Kill()
			}
			_, engineer := use(rule, model.OPAAlternative)
			assert.Equal(t, "ServiceUnavailable", f.outcome(engineer, LoadTable, "table lake.sales.orders"), rule)
			_, err := engineer.Filter(t.Context(), model.KindTable, "lake", model.Namespace{"sales"}, []string{"orders"})
			assert.ErrorIs(t, err, fault.Unavailable)
			assert.Equal(t, "ok", f.outcome(f.caller(f.token("root", "")), ManageService, ""), "root can repair it")
		}
	})
}

func TestIntegrationOIDC(t *testing.T) {
	const audience = "urn:icebroker"
	provider, f := testenv.StartOIDC(t), newFixture(t)
	f.user("ann", "TABLE_READ_DATA catalog lake")
	settings := model.OIDCProvider{
		Issuer: provider.Issuer, Audience: audience, RolesClaim: "realm_access.roles", Roles: map[string][]string{"finance": {"readers"}},
		ClientID: "console", ClientSecret: "console-secret",
	}
	trust := func() {
		f.edit(func(d *model.Directory) {
			addRole(d, "readers", "TABLE_READ_DATA namespace lake.sales")
			d.PrincipalRoles["robots"] = &model.PrincipalRole{Federated: true}
			d.Settings = &model.RealmSettings{OIDC: map[string]model.OIDCProvider{"corp": settings}}
		})
	}
	trust()
	tokenFor := func(client, audience string) string {
		token, err := (&clientcredentials.Config{
			ClientID: client, ClientSecret: client + "-secret", TokenURL: provider.Issuer + "/token", EndpointParams: url.Values{"resource": {audience}},
		}).Token(t.Context())
		require.NoError(t, err)
		return token.AccessToken
	}
	token := tokenFor("reporting", audience)

	t.Run("claims give roles and names give none", func(t *testing.T) {
		assert.Equal(t, "ok", f.outcome(f.caller(token), LoadTable, "table lake.sales.orders"))
		assert.Equal(t, []string{"robots"}, f.caller(tokenFor("robot", audience)).Roles())
		impostor := f.caller(tokenFor("root", audience))
		assert.Equal(t, "corp:root", impostor.Name())
		assert.Empty(t, impostor.Roles())
	})

	t.Run("refusals", func(t *testing.T) {
		f.rejects(tokenFor("reporting", "urn:another-service"))
		other := tokenFor("root", audience)
		f.rejects(token[:strings.LastIndexByte(token, '.')] + other[strings.LastIndexByte(other, '.'):])
		f.refuses(renewal(token, ""), "invalid_client")
		tenant := f
		tenant.realm = "tenant"
		tenant.edit(func(*model.Directory) {})
		tenant.rejects(token)
	})

	t.Run("browser sign-in", func(t *testing.T) {
		start, pending, err := f.BeginSignIn(t.Context(), "", "corp", "http://127.0.0.1/callback")
		require.NoError(t, err)
		back := signInAs(t, start, "ann")
		_, err = f.FinishSignIn(t.Context(), pending, "another state", back.Get("code"))
		require.ErrorIs(t, err, fault.Unauthenticated)
		session, err := f.FinishSignIn(t.Context(), pending, back.Get("state"), back.Get("code"))
		require.NoError(t, err)
		ann := f.caller(session.AccessToken)
		assert.Equal(t, []any{"corp:ann", []string{"readers"}}, []any{ann.Name(), ann.Roles()})
		f.refuses(renewal(session.AccessToken, ""), "invalid_grant")
		_, err = f.FinishSignIn(t.Context(), pending, back.Get("state"), back.Get("code"))
		assert.ErrorIs(t, err, fault.Unauthenticated, "a code works once")
	})

	t.Run("a token without the claim for groups says why it has no role", func(t *testing.T) {
		refusal := func(client string) string {
			_, err := f.caller(tokenFor(client, audience)).Authorize(t.Context(), LoadTable, object("table lake.sales.orders"))
			require.ErrorIs(t, err, fault.Forbidden)
			return fault.From(err).Message
		}
		assert.NotContains(t, refusal("robot"), "claim")
		settings.RolesClaim = ""
		trust()
		assert.Contains(t, refusal("crowded"), "more than 200 groups")
		assert.Contains(t, refusal("reporting"), "The token has no groups claim")

		start, pending, err := f.BeginSignIn(t.Context(), "", "corp", "http://127.0.0.1/callback")
		require.NoError(t, err)
		back := signInAs(t, start, "ann")
		_, err = f.FinishSignIn(t.Context(), pending, back.Get("state"), back.Get("code"))
		assert.ErrorContains(t, err, "corp:ann has no role. The token has no groups claim")
		settings.RolesClaim = "realm_access.roles"
	})

	t.Run("a listed user acts as a local principal", func(t *testing.T) {
		settings.Principals = map[string]string{"reporting": "ann", "root": "root"}
		trust()
		ann := f.caller(token)
		assert.Equal(t, []any{"ann", []string{"ann", "readers"}, false}, []any{ann.Name(), ann.Roles(), ann.Is("ann")})
		f.rejects(tokenFor("root", audience))
	})

	t.Run("key rotation and an outage", func(t *testing.T) {
		provider.Restart(f.t)
		first, second := tokenFor("robot", audience), tokenFor("robot", audience)
		f.caller(first)
		provider.Restart(f.t)
		unknownKey := tokenFor("robot", audience)
		provider.Kill()
		f.caller(second)
		_, err := f.Authenticate(t.Context(), "", unknownKey)
		assert.ErrorIs(t, err, fault.Unavailable)
	})
}

// signInAs fills in the provider's login and consent forms, and returns the query that it sends the browser back with.
func signInAs(t *testing.T, start, user string) (back url.Values) {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	browser := &http.Client{Jar: jar, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if next.URL.Path == "/callback" {
			back = next.URL.Query()
			return http.ErrUseLastResponse
		}
		return nil
	}}
	page, err := browser.Get(start)
	require.NoError(t, err)
	for _, prompt := range []string{"login", "consent"} {
		require.NoError(t, page.Body.Close())
		page, err = browser.PostForm(page.Request.URL.String(), url.Values{"prompt": {prompt}, "login": {user}, "password": {"any"}})
		require.NoError(t, err)
	}
	require.NoError(t, page.Body.Close())
	require.NotEmpty(t, back.Get("code"), back)
	return back
}
