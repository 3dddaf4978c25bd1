package history_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
)

const (
	audit  = "/api/icebroker/v1/audit"
	tables = "lake/namespaces/sales/tables"
	orders = "?path=lake&path=sales&path=orders"
	config = `
principals:
  ann: {secret: $SECRET, roles: [analysts]}
  etl: {secret: $SECRET, roles: [writers]}
  owner: {secret: $SECRET, roles: [owners]}
catalogs:
  other: {storage: {warehouse: "file://$DIR/other"}}
  all: {mounts: {shop: {catalog: lake, namespace: [sales]}}}
  lake:
    storage: {warehouse: "file://$DIR/lake"}
    roles:
      owners: {members: [owners], grants: [{privileges: [CATALOG_MANAGE_ACCESS]}]}
      readers: {members: [analysts], grants: [{namespace: [sales], privileges: [TABLE_READ_DATA, TABLE_DROP]}]}
      writers: {members: [writers], grants: [{privileges: [TABLE_ADD_SNAPSHOT, TABLE_SET_SNAPSHOT_REF, TABLE_READ_DATA]}]}
`
)

func start(t *testing.T, server string) *brokertest.Broker {
	b := brokertest.Start(t, server+config)
	b.Root.CreateNamespace("lake", "sales")
	b.Root.Post(tables, brokertest.Table("orders")).Want(http.StatusOK)
	return b
}

func TestWhoReadThisOutlivesARenameAndARestart(t *testing.T) {
	b := start(t, "  trusted-proxies: [127.0.0.1, 10.0.0.0/8]\n")
	ann := b.As("ann").With("User-Agent", "notebook/1").With("X-Forwarded-For", "203.0.113.9, 198.51.100.7, 10.1.2.3")
	var uuid string
	for range 5 {
		uuid = ann.Get(tables + "/orders").Want(http.StatusOK).Get("metadata.table-uuid").Str
	}
	b.Root.Post("lake/tables/rename", brokertest.Rename([]string{"sales"}, "orders", "archive")).Want(http.StatusNoContent)
	restarted := time.Now()
	b.Restart()

	for _, path := range []string{"lake&path=sales&path=archive", "all&path=shop&path=archive", "lake"} {
		found := b.Root.Get(audit + "?principal=ann&operation=LOAD_TABLE&path=" + path).Want(http.StatusOK)
		loads := 0
		for _, record := range found.Get("records").Array() { // two if a minute has ended
			loads += int(record.Get("count").Int())
			assert.Equal(t, []string{"198.51.100.7", "notebook/1", uuid},
				[]string{record.Get("address").Str, record.Get("user-agent").Str, record.Get("subjects.0.uuid").Str})
		}
		assert.Equal(t, 5, loads)
		assert.True(t, found.Get("complete-since").Time().Before(restarted))
	}
}

func TestAClientCannotChooseItsAddress(t *testing.T) {
	b := start(t, "")
	b.Anonymous().With("X-Forwarded-For", "203.0.113.9").With("Content-Type", "application/x-www-form-urlencoded").
		Post("oauth/tokens", "grant_type=client_credentials&client_id=intruder&client_secret=wrong").Want(http.StatusUnauthorized)
	record := b.Root.Get(audit + "?principal=intruder").Get("records.0")
	assert.Equal(t, []string{"intruder", "127.0.0.1", "denied"}, []string{record.Get("client-id").Str, record.Get("address").Str, record.Get("outcome").Str})
}

func TestAMalformedRequestIsNoDenial(t *testing.T) {
	b := start(t, "")
	etl := b.As("etl")
	etl.Post(tables+"/orders", "{").Want(http.StatusBadRequest)
	etl.Get(tables + "/a%00b").Want(http.StatusBadRequest)
	etl.Post("other/namespaces/sales/tables/orders", "{").Want(http.StatusForbidden)
	assert.Len(t, b.Root.Get(audit+"?principal=etl&outcome=refused").Strings("records"), 2)
	assert.Equal(t, []string{"ForbiddenException"}, b.Root.Get(audit+"?principal=etl&outcome=denied").Strings("records.#.error"))
}

func TestAChangeHasItsStatesBeforeAndAfter(t *testing.T) {
	b := start(t, "")
	first := b.Root.Post(tables+"/orders", brokertest.Append("main", 0, 9007199254740993, 1)).Want(http.StatusOK).Get("metadata-location").Str
	second := b.Root.Post(tables+"/orders", brokertest.Append("main", 9007199254740993, 2, 2)).Want(http.StatusOK).Get("metadata-location").Str
	b.Root.Post(tables+"/orders", brokertest.Append("main", 0, 3, 3)).Want(http.StatusConflict)
	b.Root.Delete(tables + "/orders").Want(http.StatusNoContent)

	found := b.Root.Get(audit + orders)
	assert.Equal(t, []string{"allowed", "refused", "allowed", "allowed", "allowed"}, found.Strings("records.#.outcome"))
	assert.Equal(t, []string{"dropped", "committed", "committed", "created"}, found.Strings("records.#.subjects.0.effect"))
	before, after := `{"metadata-file":"`+first+`","snapshot-id":"9007199254740993"}`, `{"metadata-file":"`+second+`","snapshot-id":"2"}`
	assert.JSONEq(t, after, found.Get("records.0.subjects.0.before").Raw)
	assert.JSONEq(t, before, found.Get("records.2.subjects.0.before").Raw)
	assert.JSONEq(t, after, found.Get("records.2.subjects.0.after").Raw)

	b.Restart()
	lines, err := os.ReadFile(filepath.Join(b.Dir, "data", "audit.log"))
	require.NoError(t, err)
	assert.Contains(t, string(lines), `"before":`+before+`,"after":`+after)
}

func TestACatalogsAdministratorSeesOnlyThatCatalog(t *testing.T) {
	b := start(t, "")
	b.Root.CreateNamespace("other", "private")
	owner := b.As("owner")
	assert.NotContains(t, owner.Get(audit+"?path=lake&principal=root").Want(http.StatusOK, "CREATE_TABLE").Body, "private")
	for _, query := range []string{"", "?principal=root", "?path=other", "/unused?since=2020-01-01T00:00:00Z"} {
		owner.Get(audit + query).Want(http.StatusForbidden)
	}
	b.As("ann").Get(audit + orders).Want(http.StatusForbidden)
	for _, query := range []string{"limit=1001", "limit=x", "outcome=maybe", "after=x", "since=yesterday", "since=2021-01-01T00:00:00Z&until=2020-01-01T00:00:00Z"} {
		b.Root.Get(audit + "?" + query).Want(http.StatusBadRequest)
	}
}

func TestUnusedGrantsAndTables(t *testing.T) {
	b := start(t, "")
	b.Root.Post(tables, brokertest.Table("idle")).Want(http.StatusOK)
	b.As("ann").Get(tables + "/orders").Want(http.StatusOK)
	b.As("etl").Post(tables+"/idle", brokertest.Append("main", 0, 1, 1)).Want(http.StatusOK)
	b.Root.Post("lake/tables/rename", brokertest.Rename([]string{"sales"}, "orders", "archive")).Want(http.StatusNoContent)
	b.Root.Post(tables, brokertest.Table("orders")).Want(http.StatusOK)

	unused := b.As("owner").Get(audit + "/unused?path=lake&since=2020-01-01T00:00:00Z").Want(http.StatusOK)
	assert.Equal(t, []string{"idle", "orders"}, unused.Strings("tables.#.name"))
	assert.Equal(t, []string{"TABLE_DROP"}, unused.Strings(`grants.#(role=="readers")#.privilege`))
	assert.Equal(t, []string{"TABLE_READ_DATA"}, unused.Strings(`grants.#(role=="writers")#.privilege`))
}

func TestARenameAtTheUpstreamHidesNoRead(t *testing.T) {
	upstream := start(t, "")
	upstream.Root.CreateNamespace("lake", "hr")
	upstream.Root.Post("lake/namespaces/hr/tables", brokertest.Table("staff")).Want(http.StatusOK)
	root := brokertest.Start(t, `catalogs:
  lake:
    connection: {type: rest, uri: "`+upstream.URL+`/api/catalog", remote-catalog: lake, auth: {type: oauth2, client-id: root, client-secret: $SECRET}}
`).Root
	root.Get(tables + "/orders").Want(http.StatusOK)
	upstream.Root.Post("lake/tables/rename", brokertest.Rename([]string{"sales"}, "orders", "archive")).Want(http.StatusNoContent)
	upstream.Root.Post(tables, brokertest.Table("idle")).Want(http.StatusOK)

	assert.Equal(t, []string{"lake.sales.orders"}, root.Get(audit+"?path=lake&path=sales&path=archive").Strings("records.#.object"))
	const unused = audit + "/unused?since=2020-01-01T00:00:00Z&path=lake"
	assert.Equal(t, []string{"staff", "idle"}, root.Get(unused).Strings("tables.#.name"))
	assert.Equal(t, []string{"idle"}, root.Get(unused+"&path=sales").Strings("tables.#.name"))
	root.Get(unused + "&path=slaes").Want(http.StatusNotFound)
}

func TestAMistypedFilterDoesNotPassForNobody(t *testing.T) {
	b := start(t, "")
	b.Root.Post(tables, brokertest.Table("dropped")).Want(http.StatusOK)
	b.Root.Delete(tables + "/dropped").Want(http.StatusNoContent)
	b.As("ann").Get(tables + "/orders").Want(http.StatusOK)
	for _, query := range []string{"path=laek", "path=lake&path=slaes", "path=all&path=shpo", "path=lake&path=sales&path=odrers", "principal=nan", "operation=LOAD_TABEL"} {
		b.Root.Get(audit+"?"+query).Want(http.StatusOK, "check the spelling")
	}
	for _, query := range []string{orders + "&principal=ann&operation=DROP_TABLE", "?path=lake&path=sales&outcome=failed", "?path=lake&path=sales&path=dropped"} {
		assert.Empty(t, b.Root.Get(audit+query).Want(http.StatusOK).Strings("notes"), query)
	}
}

func TestAnAppliedGrantIsInItsTablesHistory(t *testing.T) {
	b := start(t, "")
	b.Root.Post("/api/icebroker/v1/apply", `{"declared":{"owner":"team","catalogs":{"lake":{"roles":{"interns":{"grants":[
		{"namespace":["sales"],"table":"orders","privileges":["TABLE_READ_DATA"]}]}}}}}}`).Want(http.StatusOK)
	record := b.As("owner").Get(audit + orders).Get("records.0")
	assert.Equal(t, []string{"root", "APPLY"}, []string{record.Get("principal").Str, record.Get("operation").Str})
	assert.Contains(t, record.Get("object").Str, "TABLE_READ_DATA on table lake.sales.orders")
}

func TestATableThatComesBackUnderAnotherNameWasRead(t *testing.T) {
	b := start(t, "")
	b.As("ann").Get(tables + "/orders").Want(http.StatusOK)
	b.Root.Delete(tables + "/orders").Want(http.StatusNoContent)
	b.Root.Post("/api/icebroker/v1/catalogs/lake/undrop", `{"namespace":["sales"],"name":"orders","as":{"namespace":["sales"],"name":"back"}}`).Want(http.StatusOK)
	b.Root.Get(tables).Want(http.StatusOK, "back")
	assert.Empty(t, b.Root.Get(audit+"/unused?since=2020-01-01T00:00:00Z").Want(http.StatusOK).Strings("tables.#.name"))
	b.Root.Get(audit+"?path=lake&path=sales&path=back").Want(http.StatusOK, `"ann"`)
}

func TestATimeWithoutHistoryIsAdmitted(t *testing.T) {
	b := start(t, "")
	b.RestartWith("  disable-history: true\n" + config)
	assert.Contains(t, b.Root.Get(audit).Body, "disable-history")
	resumed := time.Now().Truncate(time.Millisecond)
	b.RestartWith(config)
	assert.False(t, b.Root.Get(audit).Want(http.StatusOK).Get("complete-since").Time().Before(resumed))
}
