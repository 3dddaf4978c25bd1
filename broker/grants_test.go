package broker_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
)

func ungrantedIsAbsent(t *testing.T, b backend) {
	f := start(t, b)
	reader := f.As("reader")
	missing := reader.Get(f.table("hidden")).Want(404)
	require.Equal(t, missing.Body, f.Root.Get(f.table("hidden")).Body)
	f.create("hidden")
	f.create("orders")
	f.Root.CreateNamespace("c", f.db+"other")

	require.Equal(t, missing.Body, reader.Get(f.table("hidden")).Want(404).Body)
	require.Equal(t, []string{"orders"}, reader.Get(f.ns+"/tables").Want(200).Strings("identifiers.#.name"))
	require.Equal(t, []string{f.db}, reader.Get("c/namespaces").Want(200).Strings("namespaces.#.0"))
	reader.Post(f.table("orders"), bt.Append("main", 0, 1, 1)).Want(403)
	reader.Delete(f.table("hidden")).Want(404)

	token := reader.Get(f.ns + "/tables?pageToken=&pageSize=1").Want(200).Get("next-page-token").Str
	decoded, err := base64.RawURLEncoding.DecodeString(token)
	require.NoError(t, err)
	require.NotContains(t, string(decoded)+token, "hidden")
	reader.Get(f.ns+"/tables?pageSize=1&pageToken="+token).Want(200, "orders")
}

// grantThroughAPI lets guest read a table.
func (f *fixture) grantThroughAPI(table string) {
	f.Root.Do("PUT", "/api/management/v1/catalogs/c/catalog-roles/guests/grants", map[string]any{
		"grant": map[string]any{"type": "table", "namespace": []string{f.db}, "tableName": table, "privilege": "TABLE_READ_DATA"},
	}).Want(201)
}

func grantsFollowMoves(t *testing.T, b backend) {
	f := start(t, b)
	guest, reader := f.As("guest"), f.As("reader")
	f.create("orders")
	f.create("taken")
	f.grantThroughAPI("orders")

	f.rename(f.Root, "orders", "taken").Want(409)
	guest.Get(f.table("orders")).Want(200)
	f.rename(f.Root, "orders", "old").Want(204)
	f.create("orders")
	guest.Get(f.table("old")).Want(200)
	guest.Get(f.table("orders")).Want(404)
	reader.Get(f.table("old")).Want(404)
	reader.Get(f.table("orders")).Want(200)

	f.Root.Delete(f.table("old")).Want(204)
	f.create("old")
	guest.Get(f.table("old")).Want(403)
}

func TestGrantsFollowAMoveWhoseOutcomeTheBrokerNeverHeard(t *testing.T) {
	for _, change := range []string{"/tables/rename", "/tables/t"} {
		f := start(t, remote)
		guest := f.As("guest")
		f.create("t")
		f.create("kept")
		f.grantThroughAPI("t")
		f.grantThroughAPI("kept")

		f.loseReplyTo.Store(&change)
		if change == "/tables/t" {
			f.Root.Delete(f.table("t")).Want(500)
		} else {
			f.rename(f.Root, "t", "u").Want(500)
		}
		f.upstream.Root.Post("lake/namespaces/"+f.db+"/tables", bt.Table("t")).Want(200)
		f.loseReplyTo.Store(nil)
		f.down.Store(false)
		f.Restart()

		guest.Get(f.table("t")).Want(404)
		guest.Get(f.table("u")).Want(map[bool]int{true: 404, false: 200}[change == "/tables/t"])
	}
}

func TestMounts(t *testing.T) {
	f := start(t, remote)
	f.create("orders")
	f.create("hidden")
	f.Apply(f.config + strings.ReplaceAll(`
  lake: {storage: {warehouse: "file://$DIR/lake"}}
  all:
    mounts:
      remote: {catalog: c}
      sales: {catalog: c, namespace: [DB]}
      lake: {catalog: lake}
`, "DB", f.db))
	root, reader := f.Root, f.As("reader")
	require.Equal(t, []string{"lake", "remote", "sales"}, root.Get("all/namespaces").Want(200).Strings("namespaces.#.0"))
	root.Get("all/namespaces?parent=remote").Want(200, `[["remote","`+f.db+`"]]`)
	root.Get("all/namespaces/remote").Want(200)
	root.Get("all/namespaces/remote/tables").Want(200, `"identifiers":[]`)
	root.Get("all/namespaces/remote/tables/t").Want(404, "NoSuchTableException")
	root.Get("all/namespaces/nowhere").Want(404)
	root.Delete("all/namespaces/remote").Want(400, "mount")
	root.Post("all/namespaces", `{"namespace":["new"]}`).Want(400, "mounts")

	root.CreateNamespace("all", "lake", "db")
	root.Post("all/namespaces/lake%1Fdb/tables", bt.Table("t")).Want(200)
	root.Post("all/namespaces/sales/tables/orders", bt.Append("main", 0, 1, 1)).Want(200)
	require.EqualValues(t, 1, root.Get(f.table("orders")).Get("metadata.current-snapshot-id").Int())
	root.Post("all/tables/rename", `{"source":{"namespace":["sales"],"name":"orders"},"destination":{"namespace":["lake","db"],"name":"o"}}`).Want(400, "different catalogs")
	root.Post("all/tables/rename", bt.Rename([]string{"sales"}, "orders", "hidden")).Want(409, "Cannot rename sales.orders to sales.hidden. Table already exists")
	root.Post("all/transactions/commit", `{"table-changes":[{"identifier":{"namespace":["sales"],"name":"orders"},"requirements":[],"updates":[]},
		{"identifier":{"namespace":["lake","db"],"name":"t"},"requirements":[],"updates":[]}]}`).Want(400, "different catalogs")

	reader.Get("config?warehouse=all").Want(200)
	require.Equal(t, []string{"remote", "sales"}, reader.Get("all/namespaces").Want(200).Strings("namespaces.#.0"))
	reader.Get("all/namespaces/sales/tables").Want(200, `"identifiers":[{"namespace":["sales"],"name":"orders"}]`)
	reader.Get("all/namespaces/sales/tables/orders").Want(200)
	reader.Get("all/namespaces/sales/tables/hidden").Want(404, "sales.hidden")
	reader.Get("all/namespaces/lake%1Fdb/tables/t").Want(404, "lake.db.t")
	reader.Post("all/namespaces/sales/tables/orders", bt.Append("main", 1, 2, 2)).Want(403)
	for _, path := range []string{"config?warehouse=all", "all/namespaces", "all/namespaces/sales", "all/namespaces/sales/tables/orders"} {
		f.As("guest").Get(path).Want(403)
	}

	f.down.Store(true)
	root.Get("all/namespaces/sales/tables/orders").Want(503)
	root.Get("config?warehouse=all").Want(200)
	root.Get("all/namespaces").Want(200, "sales")
	root.Get("all/namespaces/lake%1Fdb/tables/t").Want(200)
}
