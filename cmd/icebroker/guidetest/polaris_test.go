//go:build integration

package guidetest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/internal/testenv"
)

// polarisExport has the form that `polaris setup export` writes. Polaris gives every namespace a location, with a slash at its end.
const polarisExport = `
principals:
  root: {type: service, roles: [service_admin]}
  ann: {type: service, roles: [analysts]}
  etl: {type: service, roles: [engineers]}
principal_roles: [analysts, engineers, service_admin]
catalogs:
- name: prod
  type: internal
  storage_type: s3
  default_base_location: s3://warehouse/polaris
  allowed_locations: [s3://warehouse/polaris]
  properties: {s3.access-key-id: KEY, s3.secret-access-key: SECRET}
  region: us-east-1
  endpoint: ENDPOINT
  path_style_access: true
  roles:
    catalog_admin: {assign_to: [service_admin], privileges: {catalog: [CATALOG_MANAGE_ACCESS, CATALOG_MANAGE_METADATA]}}
    readers: {assign_to: [analysts]}
    writers:
      assign_to: [engineers, service_admin]
      privileges:
        catalog: [CATALOG_MANAGE_CONTENT]
        namespace: [{namespace: [sales, eu], privileges: [TABLE_READ_DATA]}]
  namespaces:
  - {name: [sales], properties: {location: "s3://warehouse/polaris/sales/"}}
  - {name: [sales, eu], properties: {location: "s3://warehouse/polaris/sales/eu/"}}
  policies:
  - {name: compact, namespace: [sales], type: system.data-compaction, content: '{"enable":true}'}
`

var unregisterEndpoint = regexp.MustCompile(`,"POST [^"]*/unregister"`)

// polarisWithTables stands in for a Polaris, whose server is not published as a package. It is a broker that Polaris's own
// command line has set up in one pass. Like Polaris, it wants a scope and cannot unregister.
func polarisWithTables(t *testing.T) string {
	minio, broker := testenv.SharedMinIO(t), testenv.StartBroker(t, testenv.ServerSection)
	export := strings.NewReplacer("KEY", minio.AccessKey, "SECRET", minio.SecretKey, "ENDPOINT", minio.Endpoint).Replace(polarisExport)
	dir := testenv.TempDir(t)
	for _, arguments := range []string{
		"setup apply " + testenv.WriteFile(t, dir, "export.yaml", export),
		"privileges table grant --catalog prod --catalog-role readers --namespace sales --table orders TABLE_READ_DATA",
	} {
		testenv.Command{
			Name: "polaris", Env: []string{"HOME=" + dir, "CLIENT_ID=root", "CLIENT_SECRET=" + testenv.RootSecret},
			Args: append([]string{testenv.Installed(t, "polaris", "env", "bin", "polaris"), "--base-url", broker.URL}, strings.Fields(arguments)...),
		}.Run(t)
	}
	callPyIcebergWith(t, map[string]string{"type": "rest", "uri": broker.URI, "warehouse": "prod", "credential": "root:" + testenv.RootSecret}, [][]any{
		{"create", "sales.orders"}, {"append", "sales.orders", []any{1, "tea"}}, {"create", "sales.returns"}, {"create", "sales.eu.orders"},
	})

	target, err := url.Parse(broker.URL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		if !strings.HasSuffix(response.Request.URL.Path, "/v1/config") {
			return nil
		}
		defer response.Body.Close()
		config, err := io.ReadAll(response.Body)
		config = unregisterEndpoint.ReplaceAll(config, nil)
		response.Body = io.NopCloser(bytes.NewReader(config))
		response.Header.Set("Content-Length", strconv.Itoa(len(config)))
		return err
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch {
		case strings.HasSuffix(r.URL.Path, "/oauth/tokens") && !bytes.Contains(body, []byte("scope=PRINCIPAL_ROLE")):
			http.Error(w, `{"error":"invalid_scope"}`, http.StatusBadRequest)
		case strings.HasSuffix(r.URL.Path, "/unregister"):
			t.Errorf("Polaris has no route %s", r.URL.Path)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	return front.URL
}
