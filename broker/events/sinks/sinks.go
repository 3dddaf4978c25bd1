// Package sinks delivers the events in the outbox to webhooks and to Kafka.
//
// Deliveries runs one leased job for each sink, so one replica at a time sends its events, and a sink that is down holds
// up no other. An event leaves its queue only when the sink has confirmed it.
//
// It may import broker/events, broker/jobs, policy and internal.
package sinks

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/prometheus/client_golang/prometheus"

	"icebroker/broker/events"
	"icebroker/broker/jobs"
	"icebroker/internal/store"
	"icebroker/policy"
)

const (
	// lease is shorter than that of other jobs, because a killed replica holds up its sinks for that long.
	lease = 6 * time.Second
	// watchInterval is how often a replica looks for new sinks, and readdInterval how often it makes sure of a known one's job.
	watchInterval, readdInterval = time.Second, 30 * time.Second
)

// Deliveries sends every realm's events.
type Deliveries struct {
	outbox    *events.Outbox
	authority *policy.Authority
	jobs      *jobs.Queue
	kind      *jobs.Kind

	mu    sync.Mutex
	known map[sinkName]knownSink
}

type sinkName struct{ realm, sink string }

type knownSink struct {
	added  time.Time
	status events.Status
}

// details are those of a sink's job.
type details struct {
	Sink string `json:"sink"`
}

// Start returns Deliveries, which the caller must Close. They are also a collector of metrics.
func Start(s store.Store, outbox *events.Outbox, authority *policy.Authority) *Deliveries {
	d := &Deliveries{outbox: outbox, authority: authority, jobs: jobs.NewQueue(s, lease, nil)}
	d.kind = &jobs.Kind{Name: "deliveries", Every: watchInterval, Run: d.run}
	d.jobs.Register(d.kind)
	d.jobs.Tick("watch the sinks of events", watchInterval, d.watch)
	return d
}

// Close hands the sinks over to another replica, or to the next start.
func (d *Deliveries) Close() error {
	d.jobs.Close()
	return nil
}

// watch gives each sink its job, and reads its status.
func (d *Deliveries) watch(ctx context.Context) error {
	realms, err := d.authority.Realms(ctx)
	if err != nil {
		return err
	}
	known := map[sinkName]knownSink{}
	for _, realm := range realms {
		directory, failure := d.authority.Directory(ctx, realm)
		if err = errors.Join(err, failure); failure != nil {
			continue
		}
		for sink := range events.SinksOf(directory) {
			name := sinkName{realm, sink}
			known[name], failure = d.watchSink(ctx, name)
			err = errors.Join(err, failure)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.known = known
	return err
}

func (d *Deliveries) watchSink(ctx context.Context, name sinkName) (knownSink, error) {
	known := d.known[name]
	if time.Since(known.added) > readdInterval {
		// Jobs with different catalog ids run side by side.
		id := name.realm + "/" + name.sink
		if err := d.jobs.Add(ctx, d.kind, id, jobs.Job{Realm: name.realm, CatalogID: id}, details{name.sink}); err != nil {
			return known, err
		}
		known.added = time.Now()
	}
	status, err := d.outbox.Queue(name.realm, name.sink).Status(ctx)
	if err == nil {
		known.status = status
	}
	return known, err
}

func (d *Deliveries) run(ctx context.Context, job *jobs.Job) error {
	var of details
	if err := json.Unmarshal(job.Details, &of); err != nil {
		return err
	}
	return (&delivery{sinkName: sinkName{job.Realm, of.Sink}, authority: d.authority, queue: d.outbox.Queue(job.Realm, of.Sink)}).run(ctx)
}

var (
	labels        = []string{"realm", "sink"}
	backlogMetric = prometheus.NewDesc("icebroker_events_backlog", "Events that wait for a sink.", labels, nil)
	delayMetric   = prometheus.NewDesc("icebroker_events_delay_seconds", "How long the oldest of them has waited.", labels, nil)
	lostMetric    = prometheus.NewDesc("icebroker_events_lost_total", "Events that were given up because the backlog was full.", labels, nil)
)

// Describe implements prometheus.Collector.
func (*Deliveries) Describe(out chan<- *prometheus.Desc) {
	out <- backlogMetric
	out <- delayMetric
	out <- lostMetric
}

// Collect implements prometheus.Collector. Every replica reports every sink.
func (d *Deliveries) Collect(out chan<- prometheus.Metric) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for name, known := range d.known {
		var delay time.Duration
		if known.status.Backlog > 0 {
			delay = max(0, time.Since(known.status.Oldest))
		}
		out <- prometheus.MustNewConstMetric(backlogMetric, prometheus.GaugeValue, float64(known.status.Backlog), name.realm, name.sink)
		out <- prometheus.MustNewConstMetric(delayMetric, prometheus.GaugeValue, delay.Seconds(), name.realm, name.sink)
		out <- prometheus.MustNewConstMetric(lostMetric, prometheus.CounterValue, float64(known.status.Lost), name.realm, name.sink)
	}
}
