package broker_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	bt "icebroker/broker/brokertest"
	"icebroker/broker/history"
)

const ownRoutesOfC = "/api/icebroker/v1/catalogs/c"

// tableReport follows a report's pages, and so waits for a new pass.
func (f *fixture) tableReport() (tables int64, findings []gjson.Result) {
	for token, more := "", true; more; more = token != "" {
		page := f.Root.Get(ownRoutesOfC + "/table-report?page=" + token).Want(200)
		tables, findings, token = tables+page.Get("tables").Int(), append(findings, page.Get("findings").Array()...), page.Get("next").Str
	}
	return tables, findings
}

func TestAdoptionAcceptsExactlyThePlacesNamed(t *testing.T) {
	f, s3 := startOnS3(t, remote, "sts")
	f.RestartWith("  audit-log: $DIR/audit.log" + f.config)
	maker, data, meta := asking(f.As("maker")), f.warehouse+"/data", f.warehouse+"/meta"
	f.create("t")
	f.create("neighbor", `"properties":{"write.data.path":"`+data+`"}`)
	maker.Get(f.table("t")).Want(200)
	f.upstream.Root.Post("lake/namespaces/"+f.db+"/tables/t", update(setProperty("write.data.path", data), setProperty("write.object-storage.path", meta))).Want(200)
	maker.Get(f.table("t")).Want(403, "icebroker adopt c."+f.db+".t")

	unowned := ownRoutesOfC + "/unowned-places?name=t&namespace=" + f.db
	maker.Get(unowned).Want(403)
	shown := f.Root.Get(unowned).Want(200)
	require.Equal(t, []string{data, meta}, shown.Strings("places.#.path"))
	assert.Equal(t, "c."+f.db+".neighbor", shown.Get("places.0.shared-with").Str)
	adopt := func(c *bt.Client, uuid string, places ...string) *bt.Reply {
		return c.Post(ownRoutesOfC+"/adopt", map[string]any{"namespace": []string{f.db}, "name": "t", "uuid": uuid, "places": places})
	}
	uuid := shown.Get("uuid").Str
	adopt(maker, uuid, data).Want(403)
	adopt(f.Root, "another", data).Want(409)
	adopt(f.Root, uuid).Want(400)
	adopt(f.Root, uuid, data, f.warehouse+"/unnamed").Want(400, "nothing was adopted")
	adopt(f.Root, uuid, data, "s3://elsewhere/x").Want(403, "outside the allowed locations")
	require.Len(t, f.Root.Get(unowned).Strings("places"), 2)

	adopt(f.Root, uuid, data).Want(200)
	maker.Get(f.table("t")).Want(403, meta)
	adopt(f.Root, uuid, data, meta).Want(200)
	assert.Contains(t, s3.policyOf(t, maker.Get(f.table("t")).Want(200)), scopeOf(meta))

	f.Restart()
	log, err := os.ReadFile(f.Dir + "/audit.log")
	require.NoError(t, err)
	var audited []string
	for line := range strings.Lines(string(log)) {
		if entry := gjson.Parse(line); entry.Get("operation").Str == "ADOPT_PLACES" && entry.Get("outcome").Str == history.Allowed {
			audited = append(audited, entry.Get("principal").Str+": "+entry.Get("object").Str)
		}
	}
	assert.Equal(t, []string{fmt.Sprintf("root: c.%s.t, %s", f.db, data), fmt.Sprintf("root: c.%s.t, %s, %s", f.db, data, meta)}, audited)
}

func TestAReportCountsTheTablesInACrowdedPlace(t *testing.T) {
	f, _ := startOnS3(t, native, "none")
	for i := range 13 {
		f.create(fmt.Sprint("t", i), `"properties":{"write.data.path":"`+f.warehouse+`/pool"}`)
	}
	tables, findings := f.tableReport()
	assert.EqualValues(t, 13, tables)
	require.Len(t, findings, 13)
	for _, finding := range findings {
		assert.Equal(t, "It shares a directory with 12 other tables", finding.Get("detail").Str)
	}
	for _, token := range []string{"soon", "99999999999999", "1-%00"} {
		f.Root.Get(ownRoutesOfC + "/table-report?page=" + token).Want(400)
	}
}

func TestNewSettingsStrandTablesOnlyOnPurpose(t *testing.T) {
	const roots = "  file-roots: [$DIR]\n"
	b := bt.Start(t, roots+`catalogs: {filed: {storage: {warehouse: "file://$DIR/filed"}}}`)
	settings := func(warehouse, allowed string) string {
		return fmt.Sprintf(`{"name":"c","storage":{"warehouse":"file://%[1]s/%[2]s","allowed-locations":["file://%[1]s/%[3]s"]}}`, b.Dir, warehouse, allowed)
	}
	b.Root.Post("/api/icebroker/v1/catalogs", settings("old", "spare")).Want(201)
	b.Root.Do(http.MethodPut, "/api/management/v1/catalogs/c/catalog-roles/catalog_admin/grants", `{"grant":{"type":"catalog","privilege":"CATALOG_MANAGE_CONTENT"}}`).Want(201)
	for _, catalog := range []string{"c", "filed"} {
		b.Root.CreateNamespace(catalog, "db")
		for _, name := range []string{"orders", "dropped"} {
			b.Root.Post(catalog+"/namespaces/db/tables", bt.Table(name)).Want(200)
		}
		b.Root.Delete(catalog + "/namespaces/db/tables/dropped").Want(204)
	}
	b.Root.Do(http.MethodPut, ownRoutesOfC, settings("new", "spare")).Want(400, "stop working: c.db.orders. ", "strand-tables=true")
	b.Root.Get("c/namespaces/db/tables/orders").Want(200)
	b.Root.Do(http.MethodPut, ownRoutesOfC, settings("new", "old")).Want(200)
	b.Root.Do(http.MethodPut, ownRoutesOfC+"?strand-tables=true", settings("new", "spare")).Want(200)
	b.Root.Get("c/namespaces/db/tables/orders").Want(403)

	b.RestartWith(roots + "strand-tables: [filed.db]\n" + `catalogs: {filed: {storage: {warehouse: "file://$DIR/moved"}}}`)
	b.Root.Get("filed/namespaces/db/tables/orders").Want(403)
}
