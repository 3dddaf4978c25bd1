package rest_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/settings"
)

// issuer hands out numbered tokens, and accepts those from a number on.
type issuer struct {
	life            int
	issued, revoked atomic.Int32
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var token int32
	if _, err := fmt.Sscanf(r.Header.Get("Authorization"), "Bearer token-%d", &token); err == nil && token > i.revoked.Load() {
		if strings.HasSuffix(r.URL.Path, "/orders") && r.Method == http.MethodGet {
			fmt.Fprint(w, loadJSON)
		} else {
			fmt.Fprint(w, `{}`)
		}
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Path != "/v1/oauth/tokens" || r.FormValue("client_secret") != "s&cret" {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, r.FormValue("client_secret"))
		return
	}
	fmt.Fprintf(w, `{"access_token":"token-%d","token_type":"bearer","expires_in":%d}`, i.issued.Add(1), i.life)
}

func oauth(secret settings.Secret) *settings.Auth {
	return &settings.Auth{Type: settings.AuthOAuth2, RESTAuth: settings.RESTAuth{ClientID: "broker", ClientSecret: secret}}
}

func TestOAuth2(t *testing.T) {
	tokens := &issuer{life: 3600}
	u := startUpstream(t, "", tokens.ServeHTTP)
	headers := map[string]settings.Secret{"Polaris-Realm": "prod\n"}
	backend := open(t, settings.Connection{URI: u.URL, Auth: oauth("s&cret"), RESTOptions: settings.RESTOptions{Headers: headers}})
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() { assert.NoError(t, backend.Exists(t.Context(), table, orders)) })
	}
	clients.Wait()
	require.EqualValues(t, 1, tokens.issued.Load())
	require.Equal(t, "client_id=broker&client_secret=s%26cret&grant_type=client_credentials&scope=catalog", u.received[0].body)
	require.Equal(t, "prod", u.received[0].header.Get("Polaris-Realm"))
	require.Equal(t, "prod", u.last().header.Get("Polaris-Realm"))

	tokens.revoked.Store(1)
	require.NoError(t, backend.Exists(t.Context(), table, orders), "a read goes again with a new token")
	tokens.revoked.Store(2)
	_, err := backend.CreateNamespace(t.Context(), orders.Namespace, nil)
	require.NoError(t, err, "and so does a change")
	require.JSONEq(t, `{"namespace":["db"],"properties":{}}`, u.last().body)

	tokens.revoked.Store(100)
	before := len(u.lines())
	require.ErrorIs(t, backend.Drop(t.Context(), table, orders, false), fault.Unavailable)
	require.Len(t, u.lines(), before+3, "but only once")
}

func TestOAuth2AudienceReplacesTheDefaultScope(t *testing.T) {
	u, auth := startUpstream(t, "", (&issuer{life: 3600}).ServeHTTP), oauth("s&cret")
	auth.Audience = "urn:lake"
	require.NoError(t, open(t, settings.Connection{URI: u.URL, Auth: auth}).Exists(t.Context(), table, orders))
	require.Equal(t, "audience=urn%3Alake&client_id=broker&client_secret=s%26cret&grant_type=client_credentials", u.received[0].body)
}

func TestAFailedSignInIsAConnectionFault(t *testing.T) {
	tokens := startUpstream(t, "", (&issuer{}).ServeHTTP)
	auth := oauth("mistyped")
	auth.TokenURI = tokens.URL + "/v1/oauth/tokens"
	options := settings.RESTOptions{Headers: map[string]settings.Secret{"X-Api-Key": "for the catalog"}}
	err := open(t, settings.Connection{URI: startUpstream(t, "", hangUp).URL, Auth: auth, RESTOptions: options}).Drop(t.Context(), table, orders, false)
	require.ErrorIs(t, err, fault.Unavailable)
	require.ErrorContains(t, err, "invalid_client")
	require.NotContains(t, err.Error(), "mistyped")
	require.Empty(t, tokens.last().header.Get("X-Api-Key"))
}

func TestEchoedSecretsAreMasked(t *testing.T) {
	u := startUpstream(t, `{}`, func(w http.ResponseWriter, r *http.Request) { refuse(400, "Bad", fmt.Sprint(r.Header))(w, r) })
	options := settings.RESTOptions{Headers: map[string]settings.Secret{"X-Api-Key": "hidden-key"}}
	err := open(t, settings.Connection{URI: u.URL, Auth: bearer("hidden-token"), RESTOptions: options}).Exists(t.Context(), table, orders)
	require.ErrorContains(t, err, "X-Api-Key")
	require.NotContains(t, err.Error(), "hidden")
}

func TestGoogleServiceAccount(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	google := startUpstream(t, "", func(w http.ResponseWriter, r *http.Request) {
		claims := jwt.MapClaims{}
		_, err := jwt.ParseWithClaims(r.FormValue("assertion"), claims, func(*jwt.Token) (any, error) { return &key.PublicKey, nil }, jwt.WithLeeway(time.Minute))
		assert.NoError(t, err)
		assert.Equal(t, "https://www.googleapis.com/auth/cloud-platform", claims["scope"])
		fmt.Fprint(w, `{"access_token":"from-google","expires_in":3600}`)
	})
	account, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "broker@example.com", "token_uri": google.URL,
		"private_key": pemOf("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)),
	})
	require.NoError(t, err)
	u := startUpstream(t, `{}`, answer(200, loadJSON))
	auth := &settings.Auth{Type: settings.AuthGoogle, RESTAuth: settings.RESTAuth{ServiceAccountKey: settings.Secret(account)}}
	require.NoError(t, open(t, settings.Connection{URI: u.URL, Auth: auth}).Exists(t.Context(), table, orders))
	require.Equal(t, "Bearer from-google", u.last().header.Get("Authorization"))
}

func pemOf(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func TestPrivateAuthorityAndClientCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(answer(200, `{}`))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS, server.EnableHTTP2 = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, true
	server.StartTLS()
	defer server.Close()
	certificate := pemOf("CERTIFICATE", server.Certificate().Raw)
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	drop := func(config *settings.TLS) error {
		return open(t, settings.Connection{URI: server.URL, TLS: config}).Drop(t.Context(), table, orders, false)
	}
	require.ErrorContains(t, drop(nil), "not trusted")
	require.ErrorIs(t, drop(&settings.TLS{CA: certificate}), fault.Unavailable)
	require.NoError(t, drop(&settings.TLS{CA: certificate, Certificate: certificate, Key: settings.Secret(pemOf("PRIVATE KEY", key))}))
}

func TestProxy(t *testing.T) {
	u, proxy := startUpstream(t, "", hangUp), startUpstream(t, `{}`, answer(200, loadJSON))
	options := settings.RESTOptions{Proxy: &settings.Proxy{URI: proxy.URL, User: "u", Password: "p"}}
	require.NoError(t, open(t, settings.Connection{URI: u.URL, RESTOptions: options}).Exists(t.Context(), table, orders))
	require.Empty(t, u.lines())
	target, err := url.JoinPath(u.URL, "v1/namespaces/db/tables/orders")
	require.NoError(t, err)
	require.Equal(t, "GET "+target+"?snapshots=refs", proxy.last().line)
	require.Equal(t, "Basic dTpw", proxy.last().header.Get("Proxy-Authorization"))
}
