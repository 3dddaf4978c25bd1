package console_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/internal/store"
)

func TestSignInWithClientCredentials(t *testing.T) {
	b := brokertest.Start(t, lake+"realms: {other: {root-secret: secret-of-the-other-realm}}\n")
	v := newVisitor(t, b)
	v.get("/").want(200, "Sign in")
	assert.NotEmpty(t, v.post("sign-in", "client-id", "root", "client-secret", "mistyped").want(401).lacks("mistyped").errorAt("client-secret"))
	v.post("sign-in", "client-id", "root", "client-secret", "secret-of-the-other-realm", "realm", "other").want(200, "realm other", "Connect your first catalog")
	b.Restart()
	v.get("").want(200, "realm other")
	v.post("sign-out").want(200, "Realm: other")
	v.get("principals").want(200, "Client secret").lacks("Sign out")

	v.stopAtRedirects().header.Set("X-Forwarded-Proto", "https")
	for next, want := range map[string]string{
		"/console/browse?catalog=a%2Bb": "/console/browse?catalog=a%2Bb", "https://other.example/console/roles": "/console/roles",
		"//other.example": "/console/", `/console/../\other.example`: "/console/", "javascript:alert(1)": "/console/",
	} {
		got := v.post("sign-in", "client-id", "root", "client-secret", brokertest.Secret, "next", next).want(http.StatusSeeOther)
		assert.Equal(t, want, got.Header.Get("Location"))
		assert.Regexp(t, `^icebroker-session=[\w-]+; Path=/console/; Max-Age=\d+; HttpOnly; Secure; SameSite=Lax$`, got.Header.Get("Set-Cookie"))
	}
}

// startProvider signs in whoever asks as ada, of the group staff. Its code is the request's nonce.
func startProvider(t *testing.T) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	var issuer string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/auth":
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+form("state", r.FormValue("state"), "code", r.FormValue("nonce")), http.StatusFound)
		case "/token":
			token, _ := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
				"iss": issuer, "aud": "console", "sub": "ada", "groups": []string{"staff"}, "nonce": r.FormValue("code"), "exp": time.Now().Add(time.Hour).Unix(),
			}).SignedString(key)
			fmt.Fprintf(w, `{"access_token":"unused","token_type":"bearer","id_token":%q}`, token)
		case "/keys":
			fmt.Fprintf(w, `{"keys":[{"kty":"RSA","alg":"RS256","e":"AQAB","n":%q}]}`, base64.RawURLEncoding.EncodeToString(key.N.Bytes()))
		default:
			fmt.Fprintf(w, `{"issuer":%q,"authorization_endpoint":"%[1]s/auth","token_endpoint":"%[1]s/token","jwks_uri":"%[1]s/keys"}`, issuer)
		}
	}))
	t.Cleanup(server.Close)
	issuer = server.URL
	return issuer
}

func TestSignInWithOIDC(t *testing.T) {
	b := brokertest.Start(t, lake+`    roles:
      readers: {members: [analysts], grants: [{privileges: [TABLE_READ_DATA]}]}
oidc:
  corp: {issuer: "`+startProvider(t)+`", audience: icebroker, client-id: console, client-secret: x, roles: {staff: [analysts]}}
`)
	v := newVisitor(t, b)
	start := v.get("browse?catalog=lake").want(200, "Continue with corp").all(`href="(/console/oidc/start[^"]*)`)[0]
	v.get("oidc/callback?state=&code=stolen").want(401, "not started in this browser")
	v.get("oidc/callback?error=access_denied").want(401, "did not sign you in")
	assert.Equal(t, "/console/browse?catalog=lake", v.get(start).want(200, "corp:ada", "Nothing here yet").Request.URL.RequestURI())
	v.get("principals").want(403)
	signIn(t, b, "root").get("requests?operation=sign_in").want(200, "corp:ada")
}

func TestSignOutEndsEveryCopyOfTheSession(t *testing.T) {
	b := brokertest.Start(t, lake)
	user, elsewhere := signIn(t, b, "root"), signIn(t, b, "root")
	copied := user.copyTo(b.URL)
	copied.get("principals").want(200, "Sign out")
	user.post("sign-out").want(200, "Client secret")

	records := func(after time.Duration) int {
		require.NoError(t, b.Server().Broker.Sweep(t.Context(), time.Now().Add(after)))
		found, err := b.Server().Store().List(t.Context(), store.Range{Scope: "/signed-out"})
		require.NoError(t, err)
		return len(found)
	}
	assert.Equal(t, 1, records(time.Hour))
	for range 2 {
		copied.get("principals").want(200, "Client secret").lacks("Sign out")
		elsewhere.get("principals").want(200, "Sign out")
		b.Restart()
	}
	assert.Zero(t, records(3*time.Hour), "a record lapses after its token")
}
