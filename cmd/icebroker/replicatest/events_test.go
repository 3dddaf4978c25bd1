//go:build integration

package replicatest

import (
	"fmt"
	"io"
	"math/rand/v2"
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
	"github.com/twmb/franz-go/pkg/kgo"

	"icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

// arrivals holds the snapshots of each table, in the order in which their events first came.
type arrivals struct {
	mu        sync.Mutex
	seen      map[string]bool
	snapshots map[string][]int64
	repeats   int
}

func newArrivals() *arrivals {
	return &arrivals{seen: map[string]bool{}, snapshots: map[string][]int64{}}
}

func (a *arrivals) add(body []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	event := gjson.ParseBytes(body)
	if id, table := event.Get("id").Str, event.Get("subject").Str; a.seen[id] {
		a.repeats++
	} else {
		a.seen[id], a.snapshots[table] = true, append(a.snapshots[table], event.Get("data.snapshot.snapshot-id").Int())
	}
}

func consume(t *testing.T, kafka *testenv.Kafka, topic string) *arrivals {
	client, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addr), kgo.ConsumeTopics(topic), kgo.AllowAutoTopicCreation(), kgo.MetadataMinAge(500*time.Millisecond))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	got := newArrivals()
	go func() {
		for t.Context().Err() == nil {
			client.PollFetches(t.Context()).EachRecord(func(record *kgo.Record) { got.add(record.Value) })
		}
	}()
	return got
}

// Each table's snapshots are numbered 1, 2, 3, so its events must be exactly that sequence, up to the last that was
// acknowledged. A writer resends a commit whose outcome it does not know.
func TestIntegrationEventsArriveInOrderUnderKills(t *testing.T) {
	eventsArriveInOrder(t, testenv.StartPostgres(t).NewDatabase(t))
}

func TestSoakEventsOnMongoDB(t *testing.T) {
	eventsArriveInOrder(t, testenv.StartMongoDB(t).NewDatabase(t))
}

func eventsArriveInOrder(t *testing.T, store string) {
	kafka, dir := testenv.StartKafka(t), testenv.TempDir(t)
	sinks := map[string]*arrivals{"hook": newArrivals()}
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		fate := rand.IntN(20)
		if err == nil && fate != 0 {
			sinks["hook"].add(body)
		}
		switch fate {
		case 0:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 1:
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(hook.Close)
	kafkaSink := func(name, mechanism, password string) string {
		return fmt.Sprintf("  %s: {type: kafka, brokers: [%q], topic: %[1]s, types: [table.committed], tls: {ca: \"${file:%[3]s}\"}, sasl: {mechanism: %s, user: %s, password: %s}}\n",
			name, kafka.SecureAddr, kafka.CA, mechanism, testenv.KafkaUser, password)
	}
	config := configuration(dir+"/lake", "secret-key: "+secretKey, "store: "+store) +
		// A killed replica would leave its lock in the metastore for minutes.
		fmt.Sprintf("  hive: {connection: {type: hive, uri: %q, lock-free: true}, storage: {warehouse: \"file://%s/hive\"}}\n", testenv.SharedMetastore(t).URI, dir) +
		fmt.Sprintf("  files: {connection: {type: hadoop}, storage: {warehouse: \"file://%s/files\"}}\nevents:\n", dir) +
		fmt.Sprintf("  hook: {type: webhook, url: %q, secret: %q, types: [table.committed]}\n", hook.URL, secretKey) +
		kafkaSink("locked-out", "scram-sha-512", "not-the-password")
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		config, sinks[mechanism] = config+kafkaSink(mechanism, mechanism, testenv.KafkaPassword), consume(t, kafka, mechanism)
	}
	replicas := []*testenv.Broker{testenv.StartBroker(t, config), testenv.StartBroker(t, config), testenv.StartBroker(t, config)}
	root := signIn(t, replicas[0], "root")

	var stop atomic.Bool
	var writers sync.WaitGroup
	acknowledged := map[string]*atomic.Int64{}
	db := strings.ToLower(t.Name())
	for _, catalog := range []string{"lake", "files", "hive"} {
		root.CreateNamespace(catalog, db)
		for _, table := range []string{"a", "b"} {
			tables, last := "/api/catalog/v1/"+catalog+"/namespaces/"+db+"/tables", new(atomic.Int64)
			root.Post(tables, brokertest.Table(table)).Want(http.StatusOK)
			acknowledged[catalog+"."+db+"."+table] = last
			writers.Go(func() {
				for id := int64(1); !stop.Load(); id++ {
					commit := brokertest.Append("main", id-1, id, id)
					for attempts := 0; ; attempts++ {
						status, reply := send(at(root, replicas[rand.IntN(len(replicas))]), http.MethodPost, tables+"/"+table, commit)
						if time.Sleep(50 * time.Millisecond); status == http.StatusOK {
							break
						}
						if !assert.True(t, (status == noAnswer || status >= 500) && attempts < 500, "%d %s", status, reply) {
							return
						}
					}
					last.Store(id)
				}
			})
		}
	}
	for kill := range setting(t, "ICEBROKER_EVENT_KILLS", 6) {
		time.Sleep(3 * time.Second)
		replicas[kill%len(replicas)].Restart(t)
	}
	stop.Store(true)
	writers.Wait()

	for name, got := range sinks {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			got.mu.Lock()
			defer got.mu.Unlock()
			for table, last := range acknowledged {
				var want []int64
				for id := range last.Load() {
					want = append(want, id+1)
				}
				assert.NotEmpty(t, want)
				assert.Equal(t, want, got.snapshots[table], "%s at %s", table, name)
			}
		}, 2*time.Minute, 200*time.Millisecond)
		t.Logf("%s: %d events, %d repeats", name, len(got.seen), got.repeats)
	}
	report := root.Post("/api/icebroker/v1/catalogs/lake/check", nil)
	assert.Contains(t, report.Get(`steps.#(name=="events locked-out").detail`).Str, "SASL_AUTHENTICATION_FAILED")
	for _, replica := range replicas {
		assert.NotContains(t, replica.Log()+report.Body, "not-the-password")
		assert.NotContains(t, replica.Log(), testenv.KafkaPassword)
	}

	// No kill has cost the history an acknowledged commit.
	for table, last := range acknowledged {
		var snapshots []string
		for after := ""; ; {
			var page string
			// A store that is slow gets a search refused, which is a true answer.
			require.EventuallyWithT(t, func(t *assert.CollectT) {
				var status int
				status, page = send(root, http.MethodGet, "/api/icebroker/v1/audit?limit=1000&operation=UPDATE_TABLE&path="+strings.ReplaceAll(table, ".", "&path=")+"&after="+after, "")
				assert.Equal(t, http.StatusOK, status, page)
			}, 5*time.Minute, time.Second)
			for _, id := range gjson.Get(page, "records.#.subjects.0.after.snapshot-id").Array() {
				snapshots = append(snapshots, id.Str)
			}
			if after = gjson.Get(page, "next").Str; after == "" {
				break
			}
		}
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(snapshots))), int(last.Load()), table)
	}
}
