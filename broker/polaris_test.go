package broker_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
)

const polaris = "/api/catalog/polaris/v1/"

func policies(t *testing.T, b backend) {
	f := start(t, b)
	root, route := f.Root, polaris+f.ns+"/policies"
	f.create("orders")
	create := func(name, policyType, content string) *bt.Reply {
		return root.Post(route, map[string]string{"name": name, "type": "system." + policyType, "content": content})
	}
	for _, content := range []string{"", "{}", `{"enable":"true"}`, `{"enable":true,"version":"1"}`, `{"enable":true,"config":[]}`, `{"enable":true,"locations":"x"}`} {
		create("bad", "orphan-file-removal", content).Want(400, "Invalid policy")
	}
	create("bad", "unknown", `{"enable":true}`).Want(400, "system.snapshot-expiry")
	create("b d", "snapshot-expiry", `{"enable":true}`).Want(400, "policy name")
	create("wide", "snapshot-expiry", `{"enable":true,"version":"2025-02-03","config":{"max_snapshot_age_days":7}}`).Want(200, `"version":0`)
	create("narrow", "snapshot-expiry", `{"enable":false}`).Want(200)
	create("compact", "data-compaction", `{"enable":true}`).Want(200)
	create("compact", "data-compaction", `{"enable":true}`).Want(409)
	require.Equal(t, []string{"narrow", "wide"}, root.Get(route+"?policyType=system.snapshot-expiry").Want(200).Strings("identifiers.#.name"))
	next := root.Get(route + "?pageToken=&pageSize=2").Want(200).Get("next-page-token").Str
	require.Equal(t, []string{"wide"}, root.Get(route+"?pageToken="+next).Want(200).Strings("identifiers.#.name"))

	root.Do("PUT", route+"/narrow", `{"description":"d","current-policy-version":0}`).Want(200, `"version":1`, "false")
	root.Do("PUT", route+"/narrow", `{"description":"e","current-policy-version":0}`).Want(409)
	root.Do("PUT", route+"/narrow", `{"content":"x","current-policy-version":1}`).Want(400)

	mapping := func(method, name, kind string, path ...string) *bt.Reply {
		return root.Do(method, route+"/"+name+"/mappings", map[string]any{"target": map[string]any{"type": kind, "path": path}})
	}
	applicable := func(c *bt.Client, table string) string {
		return c.Get(polaris + "c/applicable-policies?namespace=" + f.db + "&target-name=" + table).Want(200).Get("applicable-policies.#.[name,inherited]").Raw
	}
	mapping("PUT", "wide", "catalog").Want(204)
	mapping("PUT", "compact", "namespace", f.db).Want(204)
	mapping("PUT", "narrow", "catalog").Want(409)
	mapping("PUT", "narrow", "table-like", f.db, "missing").Want(404)
	require.JSONEq(t, `[["compact",true],["wide",true]]`, applicable(root, "orders"))
	mapping("PUT", "narrow", "table-like", f.db, "orders").Want(204)

	reader := f.As("reader")
	require.JSONEq(t, `[["compact",true],["narrow",false]]`, applicable(reader, "orders"))
	require.Empty(t, reader.Get(route).Want(200).Strings("identifiers"))
	reader.Get(route+"/narrow").Want(404, "NoSuchPolicyException")

	f.rename(root, "orders", "old").Want(204)
	f.create("orders")
	f.Restart()
	require.JSONEq(t, `[["compact",true],["narrow",false]]`, applicable(root, "old"))
	require.JSONEq(t, `[["compact",true],["wide",true]]`, applicable(root, "orders"))

	root.Delete(route+"/narrow").Want(400, "still attached")
	root.Delete(f.table("old")).Want(204)
	root.Delete(route + "/narrow").Want(204)
	mapping("POST", "compact", "namespace", f.db).Want(204)
	mapping("POST", "compact", "namespace", f.db).Want(404)
	root.Delete(route + "/wide?detach-all=true").Want(204)
	require.JSONEq(t, `[]`, applicable(root, "orders"))
	root.Delete(f.table("orders")).Want(204)
	root.Delete(f.ns).Want(409, "policies")
}

func TestGenericTables(t *testing.T) {
	f := start(t, native)
	route, guest := polaris+f.ns+"/generic-tables", f.As("guest")
	const events = `{"name":"events","format":"delta","base-location":"s3://other/events","doc":"d","properties":{"a":"b"}}`
	f.create("orders")
	f.Root.Post(route, events).Want(200)
	f.Root.Post(route, `{"name":"hidden","format":"csv"}`).Want(200)
	f.Root.Post(route, `{"name":"orders","format":"csv"}`).Want(409)
	f.Root.Post(route, `{"name":"x"}`).Want(400, "format")
	f.Root.Post(polaris+"c/namespaces/missing/generic-tables", events).Want(404)
	f.Root.Post(f.ns+"/tables", bt.Table("events")).Want(409)

	require.Equal(t, []string{"orders"}, f.Root.Get(f.ns+"/tables").Strings("identifiers.#.name"))
	f.Root.Get(f.table("events")).Want(404)
	f.Root.Delete(f.table("events")).Want(404)
	f.Root.Get(route + "/orders").Want(404)
	f.Root.Delete(route + "/orders").Want(404)

	f.grantThroughAPI("events")
	require.Equal(t, []string{"events"}, guest.Get(route).Want(200).Strings("identifiers.#.name"))
	require.JSONEq(t, events, guest.Get(route+"/events").Want(200).Get("table").Raw)
	guest.Get(route + "/hidden").Want(404)
	guest.Delete(route + "/events").Want(403)
	f.Root.Delete(route + "/events").Want(204)
	f.Root.Post(route, events).Want(200)
	guest.Get(route + "/events").Want(403)
}

func TestStaticCatalogs(t *testing.T) {
	f := start(t, native)
	source := f.upstreamOfMirror()
	files := []string{source.Post("lake/namespaces/db/tables", bt.Table("t")).Want(200).Get("metadata-location").Str}
	for id := range int64(2) {
		files = append(files, source.Post("lake/namespaces/db/tables/t", bt.Append("main", id, id+1, id+1)).Want(200).Get("metadata-location").Str)
	}
	const table = "mirror/namespaces/a%1Fb/tables/t"
	notify := func(path, kind string, timestamp int, file string) *bt.Reply {
		return f.Root.Post(path+"/notifications", map[string]any{"notification-type": kind, "payload": map[string]any{"timestamp": timestamp, "metadata-location": file}})
	}
	notify(table, "VALIDATE", 1, files[0]).Want(204)
	f.Root.Get("mirror/namespaces/a").Want(404)
	notify(table, "CREATE", 1, files[0]).Want(204)
	notify(table, "UPDATE", 3, files[2]).Want(204)
	notify(table, "UPDATE", 2, files[1]).Want(409, "newer timestamp")
	notify(table, "DROP", 2, "").Want(409)
	f.Root.Get(table).Want(200, `"metadata-location":"`+files[2])

	for _, kind := range []string{"VALIDATE", "UPDATE"} {
		notify(table, kind, 4, f.warehouse+"/x.metadata.json").Want(403, "allowed locations")
	}
	notify(strings.TrimSuffix(table, "t")+"twin", "CREATE", 4, files[2]).Want(403, "which is live")
	notify(table, "UNKNOWN", 4, files[2]).Want(400)
	notify(f.table("t"), "CREATE", 4, files[2]).Want(400, "static")
	f.Root.Post(table, bt.Append("main", 2, 3, 3)).Want(403, "read-only")
	f.Root.Post("mirror/namespaces/a/tables", bt.Table("u")).Want(403, "read-only")
	require.NotContains(t, f.Root.Get("config?warehouse=mirror").Want(200).Strings("endpoints"), "POST /v1/{prefix}/namespaces/{namespace}/tables")

	notify(table, "DROP", 5, "").Want(204)
	notify(table, "UPDATE", 4, files[2]).Want(409)
	f.Root.Get(table).Want(404)
}

// upstreamOfMirror adds the static catalog "mirror", and starts the catalog whose files it may read.
func (f *fixture) upstreamOfMirror() *bt.Client {
	source := bt.Start(f.t, `catalogs: {lake: {storage: {warehouse: "file://$DIR/lake"}}}`)
	source.Root.CreateNamespace("lake", "db")
	f.Apply(f.config + `  mirror: {connection: {type: static}, storage: {warehouse: "file://` + source.Dir + `/lake"}}` + "\n")
	return source.Root
}
