//go:build integration

package history_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

// BenchmarkCost reports the rate with history as a share of the rate without. Two brokers take turns, each with eight
// clients on a table of their own, and the median of the rounds counts. The clients call the handler without a socket.
// Packing runs beside requests, so the second figure, which charges it as if they waited for it, is a lower bound.
func BenchmarkCost(b *testing.B) {
	const clients = 8
	postgres := testenv.StartPostgres(b)
	for _, store := range []string{"SQLite", "PostgreSQL"} {
		var brokers [2]*brokertest.Broker
		for i, server := range []string{"  disable-history: true\n", ""} {
			if store == "PostgreSQL" {
				server += "  secret-key: the-key-of-this-benchmark\n  store: " + postgres.NewDatabase(b) + "\n"
			}
			brokers[i] = brokertest.Start(b, server+config)
			brokers[i].Root.CreateNamespace("lake", "sales")
			for client := range clients {
				brokers[i].Root.Post(tables, brokertest.Table(fmt.Sprint("t", client))).Want(http.StatusOK)
			}
		}
		for _, work := range []struct {
			name, method string
			each         int
		}{{"loads", http.MethodGet, 200}, {"commits", http.MethodPost, 5}} {
			b.Run(store+"/"+work.name, func(b *testing.B) {
				var shares []float64
				var withHistory time.Duration
				for round := 0; b.Loop(); round++ {
					var took [2]time.Duration
					for _, i := range []int{round % 2, 1 - round%2} {
						started := time.Now()
						var running sync.WaitGroup
						for client := range clients {
							running.Go(func() {
								for n := range work.each {
									body := fmt.Sprintf(`{"requirements":[],"updates":[{"action":"set-properties","updates":{"a":"%d %d"}}]}`, round, n)
									request, _ := http.NewRequest(work.method, fmt.Sprintf("/api/catalog/v1/%s/t%d", tables, client), strings.NewReader(body))
									request.Header = brokers[i].Root.Header
									answer := &httptest.ResponseRecorder{}
									if brokers[i].Server().ServeHTTP(answer, request); answer.Code != http.StatusOK {
										assert.Fail(b, "a request failed", answer.Code)
									}
								}
							})
						}
						running.Wait()
						took[i] = time.Since(started)
					}
					shares = append(shares, took[0].Seconds()/took[1].Seconds())
					withHistory += took[1]
				}
				require.NotEmpty(b, shares)
				slices.Sort(shares)
				share, started := 100*shares[len(shares)/2], time.Now()
				require.NoError(b, brokers[1].Server().Broker.History().Archive.Tidy(b.Context(), started.Add(2*time.Minute)))
				b.ReportMetric(share, "%-of-rate")
				b.ReportMetric(share*withHistory.Seconds()/(withHistory+time.Since(started)).Seconds(), "%-with-packing")
			})
		}
	}
}
