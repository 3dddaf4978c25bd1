package suite

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"icebroker/cmd/icebench/measure"
)

const (
	viewVersion = `{"version-id":%d,"schema-id":0,"timestamp-ms":{now},"summary":{},"default-namespace":["{name}"],` +
		`"representations":[{"type":"sql","dialect":"spark","sql":"SELECT %[1]d"}]}`
	setProperty = `"requirements":[],"updates":[{"action":"set-properties","updates":{"turn":"{n}"}}]`
	hasFile     = `"metadata-location"`
)

var (
	createTable = step{"", "POST {ns}/tables", createBody("t{n}", small.columns), hasFile}
	dropTable   = step{"", "DELETE {ns}/tables/t{n}", "", ""}
	createView  = step{"", "POST {ns}/views", `{"name":"v{n}","schema":` + schema(small.columns) + `,"properties":{},"view-version":` + fmt.Sprintf(viewVersion, 1) + `}`, hasFile}
	dropView    = step{"", "DELETE {ns}/views/v{n}", "", ""}

	createNamespace = step{"", "POST /namespaces", `{"namespace":["{name}_{n}"],"properties":{"owner":"sales"}}`, "{name}_{n}"}
	dropNamespace   = step{"", "DELETE {ns}_{n}", "", ""}
)

func (s step) as(work string) step {
	s.work = work
	return s
}

func renameBody(from, to string) string {
	return `{"source":{"namespace":["{name}"],"name":"` + from + `"},"destination":{"namespace":["{name}"],"name":"` + to + `"}}`
}

// commonCalls are apart so that a peer that lacks one route still runs the others.
var commonCalls = []script{
	{
		createNamespace.as("Create namespace"),
		{"Load namespace", "GET {ns}_{n}", "", "{name}_{n}"},
		{"Namespace exists", "HEAD {ns}_{n}", "", ""},
		{"List namespaces", "GET /namespaces", "", "{name}_{n}"},
		dropNamespace.as("Drop namespace"),
	},
	{createNamespace, {"Set namespace properties", "POST {ns}_{n}/properties", `{"updates":{"turn":"{n}"},"removals":[]}`, "turn"}, dropNamespace},
	{createTable.as("Create table"), {"Table exists", "HEAD {ns}/tables/t{n}", "", ""}, dropTable.as("Drop table")},
	{
		createView.as("Create view"),
		{"Load view", "GET {ns}/views/v{n}", "", "SELECT 1"},
		{"View exists", "HEAD {ns}/views/v{n}", "", ""},
		{"List views", "GET {ns}/views", "", "v{n}"},
		{"Replace view", "POST {ns}/views/v{n}", `{"requirements":[],"updates":[{"action":"add-view-version","view-version":` +
			fmt.Sprintf(viewVersion, 2) + `},{"action":"set-current-view-version","view-version-id":-1}]}`, "SELECT 2"},
		{"Rename view", "POST /views/rename", renameBody("v{n}", "w{n}"), ""},
		{"Drop view", "DELETE {ns}/views/w{n}", "", ""},
	},
}

func (b *bench) calls() {
	field, twice := b.field(), measure.AtLeast(2)
	for _, s := range commonCalls {
		b.play(field, twice, s)
	}
	listers := each(field, func(c catalog) measure.Contender { return b.reader(c, path.Dir(b.newTables(c, 100, empty)[0])) })
	b.report(againstPeers("List 100 tables", seriesOf(b.race(1, listers...), ""), twice)...)
}

// otherCalls are the remaining routes beneath a catalog's prefix. A new route gets its row here.
var otherCalls = []script{{
	{"Stage a create", "POST {ns}/tables", `{"name":"s{n}","stage-create":true,"schema":` + schema(small.columns) + `}`, `"table-uuid"`},
	createTable,
	{"Report scan metrics", "POST {ns}/tables/t{n}/metrics", `{"report-type":"scan-report","table-name":"t{n}","metrics":{}}`, ""},
	{"Set table properties", "POST {ns}/tables/t{n}", "{" + setProperty + "}", `"turn"`},
	{"Unregister table", "POST {ns}/tables/t{n}/unregister", "", hasFile},
	{"Register table", "POST {ns}/register", `{"name":"r{n}","metadata-location":"{file}"}`, "{file}"},
	{"Rename table", "POST /tables/rename", renameBody("r{n}", "t{n}"), ""},
	{"", "POST {ns}/tables", createBody("u{n}", small.columns), hasFile},
	{"Transaction on two tables", "POST /transactions/commit", `{"table-changes":[{"identifier":{"namespace":["{name}"],"name":"t{n}"},` +
		strings.ReplaceAll(setProperty, "turn", "again") + `},{"identifier":{"namespace":["{name}"],"name":"u{n}"},` + setProperty + `}]}`, ""},
	{"Drop table and purge", "DELETE {ns}/tables/u{n}?purgeRequested=true", "", ""},
	dropTable,
}, {
	createView, dropView,
	{"Register view", "POST {ns}/register-view", `{"name":"v{n}","metadata-location":"{file}"}`, "{file}"},
	dropView,
}}

const (
	policy  = "/polaris/v1/lake{ns}/policies/p{n}"
	generic = "/polaris/v1/lake{ns}/generic-tables"
	mapping = `{"target":{"type":"namespace","path":["{name}"]}}`
)

// polarisCalls are beneath the Iceberg API's URI.
var polarisCalls = script{
	{"Create policy", "POST /polaris/v1/lake{ns}/policies", `{"name":"p{n}","type":"system.data-compaction","content":"{\"enable\":true}"}`, "p{n}"},
	{"Load policy", "GET " + policy, "", "p{n}"},
	{"Update policy", "PUT " + policy, `{"description":"nightly","current-policy-version":0}`, "nightly"},
	{"List policies", "GET /polaris/v1/lake{ns}/policies", "", "p{n}"},
	{"Attach policy", "PUT " + policy + "/mappings", mapping, ""},
	{"Applicable policies", "GET /polaris/v1/lake/applicable-policies?namespace={name}", "", "p{n}"},
	{"Detach policy", "POST " + policy + "/mappings", mapping, ""},
	{"Drop policy", "DELETE " + policy, "", ""},

	{"Create generic table", "POST " + generic, `{"name":"g{n}","format":"delta"}`, "delta"},
	{"Load generic table", "GET " + generic + "/g{n}", "", "delta"},
	{"List generic tables", "GET " + generic, "", "g{n}"},
	{"Drop generic table", "DELETE " + generic + "/g{n}", "", ""},

	{"", "POST /v1/lake{ns}/tables", createTable.body, hasFile},
	{"", "DELETE /v1/lake{ns}/tables/t{n}", "", ""},
	{"Notify a static catalog", "POST /v1/mirror{ns}/tables/t{n}/notifications", `{"notification-type":"CREATE","payload":{"timestamp":1,"metadata-location":"{file}"}}`, ""},
}

func (b *bench) routes() {
	s3 := b.minio().S3
	server := b.startBroker(lakeOn(s3, "sign") + "  all: {mounts: {lake: {catalog: lake}}}\n  mirror: {connection: {type: static}, storage: " + storageOn(s3, "lake", "none") + "}\n")
	lake := server.catalog("lake")
	table := b.newTable(lake, small)

	mounted := strings.Replace(table, "/namespaces/", "/namespaces/lake%1F", 1)
	all := b.compare(manyClients, b.reader(server.catalog("all"), mounted), b.reader(lake.named("direct"), table))
	b.report(measure.Costlier("Load through a mount, 32 clients", all[0], all[1], noTarget))

	loaded := b.do(lake.request("GET "+table, ""))
	dataFile := strings.Replace(gjson.GetBytes(loaded.Body, "metadata.location").Str, "s3:/", s3.Endpoint, 1) + "/data/1.parquet"
	for _, call := range []struct {
		work    string
		request measure.Request
		want    string
	}{
		{"Load, one client", lake.request("GET "+table, ""), hasFile},
		{"Load, not modified", lake.request("GET "+table, "", "If-None-Match: "+loaded.Header.Get("ETag")), ""},
		{"Sign an S3 request", lake.request("POST "+table+"/sign", fmt.Sprintf(`{"region":%q,"method":"GET","uri":%q,"headers":{}}`, s3.Region, dataFile)), "Signature="},
		{"Config", server.api("/api/catalog/v1").request("GET /config?warehouse=lake", ""), `"prefix"`},
		{"Token", lake.tokenRequest(), `"access_token"`},
		{"Readiness", measure.NewRequest(http.MethodGet, server.url+"/readyz", ""), "ok"},
		{"Metrics", measure.NewRequest(http.MethodGet, server.metricsURL, ""), "icebroker_request_seconds"},
	} {
		repeat := lake.contender(func(client *measure.Client) error { return timed(client, call.request, call.want) })
		b.report(measure.Row{Work: call.work, Ours: b.compare(1, repeat)[0]})
	}
	for _, s := range otherCalls {
		b.play([]catalog{lake}, noTarget, s)
	}
	b.reportSteps(b.race(1, polarisCalls.on(server.api("/api/catalog"), b.newNamespace(lake))), noTarget, polarisCalls)
}

// deepScript makes a table beneath so many levels of namespaces.
func deepScript(levels int) (s script) {
	names, route := `"{name}"`, "{ns}"
	var drops script
	for range levels - 1 {
		names, route = names+`,"level"`, route+"%1Flevel"
		s, drops = append(s, step{"", "POST /namespaces", `{"namespace":[` + names + `]}`, ""}), append(script{{"", "DELETE " + route, "", ""}}, drops...)
	}
	depth := fmt.Sprintf(", %d levels deep", levels)
	s[len(s)-1].work = "Create namespace" + depth
	return slices.Concat(s, script{
		{"Create table" + depth, "POST " + route + "/tables", createTable.body, hasFile},
		{"Load" + depth, "GET " + route + "/tables/t{n}", "", hasFile},
		{"", "DELETE " + route + "/tables/t{n}", "", ""},
	}, drops)
}
