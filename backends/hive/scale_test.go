//go:build integration

package hive

import (
	"fmt"
	"sync/atomic"
	"testing"

	"icebroker/backends"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

// seeded is a metastore with one database of many tables, behind a proxy that counts.
type seeded struct {
	testenv.Seed
	proxy *testenv.Proxy
	calls atomic.Int64
}

func startSeeded(t testing.TB, tables int) *seeded {
	s := &seeded{Seed: testenv.Seed{Warehouse: "file://" + t.TempDir(), Databases: 1, TablesEach: tables}}
	s.proxy = testenv.StartProxy(t, testenv.MetastoreSetup{SQL: s.SQL()}.Start(t).Addr)
	s.proxy.Inject(func([]byte) testenv.Fault { s.calls.Add(1); return testenv.Pass })
	return s
}

func (s *seeded) replica(t testing.TB) *broker {
	b := connect(t, settings.Connection{URI: "thrift://" + s.proxy.Addr}, s.Warehouse)
	b.namespace = model.Namespace{s.Database(0)}
	return b
}

// cost returns the calls that work makes, and the bytes of their replies.
func (s *seeded) cost(work func()) (calls, bytes int64) {
	calls, bytes = s.calls.Load(), s.proxy.ReplyBytes()
	work()
	return s.calls.Load() - calls, s.proxy.ReplyBytes() - bytes
}

// listTables asks the replicas for pages in turn.
func listTables(size int, replicas ...*broker) (names []string) {
	for i, page := 0, (backends.Page{Size: size}); i == 0 || page.Token != ""; i++ {
		b := replicas[i%len(replicas)]
		listing, err := b.List(b.t.Context(), model.KindTable, b.namespace, page)
		b.NoError(err)
		names, page.Token = append(names, listing.Names...), listing.Next
	}
	return names
}

func TestIntegrationManyTables(t *testing.T) {
	const count = 1000
	s := startSeeded(t, count)
	s.WriteFiles(t)
	b, other := s.replica(t), s.replica(t)

	var whole []string
	calls, wholeBytes := s.cost(func() { whole = listTables(0, b) })
	b.Len(whole, count)
	b.LessOrEqual(calls, int64(4))
	_, pagedBytes := s.cost(func() { b.Equal(whole, listTables(50, b, other)) })
	b.Less(pagedBytes, 3*wholeBytes, "each of two replicas fetches the names once for twenty pages")

	calls, _ = s.cost(func() { b.Len(b.survey(), count) })
	b.LessOrEqual(calls, int64(count/batchSize+2))

	last := b.id(s.Table(0, count-1))
	b.NoError(b.update(last, setProperty("k", "v")), "a seeded table is a real one")
	b.NoError(b.Drop(t.Context(), model.KindTable, last, false))
	b.create("u")
	b.Equal(append(whole[:count-1], "u"), listTables(50, other), "a new listing is never served from an earlier one")
}

func BenchmarkManyTables(b *testing.B) {
	for _, count := range []int{25_000, 50_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			s := startSeeded(b, count)
			measure := func(name string, work func(*broker) int) {
				b.Run(name, func(b *testing.B) {
					replica := s.replica(b)
					calls, bytes := s.cost(func() {
						for b.Loop() {
							replica.Equal(count, work(replica))
						}
					})
					b.ReportMetric(float64(calls)/float64(b.N), "calls/op")
					b.ReportMetric(float64(bytes)/float64(b.N), "reply-bytes/op")
				})
			}
			measure("list", func(replica *broker) int { return len(listTables(0, replica)) })
			measure("list-by-100", func(replica *broker) int { return len(listTables(100, replica)) })
			measure("survey", func(replica *broker) int { return len(replica.survey()) })
		})
	}
}
