package events_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
)

func pass(t *testing.T, b *brokertest.Broker) {
	catalog, err := b.Server().Broker.OpenCatalog(t.Context(), "", "lake")
	require.NoError(t, err)
	require.NoError(t, b.Server().Broker.Inventory().Pass(t.Context(), catalog.Inventoried.Definition))
}

func TestATableThatIsOlderThanTheSinkIsReplaced(t *testing.T) {
	t.Parallel()
	hook, upstream := newReceiver(t), brokertest.Start(t, native)
	upstream.Root.CreateNamespace("lake", "sales")
	old := upstream.Root.Post(tables, brokertest.Table("orders")).Want(http.StatusOK).Get("metadata.table-uuid").Str
	b := brokertest.Start(t, inFrontOf(upstream))
	pass(t, b)
	upstream.Root.Delete(tables + "/orders").Want(http.StatusNoContent)
	upstream.Root.Post(tables, brokertest.Table("orders")).Want(http.StatusOK)
	b.Apply(inFrontOf(upstream) + "events:\n" + hook.sink("hook", ""))
	pass(t, b)
	assert.Equal(t, old, hook.want("table.dropped", " observed")[0].Get("data.uuid").Str)
	hook.want("table.created", " observed")
}

func TestATableThatIsMadeAtTheUpstreamIsToldBeforeARequestsChangeToIt(t *testing.T) {
	t.Parallel()
	hook, upstream := newReceiver(t), brokertest.Start(t, native)
	direct, want := upstream.Root, map[string][]string{}
	create := func(name string, told ...string) {
		want[direct.Post(tables, brokertest.Table(name)).Want(http.StatusOK).Get("metadata.table-uuid").Str] = told
	}
	direct.CreateNamespace("lake", "sales")
	create("old", "committed 1")
	create("doomed", "dropped")
	create("replaced", "dropped observed")
	b := brokertest.Start(t, inFrontOf(upstream))
	pass(t, b)
	b.Apply(inFrontOf(upstream) + "events:\n" + hook.sink("hook", ""))
	b.Root.Post(tables+"/old", brokertest.Append("main", 0, 1, 1)).Want(http.StatusOK)
	b.Root.Delete(tables + "/doomed").Want(http.StatusNoContent)

	create("new", "created 2 observed", "committed 3", "dropped")
	direct.Post(tables+"/new", brokertest.Append("main", 0, 2, 1)).Want(http.StatusOK)
	b.Root.Get(tables + "/new").Want(http.StatusOK)
	b.Root.Post(tables+"/new", brokertest.Append("main", 2, 3, 2)).Want(http.StatusOK)

	create("staging", "created observed", "renamed")
	b.Root.Post("lake/tables/rename", brokertest.Rename([]string{"sales"}, "staging", "final")).Want(http.StatusNoContent)
	create("staging", "created observed", "dropped")
	b.Root.Delete(tables + "/staging").Want(http.StatusNoContent)

	direct.Delete(tables + "/replaced").Want(http.StatusNoContent)
	create("replaced", "created observed", "committed 4")
	b.Root.Post(tables+"/replaced", brokertest.Append("main", 0, 4, 1)).Want(http.StatusOK)

	pass(t, b)
	b.Root.Delete(tables + "/new").Want(http.StatusNoContent)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		got := map[string][]string{}
		for text, e := range hook.each("table.") {
			got[e.Get("partitionkey").Str] = append(got[e.Get("partitionkey").Str], text)
		}
		assert.Equal(t, want, got)
	}, patience, tick)
}

// Without storage a catalog has no passes, so only a request can find that a table is gone.
func TestADropThatARequestFindsIsObserved(t *testing.T) {
	t.Parallel()
	hook, upstream := newReceiver(t), brokertest.Start(t, "catalogs:\n  lake: {keep-dropped: 0s, storage: {warehouse: \"file://$DIR/lake\"}}\n")
	upstream.Root.CreateNamespace("lake", "sales")
	root := brokertest.Start(t, fmt.Sprintf(`catalogs:
  lake:
    connection: {type: rest, uri: "%s/api/catalog", remote-catalog: lake, auth: {type: oauth2, client-id: root, client-secret: $SECRET}}
events:
`, upstream.URL)+hook.sink("hook", "")).Root
	at := fmt.Sprintf(`"location":"file://%s/lake/sales/orders"`, upstream.Dir)
	root.Post(tables, brokertest.Table("orders", at)).Want(http.StatusOK)
	upstream.Root.Delete(tables + "/orders").Want(http.StatusNoContent)
	root.Post(tables, brokertest.Table("next", at)).Want(http.StatusOK)
	assert.Equal(t, "lake.sales.orders", hook.want("table.dropped", " observed")[0].Get("subject").Str)
}

func TestGenericTablesAreTold(t *testing.T) {
	t.Parallel()
	const generic, table = "/api/catalog/polaris/v1/lake/namespaces/sales/generic-tables", `{"name":"clicks","format":"delta"}`
	hook := newReceiver(t)
	root := brokertest.Start(t, native+"events:\n"+hook.sink("hook", "")).Root
	root.CreateNamespace("lake", "sales")
	root.Post(generic, table).Want(http.StatusOK)
	root.Post(generic, table).Want(http.StatusConflict)
	root.Delete(generic + "/clicks").Want(http.StatusNoContent)
	root.Delete(generic + "/clicks").Want(http.StatusNotFound)
	root.Post(generic, table).Want(http.StatusOK)
	told := hook.want("generic-table.", "created", "dropped", "created")
	assert.Equal(t, []string{"lake.sales.clicks", "root"}, []string{told[1].Get("subject").Str, told[1].Get("data.principal").Str})
	hook.want("table.")
}

func TestCheckNamesAFilterThatSelectsNothing(t *testing.T) {
	t.Parallel()
	root := brokertest.Start(t, native+"events:\n"+newReceiver(t).sink("hook", "catalogs: [laek]")).Root
	assert.Contains(t, root.Post("/api/icebroker/v1/catalogs/lake/check", nil).Get(`steps.#(status=="warning")#.detail`).Raw, "No catalog laek")
}
