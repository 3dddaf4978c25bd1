//go:build integration

package replicatest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

// Another broker, with a store of its own, stands for the engines that use the metastore directly.
func TestIntegrationAMetastoresChangesReachASinkThroughMongoDB(t *testing.T) {
	const db, tables = "observed", "/api/catalog/v1/hive/namespaces/observed/tables"
	var mu sync.Mutex
	seen, told := map[string]bool{}, map[string][]string{}
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		event := gjson.ParseBytes(body)
		mu.Lock()
		defer mu.Unlock()
		if id, name := event.Get("id").Str, event.Get("data.object.name").Str; name != "" && !seen[id] {
			words := strings.Fields(strings.TrimPrefix(event.Get("type").Str, "icebroker.") + " " + event.Get("data.snapshot.snapshot-id").Str + " " + event.Get("data.principal").Str)
			seen[id], told[name] = true, append(told[name], strings.Join(words, " "))
		}
	}))
	t.Cleanup(hook.Close)

	metastore, dir := testenv.SharedMetastore(t), testenv.TempDir(t)
	hive := fmt.Sprintf("  hive: {connection: {type: hive, uri: %q}, storage: {warehouse: \"file://%s/hive\"}}\n", metastore.URI, dir)
	direct, thrift := brokertest.Start(t, "catalogs:\n"+hive).Root, metastore.Client(t)
	createPlain := func(name string) {
		require.NoError(t, thrift.CreateTable(t.Context(), testenv.ParquetTable(db, name, "file://"+dir+"/hive/"+name, "id bigint")))
	}
	direct.CreateNamespace("hive", db)
	for _, name := range []string{"orders", "returns", "quiet"} {
		direct.Post(tables, brokertest.Table(name)).Want(http.StatusOK)
	}
	createPlain("old_plain")
	createPlain("quiet_plain")

	config := configuration(dir+"/lake", "secret-key: "+secretKey, "store: "+testenv.StartMongoDB(t).NewDatabase(t)) + hive +
		fmt.Sprintf("events:\n  hook: {type: webhook, url: %q, secret: %q, namespaces: [[%s]]}\n", hook.URL, secretKey, db)
	first := signIn(t, testenv.StartBroker(t, config), "root")
	second := at(first, testenv.StartBroker(t, config))
	pass := func() {
		for next := ""; ; {
			if next = first.Get("/api/icebroker/v1/catalogs/hive/table-report?page=" + next).Want(http.StatusOK).Get("next").Str; next == "" {
				return
			}
		}
	}
	pass()

	first.Post(tables+"/orders", brokertest.Append("main", 0, 1, 1)).Want(http.StatusOK)
	direct.Post(tables+"/orders", brokertest.Append("main", 1, 2, 2)).Want(http.StatusOK)
	second.Post(tables+"/orders", brokertest.Append("main", 1, 9, 2)).Want(http.StatusConflict)
	second.Post(tables+"/orders", brokertest.Append("main", 2, 3, 3)).Want(http.StatusOK)
	direct.Post(tables+"/orders", brokertest.Append("main", 3, 4, 4)).Want(http.StatusOK)
	first.Get(tables + "/returns").Want(http.StatusOK)
	direct.Post("hive/tables/rename", brokertest.Rename([]string{db}, "returns", "refunds")).Want(http.StatusNoContent)
	require.NoError(t, thrift.DropTable(t.Context(), db, "old_plain", false))
	createPlain("new_plain")
	pass()
	pass()
	first.Delete(tables + "/orders").Want(http.StatusNoContent)

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		mu.Lock()
		defer mu.Unlock()
		assert.Equal(t, map[string][]string{
			"orders":  {"table.committed 1 root", "table.committed 2", "table.committed 3 root", "table.committed 4", "table.dropped root"},
			"returns": {"table.dropped"}, "refunds": {"table.created"},
			"old_plain": {"generic-table.dropped"}, "new_plain": {"generic-table.created"},
		}, told)
		assert.Equal(t, []string{"hive.observed.returns"}, second.Get("/api/icebroker/v1/audit?path=hive&path=observed&path=refunds").Strings("records.#.object"))
	}, time.Minute, 200*time.Millisecond)
}
