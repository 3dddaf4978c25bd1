package broker

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"icebroker/broker/history"
	"icebroker/internal/fault"
)

// metrics labels only with names that exist, so that no caller can make series at will.
type metrics struct {
	requests, upstream *prometheus.HistogramVec
	// The counters have no labels, so they start at zero and an alert sees their first step.
	unknownCommits, failedMints prometheus.Counter
	// series spares each request the hashing and checking of its labels.
	series sync.Map
}

func newMetrics(registerer prometheus.Registerer, b *Broker) *metrics {
	histogram := func(name, help string) *prometheus.HistogramVec {
		return promauto.With(registerer).NewHistogramVec(
			prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.0001, 4, 10)},
			[]string{"realm", "catalog", "operation", "outcome"})
	}
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(registerer).NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	promauto.With(registerer).NewGaugeFunc(prometheus.GaugeOpts{Name: "icebroker_requests_in_flight", Help: "Authenticated requests being served."},
		func() float64 { return float64(b.admission.InFlight()) })
	return &metrics{
		requests:       histogram("icebroker_request_seconds", "Time taken by operations."),
		upstream:       histogram("icebroker_upstream_seconds", "Time taken by calls to a federated catalog."),
		unknownCommits: counter("icebroker_commits_unknown_total", "Commits that were answered with CommitStateUnknownException."),
		failedMints:    counter("icebroker_mint_failures_total", "Requests for which a provider gave no storage credential."),
	}
}

// Timings returns the histogram of operations, by realm, catalog, operation and outcome.
func (b *Broker) Timings() prometheus.Collector { return b.metrics.requests }

// CountUnknownCommit notes that a client is not told whether its commit was applied.
func (b *Broker) CountUnknownCommit() { b.metrics.unknownCommits.Inc() }

func (m *metrics) observeRequest(entry *history.Entry, fromConsole bool) {
	labels := [4]string{entry.Realm, entry.Catalog, entry.Operation, entry.Outcome}
	if entry.Principal == "" {
		labels[0] = ""
	}
	if fromConsole {
		labels[1] = "" // looking at a catalog is not its traffic
	}
	observer, found := m.series.Load(labels)
	if !found {
		observer, _ = m.series.LoadOrStore(labels, m.requests.WithLabelValues(labels[0], labels[1], labels[2], labels[3]))
	}
	observer.(prometheus.Observer).Observe(time.Since(entry.Time).Seconds())
}

func (m *metrics) observeUpstream(realm, catalog, operation string, took time.Duration, err error) {
	outcome := "ok"
	if fault.IsRefusal(err) {
		outcome = history.Refused
	} else if err != nil {
		outcome = history.Failed
	}
	m.upstream.WithLabelValues(realm, catalog, operation, outcome).Observe(took.Seconds())
}
