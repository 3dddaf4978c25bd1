package vending

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/settings"
)

func TestR2(t *testing.T) {
	config := settings.Storage{Warehouse: "s3://b/wh", AccessKeyID: "parent", SecretAccessKey: "parent-secret"}
	config.Vending = &settings.Vending{Provider: settings.ProviderR2, AccountID: "acct", APIToken: "api-token", Jurisdiction: "eu"}
	config.Vending.Endpoint = serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "POST /accounts/acct/r2/temp-access-credentials", r.Method+" "+r.URL.Path)
		assert.Equal(t, "Bearer api-token", r.Header.Get("Authorization"))
		assert.Equal(t, "eu", r.Header.Get("Cf-R2-Jurisdiction"))
		body, _ := io.ReadAll(r.Body)
		if strings.Contains(string(body), "read-write") {
			writeJSON(w, map[string]any{"success": false, "result": nil})
			return
		}
		assert.JSONEq(t, `{"bucket":"b","parentAccessKeyId":"parent","permission":"object-read-only","ttlSeconds":3600,"prefixes":["wh/orders/"]}`, string(body))
		writeJSON(w, map[string]any{"success": true, "result": map[string]string{"accessKeyId": "id", "secretAccessKey": "secret", "sessionToken": "token"}})
	})
	vendor := newVendor(t, config)
	grant := mustVend(t, vendor, reader, "s3://b/wh/orders")
	assert.Subset(t, grant.Config, map[string]string{
		"s3.access-key-id": "id", "s3.secret-access-key": "secret", "s3.session-token": "token",
		"s3.endpoint": "https://acct.eu.r2.cloudflarestorage.com", "s3.region": "auto",
	})
	assert.WithinDuration(t, time.Now().Add(time.Hour), grant.Expires, 5*time.Minute)
	_, err := vendor.vend(t.Context(), writer, forTable("s3://b/wh/orders"))
	require.ErrorIs(t, err, fault.Unavailable)
}

// rpcSignature follows Alibaba's description of signature version 1.0.
func rpcSignature(parameters url.Values, secret string) string {
	encode := func(text string) (encoded string) {
		for _, b := range []byte(text) {
			if strings.IndexByte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.~", b) >= 0 {
				encoded += string(b)
			} else {
				encoded += fmt.Sprintf("%%%02X", b)
			}
		}
		return encoded
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		if name != "Signature" {
			pairs = append(pairs, encode(name)+"="+encode(parameters.Get(name)))
		}
	}
	mac := hmac.New(sha1.New, []byte(secret+"&"))
	mac.Write([]byte("POST&" + encode("/") + "&" + encode(strings.Join(pairs, "&"))))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func TestOSS(t *testing.T) {
	config := settings.Storage{Warehouse: "oss://b/wh", Region: "cn-hangzhou", AccessKeyID: "ram-id", SecretAccessKey: "ram-secret"}
	config.Vending = &settings.Vending{Provider: settings.ProviderOSS, RoleARN: "acs:ram::1:role/lake", ExternalID: "agreed"}
	config.Vending.Endpoint = serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.NoError(t, r.ParseForm())
		assert.Equal(t, rpcSignature(r.Form, "ram-secret"), r.Form.Get("Signature"))
		for name, pattern := range map[string]string{
			"Action": "AssumeRole", "Version": "2015-04-01", "AccessKeyId": "ram-id", "RoleArn": "acs:ram::1:role/lake", "ExternalId": "agreed",
			"Timestamp": `[\d-]{10}T[\d:]{8}Z`, "RoleSessionName": `[\w.@-]{2,64}`, "DurationSeconds": "3600", "SignatureNonce": ".+",
			"Policy": `\{"Version":"1".*` + regexp.QuoteMeta(`"acs:oss:*:*:b/wh/a b+~/*"`) + ".*",
		} {
			assert.Regexp(t, "^"+pattern+"$", r.Form.Get(name))
		}
		writeJSON(w, map[string]any{"Credentials": map[string]string{
			"AccessKeyId": "id", "AccessKeySecret": "secret", "SecurityToken": "token", "Expiration": "2100-01-01T00:00:00Z",
		}})
	})
	assert.Subset(t, mustVend(t, newVendor(t, config), caller{"a+b,c", true}, "oss://b/wh/a b+~").Config, map[string]string{
		"client.access-key-id": "id", "client.access-key-secret": "secret", "client.security-token": "token", "s3.session-token": "token",
		"oss.endpoint": "https://oss-cn-hangzhou.aliyuncs.com", "s3.force-virtual-addressing": "true",
	})
}

func TestGCS(t *testing.T) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	google := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			claims := jwt.MapClaims{}
			_, err := jwt.ParseWithClaims(r.FormValue("assertion"), claims, func(*jwt.Token) (any, error) { return &private.PublicKey, nil })
			assert.NoError(t, err)
			assert.Equal(t, "https://www.googleapis.com/auth/cloud-platform", claims["scope"])
			writeJSON(w, map[string]any{"access_token": "source", "expires_in": 3600})
			return
		}
		assert.Equal(t, "urn:ietf:params:oauth:grant-type:token-exchange", r.FormValue("grant_type"))
		assert.Equal(t, "urn:ietf:params:oauth:token-type:access_token", r.FormValue("subject_token_type"))
		assert.Equal(t, r.FormValue("subject_token_type"), r.FormValue("requested_token_type"))
		assert.Equal(t, "source", r.FormValue("subject_token"))
		allows := readBoundary(t, r.FormValue("options"))
		assert.True(t, allows(access{"get", "b", "wh/orders/x"}))
		assert.False(t, allows(access{"get", "b", "wh/orders2/x"}))
		assert.Equal(t, allows(access{"put", "b", "wh/orders/x"}), allows(access{"make folder", "b", "wh/orders/data/"}))
		assert.False(t, allows(access{"make folder", "b", "wh/orders2/"}))
		if allows(access{"put", "b", "wh/orders/x"}) {
			writeJSON(w, map[string]any{"access_token": "writes", "expires_in": 1200})
		} else {
			writeJSON(w, map[string]any{"access_token": "reads"})
		}
	})
	key, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "server@p.example", "token_uri": google + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(private)})),
	})
	require.NoError(t, err)
	vendor := newVendor(t, settings.Storage{
		Warehouse: "gs://b/wh", ServiceAccountKey: settings.Secret(key), Vending: &settings.Vending{Provider: settings.ProviderGCS, Endpoint: google + "/v1/token"},
	})
	for who, want := range map[caller]struct {
		token string
		lasts time.Duration
	}{reader: {"reads", time.Hour}, writer: {"writes", 20 * time.Minute}} {
		grant := mustVend(t, vendor, who, "gs://b/wh/orders")
		assert.Equal(t, map[string]string{
			"gcs.oauth2.token": want.token, "gcs.oauth2.token-expires-at": millis(grant.Expires), "gcs.oauth2.refresh-credentials-endpoint": credentialsPath,
		}, grant.Config)
		assert.WithinDuration(t, time.Now().Add(want.lasts), grant.Expires, 5*time.Minute)
	}
}

// azureKey is both the account's key and the delegation key.
const azureKey = "a2V5"

// sasAllows recomputes a directory signature for the account named account.
func sasAllows(token string, a access) bool {
	sas, _ := url.ParseQuery(token)
	depth, _ := strconv.Atoi(sas.Get("sdd"))
	segments := strings.Split(a.key, "/")
	if sas.Get("sr") != "d" || len(segments) <= depth {
		return false
	}
	sas.Set("resource", "/blob/account/"+a.bucket+"/"+strings.Join(segments[:depth], "/"))
	fields := "sp st se resource si sip spr sv sr snapshot ses rscc rscd rsce rscl rsct"
	if sas.Has("skoid") {
		fields = "sp st se resource skoid sktid skt ske sks skv saoid suoid scid skdutid sduoid sip spr sv sr snapshot ses srh srq rscc rscd rsce rscl rsct"
	}
	var lines []string
	for field := range strings.FieldsSeq(fields) {
		lines = append(lines, sas.Get(field))
	}
	mac := hmac.New(sha256.New, []byte("key"))
	mac.Write([]byte(strings.Join(lines, "\n")))
	return sas.Get("sig") == base64.StdEncoding.EncodeToString(mac.Sum(nil)) &&
		strings.ContainsAny(sas.Get("sp"), map[string]string{"get": "r", "list": "l", "put": "acwdm"}[a.verb])
}

// startAzure plays Entra and a storage account's Get User Delegation Key.
func startAzure(t *testing.T) *httptest.Server {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch tenant := "https://" + r.Host + "/tenant"; r.URL.Path {
		case "/tenant/v2.0/.well-known/openid-configuration":
			writeJSON(w, map[string]any{"token_endpoint": tenant + "/token", "authorization_endpoint": tenant + "/authorize", "issuer": tenant + "/v2.0"})
		case "/tenant/token":
			assert.Equal(t, "app-secret", r.FormValue("client_secret"))
			assert.Contains(t, r.FormValue("scope"), "https://storage.azure.com/.default")
			writeJSON(w, map[string]any{"access_token": "entra", "expires_in": 3600})
		default:
			assert.Equal(t, "/?comp=userdelegationkey&restype=service", r.URL.RequestURI())
			assert.Equal(t, "Bearer entra", r.Header.Get("Authorization"))
			var asked struct{ Start, Expiry string }
			assert.NoError(t, xml.NewDecoder(r.Body).Decode(&asked))
			fmt.Fprintf(w, `<UserDelegationKey><SignedOid>o</SignedOid><SignedTid>t</SignedTid><SignedStart>%s</SignedStart><SignedExpiry>%s</SignedExpiry>`+
				`<SignedService>b</SignedService><SignedVersion>%s</SignedVersion><Value>%s</Value></UserDelegationKey>`,
				asked.Start, asked.Expiry, r.Header.Get("X-Ms-Version"), azureKey)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestAzureUserDelegation(t *testing.T) {
	const warehouse = "abfss://c@account.dfs.core.windows.net/wh"
	azure := startAzure(t)
	grant := mustVend(t, newVendor(t, settings.Storage{
		Warehouse: warehouse, InternalEndpoint: azure.URL, AuthorityHost: azure.URL, TenantID: "tenant", ClientID: "app", ClientSecret: "app-secret",
		TLS:     &settings.TLS{CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: azure.Certificate().Raw}))},
		Vending: &settings.Vending{Provider: settings.ProviderAzure},
	}), reader, warehouse+"/orders", warehouse+"/orders/data", warehouse+"/elsewhere")

	token := grant.Config["adls.sas-token"]
	assert.Subset(t, grant.Config, map[string]string{
		"adls.sas-token.account": token, "adls.sas-token.account.dfs.core.windows.net": token, "adls.account-name": "account",
		"adls.sas-token-expires-at-ms.account.dfs.core.windows.net": millis(grant.Expires), "adls.refresh-credentials-endpoint": credentialsPath,
	})
	assert.True(t, sasAllows(token, access{"get", "c", "wh/orders/data/f"}))
	assert.False(t, sasAllows(token, access{"put", "c", "wh/orders/data/f"}))
	assert.False(t, sasAllows(token, access{"get", "c", "wh/orders2/f"}))
	sas, err := url.ParseQuery(token)
	require.NoError(t, err)
	assert.Equal(t, sas.Get("ske"), sas.Get("se"), "a signature is no use past its key")
	require.Len(t, grant.Credentials, 2)
	assert.True(t, sasAllows(grant.Credentials[1].Config["adls.sas-token"], access{"get", "c", "wh/elsewhere/f"}))
}
