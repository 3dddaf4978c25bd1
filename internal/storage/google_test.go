package storage

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/settings"
)

func TestGoogleImpersonation(t *testing.T) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	key, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "server@p.example", "token_uri": "https://login.invalid/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(private)})),
	})
	require.NoError(t, err)
	offline := &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		if r.URL.Host == "login.invalid" {
			reply(200, `{"access_token":"own","expires_in":3600}`)(w, r)
			return w.Result(), nil
		}
		body, _ := io.ReadAll(r.Body)
		assert.JSONEq(t, `{"scope":["https://www.googleapis.com/auth/cloud-platform"]}`, string(body))
		assert.Equal(t, "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/lake@p.example:generateAccessToken", r.URL.String())
		assert.Equal(t, "Bearer own", r.Header.Get("Authorization"))
		reply(200, `{"accessToken":"impersonated","expireTime":"2999-01-01T00:00:00Z"}`)(w, r)
		return w.Result(), nil
	})}
	token, err := GoogleTokens(&settings.Storage{ServiceAccountKey: settings.Secret(key), ServiceAccount: "lake@p.example"}, offline).Token()
	require.NoError(t, err)
	assert.Equal(t, "impersonated", token.AccessToken)
	assert.Equal(t, 2999, token.Expiry.Year())
}
