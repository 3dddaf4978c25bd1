package rest_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	bt "icebroker/broker/brokertest"
)

var (
	polaris    = vendor{name: "Polaris", base: "/api/catalog", warehouse: "prod", prefix: "prod", scope: "PRINCIPAL_ROLE:ALL"}
	lakekeeper = vendor{name: "Lakekeeper", base: "/catalog", warehouse: "prod", prefix: "0197", scope: "lakekeeper", ignoresCase: true}
	databricks = vendor{
		name: "Databricks", base: "/api/2.1/unity-catalog/iceberg-rest", warehouse: "workspace", prefix: "catalogs/workspace", namespaceLocation: "not_used",
		config: `{"defaults":{"s3.delete-enabled":"false"},"overrides":{"prefix":"catalogs/workspace"},"endpoints":["GET /v1/{prefix}/namespaces",
			"GET /v1/{prefix}/namespaces/{namespace}","GET /v1/{prefix}/namespaces/{namespace}/tables","POST /v1/{prefix}/namespaces/{namespace}/tables",
			"GET /v1/{prefix}/namespaces/{namespace}/tables/{table}","GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/credentials"]}`,
	}
)

const (
	transaction = `{"table-changes":[{"identifier":{"namespace":["db"],"name":"orders"},"requirements":[],"updates":[]},
		{"identifier":{"namespace":["db"],"name":"new"},"requirements":[],"updates":[]}]}`
	viewerAuth = "      reader-auth: {type: bearer, token: viewer}\n"
)

// mintingStorage gives the broker a provider of its own for the bucket b, which is empty.
func mintingStorage(t *testing.T) string {
	return fmt.Sprintf("    storage: {warehouse: \"s3://b\", endpoint: %q, region: eu-west-1, path-style-access: true,\n"+
		"      access-key-id: k, secret-access-key: s, vending: {provider: sign}}\n", startUpstream(t, "", answer(200, "<ListBucketResult/>")).URL)
}

// keysFor vends a key that is named after the identity that asked.
func keysFor(r *http.Request) string {
	return fmt.Sprintf(`{"s3.access-key-id":"id","s3.secret-access-key":"key-of-%s","s3.session-token-expires-at-ms":"4102444800000"}`,
		strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

func vendsInConfig(r *http.Request) string {
	if !delegates(r) {
		return ""
	}
	return `"config":` + keysFor(r)
}

func TestPolarisRefusalsAndRestarts(t *testing.T) {
	v := polaris
	v.config = `{"overrides":{"prefix":"prod","view-endpoints-supported":"true"}}`
	v.quirk = func(route string, r *http.Request, body string) http.HandlerFunc {
		switch {
		case r.FormValue("purgeRequested") == "true":
			return refuse(403, "ForbiddenException", "Unable to purge entity: orders")
		case strings.HasPrefix(route, "DELETE namespaces/db/views/"):
			return refuse(403, "ForbiddenException", "Unable to purge entity: report")
		case route == "GET namespaces/db/views/report":
			return answer(200, `{"metadata-location":"s3://b/db/report/1.json","metadata":{"format-version":1,
				"view-uuid":"9c12d441-03fe-4693-9a96-a0705ddf69c1","location":"s3://b/db/report"}}`)
		case strings.Contains(body, "s3://elsewhere"):
			return refuse(403, "ForbiddenException", "Invalid locations '[s3://elsewhere/t]' for identifier 'db.t'")
		case strings.Contains(body, "forbidden"):
			return refuse(403, "ForbiddenException", "Principal 'broker' with activated PrincipalRoles '[hidden]' is not authorized for op UPDATE_TABLE")
		}
		return nil
	}
	s := v.start(t, "")
	s.Root.Delete(ordersAt+"?purgeRequested=true").Want(403, "Unable to purge entity")
	s.Root.Delete("c/namespaces/db/views/report").Want(403, "Unable to purge entity")
	s.Root.Post(tables, bt.Table("t", `"location":"s3://elsewhere/t"`)).Want(403, "Invalid locations")
	denied := s.Root.Post(ordersAt, strings.Replace(setProperty, `"v"`, `"forbidden"`, 1)).Want(403, "broker's own identity")
	require.NotContains(t, denied.Body, "hidden")

	s.change(func() { s.token = "signed-after-a-restart" })
	s.Root.Post(ordersAt, setProperty).Want(200)
}

func TestPolarisRotatesASecret(t *testing.T) {
	v, accepted := polaris, []string{"KEY-secret"}
	v.acceptsSecret = func(secret string) bool { return slices.Contains(accepted, secret) }
	s := v.start(t, "")
	rotate := func(secret string) { // a restart makes the broker sign in again
		s.change(func() { accepted, s.token = []string{accepted[len(accepted)-1], secret}, "token-after-"+secret })
	}
	rotate("second")
	s.Root.Post(ordersAt, setProperty).Want(200)

	rotate("third")
	sent := s.sent("POST", "/orders")
	require.NotContains(t, s.Root.Get(ordersAt).Want(503, "connection's auth").Body, "KEY-secret")
	s.Root.Delete(ordersAt).Want(503)
	s.Apply(strings.Replace(s.brokerConfig, "KEY-secret", "third", 1))
	s.Root.Post(ordersAt, setProperty).Want(200)
	require.Equal(t, sent+1, s.sent("POST", "/orders"))
}

func TestLakekeeperKeepsFiles(t *testing.T) {
	s := lakekeeper.start(t, "")
	s.Root.Delete(ordersAt).Want(204)
	require.Equal(t, 1, s.sent("DELETE", "purgeRequested=false"))
}

func TestAnUpstreamThatOnlySigns(t *testing.T) {
	const signerPath = "/catalog/v1/signer/0197/v1/aws/s3/sign"
	v, signerHost := lakekeeper, ""
	v.extras = func(r *http.Request) string {
		config := fmt.Sprintf(`{"s3.region":"eu","s3.remote-signing-enabled":"true",
			"s3.signer.uri":"http://%s%s/catalog/","s3.signer.endpoint":"v1/signer/0197/v1/aws/s3/sign"}`, signerHost, r.Host)
		return fmt.Sprintf(`"config":%s,"storage-credentials":[{"prefix":"s3://b/db/orders","config":%[1]s}]`, config)
	}
	v.quirk = func(route string, _ *http.Request, body string) http.HandlerFunc {
		if route != "POST "+signerPath {
			return nil
		}
		return answer(200, fmt.Sprintf(`{"uri":%s,"headers":{"Authorization":["signature"]}}`, gjson.Get(body, "uri").Raw))
	}
	s := v.start(t, "")
	reader := s.As("reader")
	loaded := vending(reader).Get(ordersAt).Want(200, `"s3.region":"eu"`)
	require.Empty(t, loaded.Get("storage-credentials").Array())
	require.NotContains(t, loaded.Body, s.upstream.URL)
	route := "/api/catalog/" + loaded.Get(`config.s3\.signer\.endpoint`).Str
	request := func(method, uri string) map[string]any {
		return map[string]any{"method": method, "region": "eu", "headers": map[string]any{}, "uri": uri}
	}
	const file = "https://s3.eu.amazonaws.com/b/db/orders/data/0.parquet"
	reader.Post(route, request("GET", file)).Want(200, "signature")
	s.Root.Post(route, request("PUT", file)).Want(200, "signature")

	reader.Post(route, request("PUT", file)).Want(403, "TABLE_WRITE_DATA")
	s.Root.Post(route, request("GET", strings.Replace(file, "orders", "orders2", 1))).Want(403, "outside")
	s.Root.Post(route, request("GET", strings.Replace(file, "amazonaws", "example", 1))).Want(403, "not an address")
	s.Root.Post(route, request("POST", "https://s3.eu.amazonaws.com/b?delete")).Want(400, "body")
	require.Equal(t, 2, s.sent("POST", signerPath), "what is refused never reaches the signer")
	batch := request("POST", "https://s3.eu.amazonaws.com/b?delete")
	batch["body"] = "<Delete><Object><Key>db/orders/f</Key></Object></Delete>"
	s.Root.Post(route, batch).Want(400, "signature covers")
	s.check(t, "ok", "ok")
	python, duckdb := s.connect(t, "pyiceberg"), s.connect(t, "duckdb")
	require.Equal(t, "remote-signing", python.Properties["header.X-Iceberg-Access-Delegation"])
	require.Contains(t, python.Text, "FsspecFileIO")
	require.Contains(t, duckdb.Text, "add the engine's own")

	asking(s.Root, "remote-signing").Post(tables, bt.Table("new")).Want(200, "tables/new/sign")
	asking(s.Root, "remote-signing").Post(tables, bt.Table("later", `"stage-create":true`)).Want(400, "staged")
	s.Root.Get(tables + "/later").Want(404)

	s.change(func() { signerHost = "someone@" })
	require.NotContains(t, vending(reader).Get(ordersAt).Want(200).Body, "signer")
}

func TestDatabricksPlacesItsTables(t *testing.T) {
	s := databricks.start(t, mintingStorage(t))
	created := s.Root.Post(tables, bt.Table("new")).Want(200)
	require.Equal(t, "s3://b/db/new", created.Get("metadata.location").Str)
	require.Equal(t, "false", s.Root.Get("config?warehouse=c").Want(200).Get(`overrides.s3\.delete-enabled`).Str)
}

func TestACreateThatDatabricksPlacesOutOfReachIsWithdrawn(t *testing.T) {
	v := databricks
	v.config = strings.Replace(v.config, `"endpoints":[`, `"endpoints":["DELETE /v1/{prefix}/namespaces/{namespace}/tables/{table}",`, 1)
	s := v.start(t, mintingStorage(t))
	signing := asking(s.Root, "remote-signing")
	s.change(func() { s.managedRoot = "s3://b/__unitystorage/tables/" })
	signing.Post(tables, bt.Table("near")).Want(200, "tables/near/sign")

	s.change(func() { s.managedRoot = "s3://managed/__unitystorage/tables/" })
	signing.Post(tables, bt.Table("distant")).Want(403, "s3://managed")
	require.Equal(t, 1, s.sent("DELETE", "distant?purgeRequested=false"))
	s.Root.Get(tables + "/distant").Want(404)
	s.Root.Post(tables, bt.Table("distant")).Want(200)
}

func TestEngineSettingsSayWhenTheUpstreamGivesNoAccess(t *testing.T) {
	for name, extras := range map[string]func(*http.Request) string{"vends": vendsInConfig, "gives nothing": nil} {
		t.Run(name, func(t *testing.T) {
			v := polaris
			v.extras = extras
			python := v.start(t, "").connect(t, "pyiceberg")
			require.Equal(t, "vended-credentials", python.Properties["header.X-Iceberg-Access-Delegation"])
			require.Equal(t, extras == nil, strings.Contains(python.Text, "not seen to vend"))
		})
	}
}

func TestCredentialsThatComeOnlyInConfigAreRenewed(t *testing.T) {
	emptyRoute := databricks
	emptyRoute.quirk = func(route string, _ *http.Request, _ string) http.HandlerFunc {
		if !strings.HasSuffix(route, "/credentials") {
			return nil
		}
		return answer(200, `{"storage-credentials":[]}`)
	}
	for name, v := range map[string]vendor{"without the route": polaris, "with nothing at the route": emptyRoute} {
		t.Run(name, func(t *testing.T) {
			v.extras = vendsInConfig
			reader := vending(v.start(t, viewerAuth).As("reader"))
			route := reader.Get(ordersAt).Want(200, "key-of-viewer").Get(`config.client\.refresh-credentials-endpoint`).Str
			renewed := reader.Get("/api/catalog/" + route).Want(200).Get("storage-credentials").Array()
			require.Len(t, renewed, 1)
			require.Equal(t, "s3://b/db/orders", renewed[0].Get("prefix").Str)
			require.Equal(t, "key-of-viewer", renewed[0].Get(`config.s3\.secret-access-key`).Str)
		})
	}
}

func TestGlueGetsALocationAndKeepsItsRefusals(t *testing.T) {
	v := vendor{name: "AWS Glue", base: "/iceberg", warehouse: "123456789012", prefix: "catalogs/123456789012", signingName: "glue", namespaceLocation: "s3://b/db/"}
	v.quirk = func(route string, r *http.Request, body string) http.HandlerFunc {
		switch {
		case route == "POST namespaces/db/tables" && !gjson.Get(body, "location").Exists():
			return refuse(400, "BadRequestException", "Location information cannot be null while creating an iceberg table")
		case route == "POST transactions/commit":
			return answer(200, glueUnknownOperation)
		case r.FormValue("purgeRequested") == "true":
			return refuse(400, "InvalidInputException", "PurgeRequested cannot be true for Glue iceberg tables.")
		}
		return nil
	}
	s := v.start(t, "")
	require.Regexp(t, `^s3://b/db/new-\w+$`, s.Root.Post(tables, bt.Table("new")).Want(200).Get("metadata.location").Str)
	s.Root.Post("c/transactions/commit", transaction).Want(406)
	s.Root.Delete(ordersAt+"?purgeRequested=true").Want(400, "cannot be true")
	s.Root.Delete(ordersAt).Want(204)

	s.change(func() { s.namespaceLocation = "" })
	s.Root.Post(tables, bt.Table("homeless")).Want(400, "Location information")
}

func TestS3TablesKeepsItsRefusals(t *testing.T) {
	const bucket = "arn%3Aaws%3As3tables%3Aeu-west-1%3A123456789012%3Abucket%2Flake"
	v := vendor{
		name: "S3 Tables", base: "/iceberg", warehouse: "arn:aws:s3tables:eu-west-1:123456789012:bucket/lake", prefix: bucket, signingName: "s3tables",
		config: `{"defaults":{"prefix":"` + bucket + `","s3.delete-enabled":"false"}}`,
	}
	v.quirk = func(route string, r *http.Request, _ string) http.HandlerFunc {
		switch {
		case route == "POST transactions/commit", route == "POST namespaces/db/properties":
			return answer(404, "<UnknownOperationException/>\n")
		case r.FormValue("purgeRequested") == "false":
			return refuse(400, "BadRequestException", "S3 Tables only supports dropping tables with purge enabled.")
		}
		return nil
	}
	s := v.start(t, "")
	require.Equal(t, "false", s.Root.Post(tables, bt.Table("new")).Want(200).Get(`config.s3\.delete-enabled`).Str)
	s.Root.Post("c/transactions/commit", transaction).Want(406)
	s.Root.Post("c/namespaces/db/properties", `{"updates":{"k":"v"}}`).Want(406)
	s.Root.Delete(ordersAt).Want(400, "purge enabled")
	s.Root.Delete(ordersAt + "?purgeRequested=true").Want(204)
}

func TestBigLakeInVendingMode(t *testing.T) {
	v := vendor{name: "BigLake", base: "/iceberg/v1/restcatalog", warehouse: "gs://my-bucket", prefix: "projects/1/catalogs/my-bucket", extras: vendsInConfig}
	v.quirk = func(_ string, r *http.Request, _ string) http.HandlerFunc {
		switch {
		case r.Header.Get("X-Goog-User-Project") != "my-project":
			return answer(403, "")
		case r.Method == http.MethodPost && !strings.Contains(r.Header.Get("X-Iceberg-Access-Delegation"), "vended-credentials"):
			return answer(400, `{"error":{"code":400,"message":"X-Iceberg-Access-Delegation header must be present and contain vended-credentials `+
				`when credential mode is CREDENTIAL_MODE_VENDED_CREDENTIALS."}}`)
		}
		return nil
	}
	s := v.start(t, "")
	for _, reply := range []*bt.Reply{
		s.As("maker").Post(tables, bt.Table("new")),
		s.Root.Post("c/namespaces/db/register", `{"name":"adopted","metadata-location":"s3://b/db/adopted/metadata/1.metadata.json"}`),
		s.Root.Post(ordersAt, setProperty),
		s.Root.Post(ordersAt, setProperty),
	} {
		require.NotContains(t, reply.Want(200).Body, "key-of", "a key that nobody asked for")
	}
	require.Equal(t, 3, s.sent("POST", "/orders"), "only the first commit is sent twice")
}

func TestOneLakeMisses(t *testing.T) {
	v := vendor{name: "OneLake", base: "/iceberg", warehouse: "WORKSPACE_ID/LAKEHOUSE_ID", prefix: "WORKSPACE_ID/LAKEHOUSE_ID",
		scope: "https://storage.azure.com/.default", extras: vendsInConfig}
	v.quirk = func(route string, _ *http.Request, _ string) http.HandlerFunc {
		if !strings.HasSuffix(route, "/missing") {
			return nil
		}
		return answer(404, `{"error":{"code":"NotFound","message":"List call on metadata folder failed","target":null,"details":null}}`)
	}
	s := v.start(t, "")
	for range 10 {
		s.Root.Get(tables+"/missing").Want(404, "NoSuchTableException")
	}
	s.Root.Get(ordersAt).Want(200)
	require.Contains(t, s.check(t, "skipped", "failed"), "connection.reader-auth", "on a read-only connection every caller is a reader")
}

func TestRestrictionsPassWithEveryKindOfAccess(t *testing.T) {
	const filter, labels = `{"required-row-filter":{"type":"eq","term":"region","value":9007199254740993}}`, `{"object-labels":{"pii":"yes"}}`
	for name, more := range map[string]func(*testing.T) string{"relayed": func(*testing.T) string { return "" }, "minted": mintingStorage} {
		t.Run(name, func(t *testing.T) {
			v, restrictions := databricks, filter
			v.extras = func(r *http.Request) string {
				return fmt.Sprintf(`"read-restrictions":%s,"labels":%s,"config":{"scan-planning-mode":"server",%s`, restrictions, labels, keysFor(r)[1:])
			}
			s := v.start(t, more(t))
			for _, client := range []*bt.Client{s.Root, vending(s.Root)} {
				loaded := client.Get(ordersAt).Want(200, `"read-restrictions":`+filter, `"labels":`+labels)
				require.Equal(t, "server", loaded.Get(`config.scan-planning-mode`).Str)
				require.Equal(t, "false", loaded.Get(`config.s3\.delete-enabled`).Str)
			}
			cached := s.Root.With("If-None-Match", s.Root.Get(ordersAt).Header.Get("ETag"))
			cached.Get(ordersAt).Want(304)
			s.change(func() { restrictions = `{"required-row-filter":false}` })
			cached.Get(ordersAt).Want(200, restrictions)
		})
	}
}

func TestACreateThatCannotHaveItsAccessIsNotMade(t *testing.T) {
	v := polaris
	v.extras = vendsInConfig
	t.Run("without the privilege", func(t *testing.T) {
		s := v.start(t, "")
		for _, mechanism := range []string{"vended-credentials", "remote-signing"} {
			maker := asking(s.As("maker"), mechanism)
			maker.Post(tables, bt.Table("new")).Want(403, "TABLE_READ_DATA")
			maker.Post(tables, bt.Table("orders")).Want(409)
		}
		require.Zero(t, s.sent("POST", "/namespaces"))
	})
	t.Run("without a provider", func(t *testing.T) {
		s := v.start(t, strings.Replace(mintingStorage(t), ", vending: {provider: sign}", "", 1))
		vending(s.Root).Post(tables, bt.Table("new")).Want(400, "provider")
		require.Zero(t, s.sent("POST", "/namespaces"))
	})
}

func TestReadersAndTheCheckOfRelay(t *testing.T) {
	vends := polaris
	vends.extras = vendsInConfig
	refusing := func(status int, kind, identity string) vendor {
		v := vends
		v.quirk = func(_ string, r *http.Request, _ string) http.HandlerFunc {
			if !delegates(r) || !strings.Contains(r.Header.Get("Authorization"), identity) {
				return nil
			}
			return refuse(status, kind, "no credentials")
		}
		return v
	}
	for name, c := range map[string]struct {
		vendor               vendor
		more                 string
		load                 int
		writer, reader, hint string
	}{
		"nothing is vended":      {polaris, "", 200, "warning", "warning", "connection.auth"},
		"although it should be":  {polaris, "    storage: {vending: {provider: relay}}\n", 200, "failed", "failed", "connection.auth"},
		"vending is refused":     {refusing(400, "IllegalArgumentException", ""), "", 200, "failed", "warning", "connection.auth"},
		"no identity for them":   {vends, "", 400, "ok", "warning", "Set connection.reader-auth"},
		"an identity for them":   {vends, viewerAuth, 200, "ok", "ok", "connection.reader-auth"},
		"which lacks its grants": {refusing(403, "ForbiddenException", "viewer"), viewerAuth, 503, "ok", "failed", "connection's reader-auth"},
	} {
		t.Run(name, func(t *testing.T) {
			s := c.vendor.start(t, c.more)
			require.NotContains(t, vending(s.As("reader")).Get(ordersAt).Want(c.load).Body, "key-of-KEY", "the writer's key")
			require.Contains(t, s.check(t, c.writer, c.reader), c.hint)
		})
	}
}
