//go:build integration

package replicatest

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

// service is like one of Kubernetes: it spreads new connections over its endpoints, and leaves open ones where they are.
type service struct {
	endpoints atomic.Pointer[[]*testenv.Broker]
	dialed    atomic.Int64
}

func (s *service) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	endpoints := *s.endpoints.Load()
	chosen := endpoints[int(s.dialed.Add(1))%len(endpoints)]
	return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(chosen.URL, "http://"))
}

// writeUntil commits to a table over one connection, without retries, and returns the last snapshot.
func (s *service) writeUntil(stop context.Context, header http.Header, table string, commits *atomic.Int64) (snapshot int64, _ error) {
	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{DialContext: s.dial}}
	defer client.CloseIdleConnections()
	for ; stop.Err() == nil; snapshot++ {
		request, err := http.NewRequest(http.MethodPost, "http://127.0.0.1"+table, strings.NewReader(replaceSnapshot(snapshot, snapshot+1, snapshot+1)))
		if err != nil {
			return snapshot, err
		}
		request.Header, request.GetBody = header, nil // so that the transport cannot send it again
		response, err := client.Do(request)
		if err != nil {
			return snapshot, err
		}
		answer, err := io.ReadAll(response.Body)
		if _ = response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
			return snapshot, fmt.Errorf("%s: %s: %w", response.Status, answer, err)
		}
		commits.Add(1)
	}
	return snapshot, nil
}

func TestIntegrationARollingRestartFailsNoRequest(t *testing.T) {
	warehouse, store, redis := testenv.TempDir(t), testenv.SharedPostgres(t).NewDatabase(t), "redis: "+testenv.StartRedis(t).URL
	start := func() *testenv.Broker { return replica(t, warehouse, store, redis, "shutdown-delay: 4s") }
	running, front := []*testenv.Broker{start(), start(), start()}, &service{}
	front.endpoints.Store(new(slices.Clone(running)))
	root := signIn(t, running[0], "root").With("Content-Type", "application/json")
	root.CreateNamespace("lake", "sales")

	var writers sync.WaitGroup
	var commits atomic.Int64
	writing, stop := context.WithCancel(t.Context())
	defer func() { stop(); writers.Wait() }()
	last := make([]int64, 9)
	for i := range last {
		root.Post(tablesPath("sales"), brokertest.Table(fmt.Sprint("t", i))).Want(http.StatusOK)
		writers.Go(func() {
			var err error
			last[i], err = front.writeUntil(writing, root.Header, fmt.Sprint(tablesPath("sales"), "/t", i), &commits)
			assert.NoError(t, err)
		})
	}
	for i, old := range running {
		before := commits.Load()
		running[i] = start()
		front.endpoints.Store(new(slices.Clone(running)))
		old.Stop(syscall.SIGTERM)
		require.Greater(t, commits.Load(), before)
	}
	stop()
	writers.Wait()

	t.Logf("%d commits over %d connections", commits.Load(), front.dialed.Load())
	require.GreaterOrEqual(t, front.dialed.Load(), int64(2*len(last)), "every writer had to move")
	for i, snapshot := range last {
		loaded := at(root, running[0]).Get(fmt.Sprint(tablesPath("sales"), "/t", i)).Want(http.StatusOK)
		assert.Equal(t, snapshot, loaded.Get("metadata.refs.main.snapshot-id").Int())
	}
}
