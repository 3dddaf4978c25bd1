package suite

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"icebroker/cmd/icebench/measure"
	"icebroker/internal/testenv"
)

// history compares brokers that differ only in what they record, and then times searches and a webhook's delay.
func (b *bench) history() {
	hook := b.startWebhook()
	server, plain := b.startBroker(localLake), b.startBroker("  disable-history: true\n"+localLake)
	lakes := []catalog{server.catalog("lake"), plain.catalog("lake").named("no history")}
	paths := each(lakes, func(c catalog) []string { return b.newTables(c, 20, small) })
	loads := b.compare(manyClients, b.reader(lakes[0], paths[0]...), b.reader(lakes[1], paths[1]...))
	b.report(measure.Faster("Load with history, 20 tables, 32 clients", loads[0], loads[1], measure.AtLeast(0.95)))
	const writers = 8
	commits := b.raceWriters(lakes, writers, writers, small)
	b.report(measure.Faster("Commit with history, 8 writers on 8 tables", commits[0], commits[1], measure.AtLeast(0.9)))

	own := server.api("/api/icebroker/v1")
	for _, search := range []struct{ work, query string }{{"a catalog", "path=lake"}, {"a principal", "principal=root"}} {
		all := b.compare(1, own.contender(func(client *measure.Client) error {
			return timed(client, own.request("GET /audit?"+search.query, ""), "UPDATE_TABLE")
		}))
		b.report(measure.Row{Work: "Search that history by " + search.work, Ours: all[0]})
	}

	config := fmt.Sprintf("events:\n  hook: {type: webhook, url: %q, secret: %q, types: [table.committed]}\n", hook.url, testenv.RootSecret)
	telling := b.startBroker(localLake + config).catalog("lake")
	commits = b.raceWriters([]catalog{telling, lakes[0].named("no sink")}, writers, writers, small)
	b.report(measure.Faster("Commit with a webhook, 8 writers on 8 tables", commits[0], commits[1], noTarget))
	hook.mu.Lock()
	defer hook.mu.Unlock()
	if len(hook.delays) == 0 {
		b.Fatalf("the webhook got no event")
	}
	slices.Sort(hook.delays)
	b.gauge("From such a commit to its event's arrival, the median", hook.delays[len(hook.delays)/2].Seconds()*1000, "ms", noTarget)
}

// webhook notes how old each event is when it arrives.
type webhook struct {
	url    string
	mu     sync.Mutex
	delays []time.Duration
}

func (b *bench) startWebhook() *webhook {
	hook := new(webhook)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if body, err := io.ReadAll(request.Body); err == nil {
			hook.mu.Lock()
			defer hook.mu.Unlock()
			hook.delays = append(hook.delays, time.Since(gjson.GetBytes(body, "time").Time()))
		}
	}))
	b.Cleanup(server.Close)
	hook.url = server.URL
	return hook
}
