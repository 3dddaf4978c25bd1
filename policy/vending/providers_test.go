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

	"icebroker/internal/settings"
)

func r2Vendor(t *testing.T) *Vendor {
	return newVendor(t, settings.Storage{
		Warehouse: "s3://b/wh", AccessKeyID: "parent", SecretAccessKey: "parent-secret",
		Vending: &settings.Vending{Provider: settings.ProviderR2, AccountID: "acct", Jurisdiction: "eu"},
	})
}

// r2Claims verifies a credential by the steps that Cloudflare documents for making one.
func r2Claims(t *testing.T, config map[string]string) jwt.MapClaims {
	token, err := base64.StdEncoding.DecodeString(config["s3.session-token"])
	require.NoError(t, err)
	signed, found := strings.CutPrefix(string(token), "jwt/")
	require.True(t, found)
	assert.Equal(t, "parent", config["s3.access-key-id"])
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256([]byte(signed))), config["s3.secret-access-key"])
	claims := jwt.MapClaims{}
	_, err = jwt.ParseWithClaims(signed, claims, func(*jwt.Token) (any, error) { return []byte("parent-secret"), nil },
		jwt.WithValidMethods([]string{"HS256"}), jwt.WithSubject("acct"), jwt.WithIssuer("parent"),
		jwt.WithAudience("acct.eu.r2.cloudflarestorage.com"), jwt.WithExpirationRequired(), jwt.WithIssuedAt())
	require.NoError(t, err)
	return claims
}

func TestR2CredentialsAreSignedLocally(t *testing.T) {
	grant := mustVend(t, r2Vendor(t), reader, "s3://b/wh/orders")
	assert.Subset(t, grant.Config, map[string]string{"s3.endpoint": "https://acct.eu.r2.cloudflarestorage.com", "s3.region": "auto"})
	assert.Subset(t, r2Claims(t, grant.Config), jwt.MapClaims{
		"bucket": "b", "scope": "object-read-only", "exp": float64(grant.Expires.Unix()),
		"paths": map[string]any{"prefixPaths": []any{"wh/orders/"}, "objectPaths": []any{}},
	})
	assert.WithinDuration(t, time.Now().Add(time.Hour), grant.Expires, 5*time.Minute)
	assert.NotContains(t, string(grant.JSON), "parent-secret")

	_, err := r2Vendor(t).vend(t.Context(), reader, forTable(numbered("s3://b/wh/"+strings.Repeat("x", 200), 40)...))
	require.ErrorContains(t, err, "remote signing")
}

func TestR2GivesAWritersReadOnlyPlacesTheirOwnCredentials(t *testing.T) {
	for who, want := range map[caller][]string{
		reader: {"s3://b/wh/o object-read-only [wh/orders/ wh/old/]"},
		writer: {"s3://b/wh/orders/ object-read-write [wh/orders/]", "s3://b/wh/old/ object-read-only [wh/old/]"},
	} {
		grant, err := r2Vendor(t).vend(t.Context(), who, withReadOnly(orders, orders+"/data", "s3://b/wh/old"))
		require.NoError(t, err)
		var got []string
		for _, credential := range grant.Credentials {
			claims := r2Claims(t, credential.Config)
			got = append(got, fmt.Sprintf("%s %s %v", credential.Prefix, claims["scope"], claims["paths"].(map[string]any)["prefixPaths"]))
		}
		assert.Equal(t, want, got)
	}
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
		"oss.endpoint": "https://oss-cn-hangzhou.aliyuncs.com", "s3.force-virtual-addressing": "true", "s3.chunked-encoding-enabled": "false",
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
func sasAllows(token string, a access) bool { return sasAllowsIn("account", token, a) }

func sasAllowsIn(account, token string, a access) bool {
	sas, _ := url.ParseQuery(token)
	depth, _ := strconv.Atoi(sas.Get("sdd"))
	segments := strings.Split(a.key, "/")
	if sas.Get("sr") != "d" || len(segments) <= depth {
		return false
	}
	sas.Set("resource", "/blob/"+account+"/"+a.bucket+"/"+strings.Join(segments[:depth], "/"))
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

func azureVendor(t *testing.T, warehouse string) *Vendor {
	azure := startAzure(t)
	return newVendor(t, settings.Storage{
		Warehouse: warehouse, InternalEndpoint: azure.URL, AuthorityHost: azure.URL, TenantID: "tenant", ClientID: "app", ClientSecret: "app-secret",
		TLS:     &settings.TLS{CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: azure.Certificate().Raw}))},
		Vending: &settings.Vending{Provider: settings.ProviderAzure},
	})
}

func TestAzureUserDelegation(t *testing.T) {
	const warehouse = "abfss://c@account.dfs.core.windows.net/wh"
	grant := mustVend(t, azureVendor(t, warehouse), reader, warehouse+"/orders", warehouse+"/orders/data", warehouse+"/elsewhere")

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

func TestOneLakeSignaturesLastAnHourFromTheirStart(t *testing.T) {
	for _, host := range []string{"onelake.dfs.fabric.microsoft.com", "westus-onelake.dfs.fabric.microsoft.com"} {
		warehouse := "abfss://workspace@" + host + "/lake.Lakehouse/Files"
		grant := mustVend(t, azureVendor(t, warehouse), writer, warehouse+"/orders")
		token := grant.Config["adls.sas-token."+host]
		assert.True(t, sasAllowsIn("onelake", token, access{"put", "workspace", "lake.Lakehouse/Files/orders/f"}), host)
		sas, err := url.ParseQuery(token)
		require.NoError(t, err)
		for _, field := range []string{"st", "skt"} {
			start, err := time.Parse(time.RFC3339, sas.Get(field))
			require.NoError(t, err)
			assert.Equal(t, time.Hour, grant.Expires.Sub(start))
		}
		assert.Equal(t, []string{grant.Expires.Format(time.RFC3339), sas.Get("se")}, []string{sas.Get("se"), sas.Get("ske")})
	}
}

func TestAzureClientsAreToldASovereignCloudsHosts(t *testing.T) {
	const warehouse = "abfss://c@account.dfs.core.usgovcloudapi.net/wh"
	assert.Subset(t, mustVend(t, azureVendor(t, warehouse), reader, warehouse+"/t").Config, map[string]string{
		"adls.account-host": "account.blob.core.usgovcloudapi.net", "adls.endpoint": "blob.core.usgovcloudapi.net",
		"adls.blob-storage-authority": ".blob.core.usgovcloudapi.net", "adls.dfs-storage-authority": ".dfs.core.usgovcloudapi.net",
	})
}

func TestWASBLocationsGetTheSameAccountsSignature(t *testing.T) {
	const table = "wasbs://c@account.blob.core.windows.net/wh/t"
	grant := mustVend(t, azureVendor(t, "abfss://c@account.dfs.core.windows.net/wh"), reader, table)
	assert.Equal(t, table, grant.Credentials[0].Prefix)
	assert.True(t, sasAllows(grant.Config["adls.sas-token.account.blob.core.windows.net"], access{"get", "c", "wh/t/f"}))
	assert.NotContains(t, grant.Config, "adls.endpoint")
}
