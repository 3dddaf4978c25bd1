package events_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"icebroker/broker/brokertest"
)

const (
	signingKey = "a-key-that-signs-events"
	tables     = "lake/namespaces/sales/tables"
	native     = "catalogs:\n  lake: {storage: {warehouse: \"file://$DIR/lake\"}}\n"
	addColumn  = `{"requirements":[],"updates":[{"action":"add-schema","schema":{"type":"struct","schema-id":1,"fields":[
		{"id":1,"name":"id","type":"long","required":false},{"id":2,"name":"note","type":"string","required":false}]}},
		{"action":"set-current-schema","schema-id":-1}]}`
	patience, tick = 30 * time.Second, 10 * time.Millisecond
)

// receiver is a webhook that checks signatures, and keeps each event once.
type receiver struct {
	t    *testing.T
	url  string
	down atomic.Bool

	mu     sync.Mutex
	events []gjson.Result
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		event, mac := gjson.ParseBytes(body), hmac.New(sha256.New, []byte(signingKey))
		fmt.Fprintf(mac, "%s.%s.%s", event.Get("id").Str, request.Header.Get("Webhook-Timestamp"), body)
		assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), request.Header.Get("Webhook-Signature"))
		assert.Equal(t, []string{"application/cloudevents+json", "1.0"}, []string{request.Header.Get("Content-Type"), event.Get("specversion").Str})
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.down.Load() {
			http.Error(w, signingKey, http.StatusBadGateway)
		} else if !slices.ContainsFunc(r.events, func(had gjson.Result) bool { return had.Get("id").Str == event.Get("id").Str }) {
			r.events = append(r.events, event)
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *receiver) sink(name, more string) string {
	return fmt.Sprintf("  %s: {type: webhook, url: %q, secret: whsec_%s, %s}\n", name, r.url, base64.StdEncoding.EncodeToString([]byte(signingKey)), more)
}

// each yields the events whose type has a prefix. Each is written as its type, its snapshot and whether it was observed.
func (r *receiver) each(prefix string) iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, e := range r.events {
			text, has := strings.CutPrefix(e.Get("type").Str, "icebroker."+prefix)
			if text = strings.TrimSpace(text + " " + e.Get("data.snapshot.snapshot-id").Str); e.Get("data.observed").Bool() {
				text += " observed"
			}
			if has && !yield(text, e) {
				return
			}
		}
	}
}

// want waits for the events whose type has a prefix, as each writes them.
func (r *receiver) want(prefix string, want ...string) (found []gjson.Result) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(t *assert.CollectT) {
		var got []string
		found = nil
		for text, e := range r.each(prefix) {
			got, found = append(got, text), append(found, e)
		}
		assert.Equal(t, want, got)
	}, patience, tick)
	return found
}

// inFrontOf is the configuration of a catalog whose upstream is another broker's.
func inFrontOf(upstream *brokertest.Broker) string {
	return fmt.Sprintf(`catalogs:
  lake:
    connection: {type: rest, uri: "%s/api/catalog", remote-catalog: lake, auth: {type: oauth2, client-id: root, client-secret: $SECRET}}
    storage: {warehouse: "file://%s/lake"}
`, upstream.URL, upstream.Dir)
}

func TestATablesLifeIsToldInOrderAndNoRefusalIs(t *testing.T) {
	for name, catalog := range map[string]func(*testing.T) string{
		"native": func(*testing.T) string { return native },
		"rest":   func(t *testing.T) string { return inFrontOf(brokertest.Start(t, native)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hook := newReceiver(t)
			root := brokertest.Start(t, catalog(t)+"events:\n"+hook.sink("hook", "")).Root
			root.CreateNamespace("lake", "sales")
			root.Post(tables, brokertest.Table("staged", `"stage-create":true`)).Want(http.StatusOK)
			created := root.Post(tables, brokertest.Table("orders")).Want(http.StatusOK)
			root.Post(tables, brokertest.Table("orders")).Want(http.StatusConflict)
			first := brokertest.Append("main", 0, 9007199254740993, 1)
			committed := root.Post(tables+"/orders", first).Want(http.StatusOK)
			root.Post(tables+"/orders", brokertest.Append("main", 0, 7, 2)).Want(http.StatusConflict)
			root.Post(tables+"/orders", addColumn).Want(http.StatusOK)
			root.Post("lake/transactions/commit", `{"table-changes":[{"identifier":{"namespace":["sales"],"name":"orders"},`+
				brokertest.Append("main", 9007199254740993, 2, 2)[1:]+"]}").Want(http.StatusNoContent)
			root.Post(tables+"/orders", first).Want(http.StatusOK) // a resend
			root.Post("lake/tables/rename", brokertest.Rename([]string{"sales"}, "orders", "archive")).Want(http.StatusNoContent)
			root.Post(tables+"/archive", brokertest.Append("audit", 0, 3, 3)).Want(http.StatusOK)
			root.Delete("lake/namespaces/sales").Want(http.StatusConflict)
			root.Delete(tables + "/archive").Want(http.StatusNoContent)
			root.Delete("lake/namespaces/sales").Want(http.StatusNoContent)

			told := hook.want("table.", "created", "committed 9007199254740993", "schema-changed", "committed", "committed 2", "renamed", "committed 3", "dropped")
			hook.want("namespace.", "created", "dropped")
			for _, e := range told {
				assert.Equal(t, created.Get("metadata.table-uuid").Str, e.Get("partitionkey").Str)
				assert.Equal(t, "root", e.Get("data.principal").Str)
			}
			assert.Equal(t, "append", told[1].Get("data.snapshot.summary.operation").Str)
			assert.Equal(t, created.Get("metadata-location").Str, told[1].Get("data.before.metadata-file").Str)
			assert.Equal(t, committed.Get("metadata-location").Str, told[1].Get("data.after.metadata-file").Str)
			assert.Equal(t, "note", told[2].Get("data.schema.fields.1.name").Str)
			assert.Equal(t, []string{"lake.sales.orders", "archive"}, []string{told[5].Get("subject").Str, told[5].Get("data.to.name").Str})
		})
	}
}

func TestChangesAtTheUpstreamAreObserved(t *testing.T) {
	t.Parallel()
	hook, upstream := newReceiver(t), brokertest.Start(t, native)
	direct := upstream.Root
	direct.CreateNamespace("lake", "sales")
	for _, name := range []string{"orders", "quiet"} {
		direct.Post(tables, brokertest.Table(name)).Want(http.StatusOK)
	}
	direct.Post(tables+"/orders", brokertest.Append("main", 0, 1, 1)).Want(http.StatusOK)
	b := brokertest.Start(t, inFrontOf(upstream)+"events:\n"+hook.sink("hook", ""))
	require.Eventually(t, func() bool {
		return b.Root.Get("/api/icebroker/v1/audit?operation=TAKE_INVENTORY").Get("records.#").Int() > 0
	}, patience, tick, "a sink makes the passes run")

	direct.Post(tables+"/orders", brokertest.Append("main", 1, 2, 2)).Want(http.StatusOK)
	direct.Post(tables+"/orders", brokertest.Append("main", 2, 3, 3)).Want(http.StatusOK)
	pass(t, b)
	direct.Post(tables+"/orders", brokertest.Append("main", 3, 4, 4)).Want(http.StatusOK)
	b.Root.Post(tables+"/orders", brokertest.Append("main", 4, 5, 5)).Want(http.StatusOK)
	pass(t, b)
	direct.Post(tables+"/orders", addColumn).Want(http.StatusOK)
	pass(t, b)
	direct.Delete(tables + "/orders").Want(http.StatusNoContent)
	pass(t, b)
	want := []string{
		"committed 2 observed", "committed 3 observed", "committed 4 observed", "committed 5", "schema-changed observed", "committed observed", "dropped observed",
	}
	hook.want("table.", want...)
	direct.Post(tables, brokertest.Table("new")).Want(http.StatusOK)
	pass(t, b)
	pass(t, b)
	b.Root.Delete(tables + "/new").Want(http.StatusNoContent)
	hook.want("table.", append(want, "created observed", "dropped")...)
}

func TestFiltersAndChangesOfAccess(t *testing.T) {
	t.Parallel()
	sales, access := newReceiver(t), newReceiver(t)
	b := brokertest.Start(t, native+"  other: {storage: {warehouse: \"file://$DIR/other\"}}\nevents:\n"+
		sales.sink("sales", "catalogs: [lake], namespaces: [[sales]]")+access.sink("access", "types: [access.changed]"))
	for _, path := range [][]string{{"other", "sales"}, {"lake", "hr"}, {"lake", "sales"}, {"lake", "sales", "eu"}} {
		b.Root.CreateNamespace(path[0], path[1:]...)
	}
	const roles = "/api/management/v1/catalogs/lake/catalog-roles"
	b.Root.Post(roles, `{"catalogRole":{"name":"readers"}}`).Want(http.StatusCreated)
	b.Root.Do(http.MethodPut, roles+"/readers/grants", `{"grant":{"type":"namespace","namespace":["sales"],"privilege":"TABLE_READ_DATA"}}`).Want(http.StatusCreated)
	told := sales.want("", "namespace.created", "namespace.created", "access.changed")
	assert.JSONEq(t, `[{"action":"create","kind":"grant","name":"TABLE_READ_DATA on namespace lake.sales to lake/readers"}]`, told[2].Get("data.changes").Raw)
	access.want("", slices.Repeat([]string{"access.changed"}, 5)...) // the file's realm and two catalogs, the role, the grant
	b.Root.Get("/api/icebroker/v1/audit?principal=:system&path=other").Want(http.StatusOK, "create catalog other")
}

func TestASinkThatIsDownKeepsItsNewestEventsAcrossARestart(t *testing.T) {
	t.Parallel()
	sick, well := newReceiver(t), newReceiver(t)
	sick.down.Store(true)
	config := native + "events:\n" + well.sink("well", "types: [table.committed]")
	b := brokertest.Start(t, config+sick.sink("sick", "types: [table.committed], max-backlog: 3"))
	b.Root.CreateNamespace("lake", "sales")
	b.Root.Post(tables, brokertest.Table("orders")).Want(http.StatusOK)
	for id := int64(1); id <= 5; id++ {
		b.Root.Post(tables+"/orders", brokertest.Append("main", id-1, id, id)).Want(http.StatusOK)
	}
	well.want("table.committed", "1", "2", "3", "4", "5")
	metric := func(name string) float64 {
		families, err := b.Server().Metrics.Gather()
		require.NoError(t, err)
		for _, family := range families {
			if family.GetName() == name {
				return family.Metric[0].GetGauge().GetValue() + family.Metric[0].GetCounter().GetValue()
			}
		}
		return -1
	}
	require.Eventually(t, func() bool {
		return metric("icebroker_events_backlog") == 3 && metric("icebroker_events_lost_total") == 2
	}, patience, tick)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		report := b.Root.Post("/api/icebroker/v1/catalogs/lake/check", nil)
		assert.Regexp(t, "backlog is 3.*2 were given up.*answered 502", report.Get(`steps.#(name=="events sick").detail`).Str)
		assert.Equal(t, "ok", report.Get(`steps.#(name=="events well").status`).Str)
		assert.NotContains(t, report.Body, signingKey)
	}, patience, 100*time.Millisecond)
	assert.NotContains(t, b.Root.Get("/api/icebroker/v1/export").Want(http.StatusOK, sick.url).Body, "whsec_")

	b.Restart()
	sick.down.Store(false)
	sick.want("table.committed", "3", "4", "5")

	sick.down.Store(true)
	b.Root.Post(tables+"/orders", brokertest.Append("main", 5, 6, 6)).Want(http.StatusOK)
	b.Apply(config)
	require.Eventually(t, func() bool {
		left, err := b.Server().Broker.Outbox().Queue("POLARIS", "sick").Oldest(t.Context(), 1)
		return err == nil && len(left) == 0
	}, patience, tick, "a sink that is removed leaves nothing")
}
