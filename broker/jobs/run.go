package jobs

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"icebroker/internal/fault"
	"icebroker/internal/store"
)

const (
	// A job is set aside after this many runs in a row that failed, or that never ended.
	maxFailures   = 8
	maxUnfinished = 3
	setAsidePause = 24 * time.Hour
	// maxBatch bounds the jobs of one catalog that are held in memory. The rest follow when those are done.
	maxBatch = 1000
)

func (j *Job) isSetAside() bool { return j.Failures >= maxFailures || j.Unfinished >= maxUnfinished }

// storedJob is a job with the version at which this replica last saw it.
type storedJob struct {
	Job
	key     store.Key
	version store.Version
}

// startDue starts a worker for each catalog that has jobs due, unless busy has one for it already.
func (q *Queue) startDue(ctx context.Context, kind *Kind, busy *sync.Map) error {
	due, setAside, failing := map[string][]*storedJob{}, 0, 0
	for record, err := range store.Each(ctx, q.store, store.Range{Scope: kind.key("").Scope}) {
		if err != nil {
			return err
		}
		job := &storedJob{key: record.Key, version: record.Version}
		if json.Unmarshal(record.Value, &job.Job) != nil {
			setAside++ // a damaged record must not hold up the others
			continue
		}
		if job.isSetAside() {
			setAside++
		}
		if job.Failures > 0 {
			failing++
		}
		if time.Now().UnixMilli() >= job.NotBeforeMS && len(due[job.CatalogID]) < maxBatch {
			due[job.CatalogID] = append(due[job.CatalogID], job)
		}
	}
	q.setAside.WithLabelValues(kind.Name).Set(float64(setAside))
	q.failing.WithLabelValues(kind.Name).Set(float64(failing))
	for catalog, jobs := range due {
		if _, taken := busy.LoadOrStore(catalog, true); !taken {
			q.workers.Go(func() {
				err := q.runAll(ctx, kind, jobs)
				if busy.Delete(catalog); err == nil {
					q.wake(kind) // for those that came meanwhile
				} else if ctx.Err() == nil {
					slog.Warn("the store failed to record a background job", "kind", kind.Name, "error", err)
				}
			})
		}
	}
	return nil
}

// runAll fails only if the store does. A conflict means that another replica has the job.
func (q *Queue) runAll(ctx context.Context, kind *Kind, jobs []*storedJob) error {
	for _, job := range jobs {
		if err := q.run(ctx, kind, job); err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return ctx.Err()
}

func (q *Queue) run(ctx context.Context, kind *Kind, job *storedJob) error {
	// The run is counted before it begins, because one that exhausts the memory cannot count itself afterwards.
	job.Unfinished++
	lease := q.lease
	if job.Unfinished >= maxUnfinished && kind.Every == 0 {
		lease = setAsidePause
	}
	if err := q.postpone(ctx, job, lease); err != nil {
		return err
	}
	failure := q.whileLeased(ctx, job, lease, kind.Run)
	job.Unfinished = 0
	stopping, ctx := ctx.Err() != nil, context.WithoutCancel(ctx)
	switch {
	case failure != nil && stopping:
		return q.postpone(ctx, job, 0)
	case failure == nil && kind.Every > 0:
		job.Failures, job.LastError = 0, ""
		return q.postpone(ctx, job, kind.Every)
	case failure == nil || fault.IsRefusal(failure):
		if failure != nil {
			q.givenUp.WithLabelValues(kind.Name).Inc()
			slog.Warn("a background job is given up", "kind", kind.Name, "job", job.key.Name, "error", failure)
		}
		_, err := q.store.Apply(ctx, store.Batch{Writes: []store.Write{{Action: store.Delete, Key: job.key, Expect: job.version}}})
		return err
	}
	job.Failures++
	job.LastError = strings.ToValidUTF8(fault.Shorten(fault.From(failure).Message, fault.MaxMessageSize), "")
	pause := q.retryPause(kind, &job.Job)
	slog.Warn("a background job failed", "kind", kind.Name, "job", job.key.Name, "next-run-in", pause.String(), "error", failure)
	return q.postpone(ctx, job, pause)
}

func (q *Queue) retryPause(kind *Kind, job *Job) time.Duration {
	pause := setAsidePause
	if !job.isSetAside() {
		pause = q.lease << (job.Failures - 1)
	}
	if kind.Every > 0 {
		return min(pause, kind.Every)
	}
	return pause
}

// whileLeased renews the lease until run returns, and interrupts run if a renewal fails.
func (q *Queue) whileLeased(ctx context.Context, job *storedJob, lease time.Duration, run func(context.Context, *Job) error) error {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	done, given := make(chan error, 1), job.Job
	go func() { done <- run(ctx, &given) }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(q.lease / 3):
			if q.postpone(ctx, job, lease) != nil {
				interrupt()
				return <-done
			}
		}
	}
}

func (q *Queue) postpone(ctx context.Context, job *storedJob, pause time.Duration) error {
	job.NotBeforeMS = time.Now().Add(pause).UnixMilli()
	version, err := q.save(ctx, job.key, job.version, &job.Job)
	if err == nil {
		job.version = version
	}
	return err
}
