package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"icebroker/broker/brokertest"
)

// rolledBack is a table whose main branch was set back to its first snapshot, after a write to another branch.
const rolledBack = `{"metadata-location":"s3://b/t/m.json","metadata":{"format-version":2,"table-uuid":"9c12d441-03fe-4693-9a96-a0705ddf69c1",
	"location":"s3://b/t","last-updated-ms":1700000120000,"current-schema-id":0,"schemas":[` + brokertest.Schema + `],"current-snapshot-id":11,
	"default-sort-order-id":1,"sort-orders":[{"order-id":1,"fields":[{"source-id":1,"transform":"identity","direction":"desc","null-order":"nulls-last"}]}],
	"refs":{"main":{"snapshot-id":11,"type":"branch"},"audit":{"snapshot-id":22,"type":"branch"}},"properties":{"icebroker.plain-table":"true"},
	"snapshots":[
		{"snapshot-id":11,"timestamp-ms":1700000000000,"manifest-list":"s3://b/t/l.avro","summary":{"operation":"delete","total-records":"1238","total-position-deletes":"3"}},
		{"snapshot-id":22,"parent-snapshot-id":11,"timestamp-ms":1700000060000,"manifest-list":"s3://b/t/l.avro","summary":{"operation":"append","total-records":"999600"}}]}}`

func TestATablesFiguresAreExact(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/tables/t00001") {
			fmt.Fprint(w, rolledBack)
		} else {
			largeUpstream(w, r)
		}
	}))
	defer upstream.Close()
	b := brokertest.Start(t, lake+`  partner: {connection: {type: rest, uri: "`+upstream.URL+`"}}`)
	root, table := signIn(t, b, "root"), "browse?catalog=partner&namespace=db&table=t00001"
	root.get(table).want(200, "Rows, before deletes 1,238 Position deletes 3", "id desc nulls last", "plain Hive table",
		"Current snapshot (UTC) 2023-11-14 22:13:20", "Last commit (UTC) 2023-11-14 22:15:20").lacks("Equality deletes")
	root.get(table+"&tab=snapshots").want(200, "append 22 audit – – 999,600", "delete 11 current main – – 1,238 3")

	b.Root.CreateNamespace("lake", "db")
	view := strings.Replace(brokertest.View("v"), `"default-namespace":[]`, `"default-catalog":"prod","default-namespace":["a","b"]`, 1)
	b.Root.Post("lake/namespaces/db/views", view).Want(200)
	root.get("browse?catalog=lake&namespace=db&view=v").want(200, "Default catalog prod Default namespace a.b").lacks("plain Hive")
}

func TestSearchFindsThePathsThatItPrints(t *testing.T) {
	root := signIn(t, startStaffed(t), "root")
	for _, text := range []string{"sales.orders", "Lake.Sales.orders", "es.ord"} {
		root.get("search?q="+text).want(200, "lake.sales.orders Table").lacks("salaries")
	}
	root.get("search?q=sales").want(200, "lake.sales Namespace").lacks("orders")
}

func TestAuditFiltersForgiveCaseAndParts(t *testing.T) {
	config := "principals:\n"
	for i := range 30 {
		config += fmt.Sprintf("  user%02d: {secret: $SECRET}\n", i)
	}
	root := signIn(t, brokertest.Start(t, config), "root")
	root.get("changes?object=USER29").want(200, "principal user29")
	root.post("roles", "do", "create-role", "role", "Team").want(200)
	root.get("changes?principal=ROOT&operation=create+princ&object=team").want(200, "CREATE_PRINCIPAL_ROLE")
	root.get("changes?operation=delete").want(200, "No change matches")
	root.get("requests?principal=ROOT&operation=eate+principal+r").want(200, "CREATE_PRINCIPAL_ROLE Team")
	assert.Contains(t, root.get("requests?operation=create").want(200, "Several operations match").html, "operation=CREATE_TABLE")
}

func TestSearchFindsTheColumnsOfWhatTheCallerMayLoad(t *testing.T) {
	b := startStaffed(t)
	for _, namespace := range []string{"sales", "hr"} {
		b.Root.Post("lake/namespaces/"+namespace+"/tables", strings.Replace(brokertest.Table("people"), `"name":"id"`, `"name":"Email"`, 1)).Want(200)
	}
	root, search := signIn(t, b, "root"), "search?q=mail&columns=yes"
	root.get(search).want(200, "lake.hr.people Email Column", "lake.sales.people Email Column").lacks("orders")
	root.grant("catalog=lake&namespace=sales", "TABLE_READ_DATA", "role", "listers", "confirmed", "yes").want(200)
	signIn(t, b, "lister").get(search).want(200, "lake.sales.people Email").lacks("hr.people", "may not be all")
}
