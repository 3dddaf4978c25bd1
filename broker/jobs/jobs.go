// Package jobs is the one queue of background work. It is kept in the store, and shared by all replicas.
//
// A Kind names a sort of work and the function that does it. A Job is one piece of that work. A replica leases a job
// before it runs it and renews the lease while it does, so a job outlives the process that added or began it. A job may
// run more than once, and must be safe to.
//
// It may import internal.
package jobs

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"icebroker/internal/store"
)

// Kind is a sort of background work.
type Kind struct {
	// Name is also the scope of the store that holds the kind's jobs, after a slash.
	Name string
	// Run does a job. Its context ends if the lease is lost. A refusal ends the job; after any other error it runs again.
	Run func(context.Context, *Job) error
	// Every is set for jobs that recur: it is the pause between two runs. A refusal ends those too.
	Every time.Duration
}

func (k *Kind) key(name string) store.Key { return store.Key{Scope: "/" + k.Name, Name: name} }

// Job is one piece of work, as it is stored.
type Job struct {
	Realm string `json:"realm"`
	// CatalogID is the catalog that the job works on, if any. One catalog's jobs of one kind run in turn, so that an
	// upstream or a bucket that hangs delays no other's.
	CatalogID string `json:"catalog-id,omitempty"`
	// NotBeforeMS is the end of the lease while the job runs, and otherwise the time at which it is next due.
	NotBeforeMS int64 `json:"lease-ms,omitempty"`
	// Failures counts the latest runs that ended in an error. Unfinished counts those that began and never ended, as
	// when the job took the process down with it.
	Failures   int `json:"failures,omitempty"`
	Unfinished int `json:"unfinished,omitempty"`
	// LastError is the public message of the latest of the Failures.
	LastError string `json:"last-error,omitempty"`
	// Details is a JSON object whose members belong to the kind.
	Details jsontext.Value `json:",embed"`
}

// Queue runs the jobs of the kinds that are registered with it. It is safe for concurrent use.
type Queue struct {
	store store.Store
	// lease is how long a replica that falls silent keeps a job.
	lease             time.Duration
	setAside, failing *prometheus.GaugeVec
	givenUp           *prometheus.CounterVec

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	wakers  sync.Map // *Kind → chan struct{}
}

// NewQueue returns a Queue that runs until Close.
func NewQueue(s store.Store, lease time.Duration, metrics prometheus.Registerer) *Queue {
	q := &Queue{store: s, lease: lease}
	q.ctx, q.stop = context.WithCancel(context.Background())
	q.setAside = promauto.With(metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "icebroker_jobs_set_aside", Help: "Background jobs that kept failing, and are now tried only once a day.",
	}, []string{"kind"})
	q.failing = promauto.With(metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "icebroker_jobs_failing", Help: "Background jobs whose last run failed.",
	}, []string{"kind"})
	q.givenUp = promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "icebroker_jobs_given_up_total", Help: "Background jobs that ended unfinished, because trying again could not help.",
	}, []string{"kind"})
	return q
}

// Register starts running a kind's jobs, those that earlier processes left included.
func (q *Queue) Register(kind *Kind) {
	wake := make(chan struct{}, 1)
	q.wakers.Store(kind, wake)
	q.givenUp.WithLabelValues(kind.Name) // so that the first one shows as an increase
	q.wake(kind)
	busy := new(sync.Map)
	q.repeat(kind.Name, q.lease/3, wake, func(ctx context.Context) error { return q.startDue(ctx, kind, busy) })
}

// Add stores a job under a name, unless the kind has one of that name already. The members of details, which is a
// struct or nil, become the job's Details.
func (q *Queue) Add(ctx context.Context, kind *Kind, name string, job Job, details any) (err error) {
	if details != nil {
		if job.Details, err = json.Marshal(details); err != nil {
			return err
		}
	}
	if _, err := q.save(ctx, kind.key(name), store.Absent, &job); err != nil && !errors.Is(err, store.ErrConflict) {
		return err
	}
	q.wake(kind)
	return nil
}

// Tick runs upkeep of this process's own memory at an interval. That needs neither the store nor a lease.
func (q *Queue) Tick(name string, interval time.Duration, upkeep func(context.Context) error) {
	q.repeat(name, interval, nil, upkeep)
}

// Close interrupts the jobs that are running, and hands them back for another replica or the next start.
func (q *Queue) Close() {
	q.stop()
	q.workers.Wait()
}

func (q *Queue) repeat(name string, interval time.Duration, wake <-chan struct{}, do func(context.Context) error) {
	q.workers.Go(func() {
		for {
			select {
			case <-q.ctx.Done():
				return
			case <-wake:
			case <-time.After(interval):
			}
			began := time.Now()
			if err := do(q.ctx); err != nil && q.ctx.Err() == nil {
				slog.Warn("background work failed and will run again", "work", name, "error", err)
			}
			// Each new job asks for another look at the whole queue, so a long queue must not keep a core busy.
			select {
			case <-q.ctx.Done():
			case <-time.After(min(4*time.Since(began), interval)):
			}
		}
	})
}

func (q *Queue) wake(kind *Kind) {
	if waker, registered := q.wakers.Load(kind); registered {
		select {
		case waker.(chan struct{}) <- struct{}{}:
		default:
		}
	}
}

func (q *Queue) save(ctx context.Context, key store.Key, expect store.Version, job *Job) (store.Version, error) {
	value, err := json.Marshal(job)
	if err != nil {
		return store.Absent, err
	}
	return q.store.Apply(ctx, store.Batch{Writes: []store.Write{{Key: key, Expect: expect, Value: value}}})
}
