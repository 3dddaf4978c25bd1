package rest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// vendEverything names its credentials after the identity that asked, and volunteers them unasked.
func vendEverything(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/new") && r.Header.Get("Authorization") == "Bearer writer" {
		refuse(404, "NoSuchTableException", "")(w, r)
		return
	}
	config := fmt.Sprintf(`{"s3.secret-access-key":%q,"adls.sas-token.acct":"sas","s3.region":"eu","token":"t","uri":"u","prefix":"p",
		"io-impl":"c","s3.signer.uri":"u","s3.remote-signing-enabled":"true","client.refresh-credentials-endpoint":"u","header.X":"h"}`,
		strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	w.Header().Set("ETag", `"1"`)
	fmt.Fprintf(w, `{"metadata":%s,"config":%s,"storage-credentials":[{"prefix":"s3://b/t","config":%[2]s}]}`, tableJSON, config)
}

func bearer(token settings.Secret) *settings.Auth {
	return &settings.Auth{Type: settings.AuthBearer, RESTAuth: settings.RESTAuth{Token: token}}
}

func TestRelay(t *testing.T) {
	endpoints := strings.Join([]string{backends.EndpointLoadTable.String(), backends.EndpointCreateTable.String(), backends.EndpointCredentials.String()}, `","`)
	u := startUpstream(t, `{"defaults":{"s3.endpoint":"http://s3","s3.access-key-id":"k"},"endpoints":["`+endpoints+`"]}`, vendEverything)
	connection := settings.Connection{URI: u.URL, Auth: bearer("writer"), RESTOptions: settings.RESTOptions{ReaderAuth: bearer("reader")}}
	backend := open(t, connection)
	load := func(options backends.LoadOptions) *backends.Object {
		object, err := backend.Load(t.Context(), table, orders, options)
		require.NoError(t, err)
		return object
	}

	plain := load(backends.LoadOptions{})
	require.Equal(t, map[string]string{"s3.endpoint": "http://s3", "s3.region": "eu"}, plain.Config)
	require.Empty(t, plain.Credentials)
	require.Empty(t, u.last().header.Get("X-Iceberg-Access-Delegation"))

	for level, identity := range map[backends.Access]string{backends.ReadAccess: "reader", backends.WriteAccess: "writer"} {
		want := map[string]string{"s3.secret-access-key": identity, "adls.sas-token.acct": "sas", "s3.region": "eu"}
		relayed := load(backends.LoadOptions{Relay: level})
		require.Equal(t, []backends.StorageCredential{{Prefix: "s3://b/t", Config: want}}, relayed.Credentials)
		require.Equal(t, "vended-credentials", u.last().header.Get("X-Iceberg-Access-Delegation"))
		require.Empty(t, u.last().header.Get("If-None-Match"))
		require.Equal(t, relayed.Credentials, load(backends.LoadOptions{Relay: level, CredentialsOnly: true}).Credentials)
		require.Equal(t, "GET /v1/namespaces/db/tables/orders/credentials", u.last().line)

		created, err := backend.Create(t.Context(), table, model.Ident{Namespace: orders.Namespace, Name: "new"}, backends.CreateRequest{Body: []byte(`{}`), Relay: level})
		require.NoError(t, err)
		want["s3.endpoint"] = "http://s3"
		require.Equal(t, want, relayed.Config)
		require.Equal(t, want, created.Config)
	}
	require.Empty(t, load(backends.LoadOptions{}).Credentials)

	connection.ReaderAuth = nil
	_, err := open(t, connection).Load(t.Context(), table, orders, backends.LoadOptions{Relay: backends.ReadAccess})
	require.ErrorIs(t, err, fault.BadRequest)
	require.ErrorContains(t, err, "reader-auth")
}
