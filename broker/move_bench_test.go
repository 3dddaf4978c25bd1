package broker_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
)

const twoNativeCatalogs = `
catalogs:
  old: {storage: {warehouse: "file://$DIR/lake"}}
  new: {storage: {warehouse: "file://$DIR/lake"}}
`

func startWithTables(b *testing.B, tables int) *bt.Broker {
	broker := bt.Start(b, twoNativeCatalogs)
	broker.Root.CreateNamespace("old", "db")
	for i := range tables {
		broker.Root.Post("old/namespaces/db/tables", bt.Table(fmt.Sprint("t", i))).Want(200)
	}
	return broker
}

func moveOrFail(root *bt.Client, from, to string, levels ...string) {
	body := map[string]any{"source": append([]string{from}, levels...), "destination": append([]string{to}, levels...)}
	route := ownAPI + from + "/moves/" + root.Post("/api/icebroker/v1/moves", body).Want(200).Get("id").Str
	for !root.Get(route).Want(200, `"skipped":0`).Get("done").Bool() {
		time.Sleep(20 * time.Millisecond)
	}
}

// The operation is the move of one table of a namespace.
func BenchmarkMoveNamespace(b *testing.B) {
	broker := startWithTables(b, b.N)
	b.ResetTimer()
	moveOrFail(broker.Root, "old", "new", "db")
}

// Reports the longest that a commit took while its table moved there and back ten times.
func BenchmarkMoveBesideCommits(b *testing.B) {
	broker := startWithTables(b, 1)
	ctx, stop := context.WithCancel(b.Context())
	longest := make(chan time.Duration)
	go func() {
		var most time.Duration
		defer func() { longest <- most }()
		for i := 0; ctx.Err() == nil; i++ {
			began := time.Now()
			broker.Root.Post("old/namespaces/db/tables/t0", update(setProperty("k", fmt.Sprint(i)))).Want(200)
			most = max(most, time.Since(began))
			time.Sleep(2 * time.Millisecond)
		}
	}()
	for range 10 {
		moveOrFail(broker.Root, "old", "new", "db", "t0")
		moveOrFail(broker.Root, "new", "old", "db", "t0")
	}
	stop()
	b.ReportMetric(float64((<-longest).Milliseconds()), "ms-longest-commit")
}

// Reports the rate of loads by the old name as a share of that by the new, over HTTP and in alternation.
func BenchmarkMoveThenLoad(b *testing.B) {
	broker := startWithTables(b, 1)
	moveOrFail(broker.Root, "old", "new", "db")
	var spent [2]time.Duration
	for b.Loop() {
		for i, catalog := range []string{"new", "old"} {
			request := httptest.NewRequest(http.MethodGet, broker.URL+"/api/catalog/v1/"+catalog+"/namespaces/db/tables/t0", nil)
			request.Header, request.RequestURI = broker.Root.Header, ""
			began := time.Now()
			response, err := http.DefaultClient.Do(request)
			require.NoError(b, err)
			_, _ = io.Copy(io.Discard, response.Body)
			spent[i] += time.Since(began)
			require.NoError(b, response.Body.Close())
			require.Equal(b, http.StatusOK, response.StatusCode)
		}
	}
	b.ReportMetric(100*spent[0].Seconds()/spent[1].Seconds(), "%-of-direct-rate")
}
