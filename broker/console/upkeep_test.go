package console_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/broker/jobs"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/scan/scantest"
)

func TestADroppedTableIsBroughtBack(t *testing.T) {
	b := startStaffed(t)
	root, dropped, table := signIn(t, b, "root"), "browse?catalog=lake&tab=dropped", "lake/namespaces/sales/tables/"
	uuid := b.Root.Get(table + "orders").Get("metadata.table-uuid").String()
	b.Root.Delete(table + "orders").Want(204)
	b.Root.Post("lake/namespaces/sales/tables", brokertest.Table("orders")).Want(200)
	signIn(t, b, "lister").get(dropped).want(200, "Nothing to bring back")

	shown := root.get(dropped).want(200, "sales.orders", "by root").asShown()
	form := []string{"do", "undrop", "on", shown.Get("on"), "uuid", shown.Get("uuid")}
	root.post(dropped, append(form, "as", shown.Get("as"))...).want(409, "Type another one")
	root.post(dropped, append(form, "as", "orders_old ")...).want(200, "It is back", "orders_old")
	assert.Equal(t, uuid, b.Root.Get(table+"orders_old").Get("metadata.table-uuid").String())
}

func TestAMoveBeginsWithItsDryRun(t *testing.T) {
	b := brokertest.Start(t, lake+`    roles: {readers: {members: [analysts], grants: [{privileges: [TABLE_READ_DATA]}]}}
  pond: {storage: {warehouse: "file://$DIR/pond", allowed-locations: ["file://$DIR/lake"]}}`)
	b.Root.CreateNamespace("lake", "sales")
	b.Root.CreateNamespace("pond", "sales")
	b.Root.Post("lake/namespaces/sales/tables", brokertest.Table("orders")).Want(200)
	root, tab := signIn(t, b, "root"), "browse?tab=move&"+orders
	from := root.get(tab).want(200).asShown().Get("from")
	assert.Contains(t, root.post(tab, "do", "plan-move", "from", from, "to", "typo.sales.orders").want(404).errorAt("to"), "typo")
	plan := root.post(tab, "do", "plan-move", "from", from, "to", "pond.sales.orders").want(200).Request.URL.RequestURI()
	shown := root.await(plan, "State finished").want(200, "Would move 1", "reader loses").asShown()
	b.Root.Get("pond/namespaces/sales/tables/orders").Want(404)

	form := []string{"do", "move", "from", shown.Get("from"), "to", shown.Get("to")}
	root.post(plan, form...).want(200, "Move lake.sales.orders to pond.sales.orders?")
	progress := root.post(plan, append(form, "confirmed", "yes")...).want(200).Request.URL.RequestURI()
	root.await(progress, "State finished").want(200, "Moved 1").lacks("http-equiv")
	b.Root.Get("pond/namespaces/sales/tables/orders").Want(200)
}

func TestATablesActivityNamesItsReadersAndWriters(t *testing.T) {
	b := startStaffed(t)
	root := signIn(t, b, "root")
	root.grant(orders, "TABLE_READ_DATA", "role", "analysts", "confirmed", "yes").want(200)
	reader := b.As("reader")
	for range 3 {
		reader.Get("lake/namespaces/sales/tables/orders").Want(200)
	}
	b.As("intern").Get("lake/namespaces/sales/tables/orders").Want(403)
	signIn(t, b, "keeper").await("browse?tab=activity&"+orders, "reader 3 0").want(200, "Writes 1 ").lacks("intern")
	signIn(t, b, "reader").get("browse?tab=files&"+orders).want(200, "Data files 0").lacks("tab=activity")
}

func TestASinksBacklogAndErrorAreShown(t *testing.T) {
	t.Parallel()
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer sink.Close()
	b := brokertest.Start(t, lake+"events:\n  hook: {type: webhook, url: \""+sink.URL+"\", secret: a-secret-for-the-test-webhook}\n")
	b.Root.CreateNamespace("lake", "sales")
	assert.Regexp(t, `hook [1-9]\d* 20\d\d-`, signIn(t, b, "root").await("jobs", "502").text())
}

func TestATablesFilesAreCountedByPartition(t *testing.T) {
	b := brokertest.Start(t, lake)
	b.Root.CreateNamespace("lake", "sales")
	table := scantest.Table{Put: func(location string, content []byte) {
		path := strings.TrimPrefix(location, "file://")
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, content, 0o600))
	}}
	table.Location = b.Root.Post("lake/namespaces/sales/tables", scantest.Create("orders")).Want(200).Get("metadata.location").Str
	for _, files := range []int{2, 3} {
		b.Root.Post("lake/namespaces/sales/tables/orders", table.Append(t, 1, files)).Want(200)
	}
	signIn(t, b, "root").get("browse?tab=files&"+orders).want(200, "Data files 5", "Manifests 2", "batch=1 3 3 0 12 KiB batch=0 2 2 0 8 KiB")
}

func TestAFailingJobIsShownWithItsError(t *testing.T) {
	b := brokertest.Start(t, lake)
	kind := &jobs.Kind{Name: "chore", Run: func(context.Context, *jobs.Job) error { return fault.Unavailable.New("The bucket is away") }}
	queue := b.Server().Broker.Jobs()
	queue.Register(kind)
	require.NoError(t, queue.Add(t.Context(), kind, "one", jobs.Job{Realm: model.DefaultRealm}, nil))
	signIn(t, b, "root").await("jobs", "chore – 1 1 The bucket is away")
}
