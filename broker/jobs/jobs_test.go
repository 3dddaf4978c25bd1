package jobs

import (
	"context"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/store"
	"icebroker/internal/store/storetest"
)

func replica(t *testing.T, s store.Store, lease time.Duration, kind *Kind) *Queue {
	q := NewQueue(s, lease, prometheus.NewRegistry())
	t.Cleanup(q.Close)
	q.Register(kind)
	return q
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, 30*time.Second, 5*time.Millisecond)
}

func stored(t *testing.T, s store.Store, kind *Kind, name string) *Job {
	record, err := s.Get(t.Context(), kind.key(name))
	require.NoError(t, err)
	var job *Job
	if record.Version != store.Absent {
		require.NoError(t, json.Unmarshal(record.Value, &job))
	}
	return job
}

func TestOneReplicaRunsAJobThatOutlastsItsLease(t *testing.T) {
	const lease = 1500 * time.Millisecond
	var runs atomic.Int32
	s, kind := storetest.New(t), &Kind{Name: "work", Run: func(_ context.Context, job *Job) error {
		runs.Add(1)
		assert.JSONEq(t, `{"file":"a"}`, string(job.Details))
		time.Sleep(lease * 3 / 2)
		return nil
	}}
	replica(t, s, lease, kind)
	require.NoError(t, replica(t, s, lease, kind).Add(t.Context(), kind, "j", Job{}, map[string]string{"file": "a"}))
	eventually(t, func() bool { return stored(t, s, kind, "j") == nil })
	assert.EqualValues(t, 1, runs.Load())
}

func TestAStoppedReplicaHandsItsJobBack(t *testing.T) {
	began := make(chan struct{})
	s, kind := storetest.New(t), &Kind{Name: "work", Run: func(ctx context.Context, _ *Job) error {
		close(began)
		<-ctx.Done()
		return ctx.Err()
	}}
	first := replica(t, s, time.Hour, kind)
	require.NoError(t, first.Add(t.Context(), kind, "j", Job{}, nil))
	<-began
	first.Close()
	require.NotNil(t, stored(t, s, kind, "j"))
	replica(t, s, time.Hour, &Kind{Name: "work", Run: func(context.Context, *Job) error { return nil }})
	eventually(t, func() bool { return stored(t, s, kind, "j") == nil })
}

func TestAHungCatalogDelaysNoOther(t *testing.T) {
	s, kind := storetest.New(t), &Kind{Name: "work", Run: func(ctx context.Context, job *Job) error {
		if job.CatalogID == "hung" {
			<-ctx.Done()
		}
		return ctx.Err()
	}}
	q := replica(t, s, time.Hour, kind)
	require.NoError(t, q.Add(t.Context(), kind, "a", Job{CatalogID: "hung"}, nil))
	require.NoError(t, q.Add(t.Context(), kind, "b", Job{CatalogID: "well"}, nil))
	eventually(t, func() bool { return stored(t, s, kind, "b") == nil })
	assert.NotNil(t, stored(t, s, kind, "a"))
}

func TestAJobThatKeepsFailingIsSetAsideAndARefusedOneEnds(t *testing.T) {
	s, kind := storetest.New(t), &Kind{Name: "work", Run: func(_ context.Context, job *Job) error {
		return map[string]error{"failing": io.EOF, "limited": fault.RateLimited.New("later"), "refused": fault.Forbidden.New("no")}[job.Realm]
	}}
	q := replica(t, s, 6*time.Millisecond, kind)
	for _, name := range []string{"failing", "limited", "refused"} {
		require.NoError(t, q.Add(t.Context(), kind, name, Job{Realm: name}, nil))
	}
	eventually(t, func() bool { return testutil.ToFloat64(q.setAside.WithLabelValues("work")) == 2 })
	eventually(t, func() bool { return testutil.ToFloat64(q.failing.WithLabelValues("work")) == 2 })
	assert.Nil(t, stored(t, s, kind, "refused"))
	assert.Equal(t, 1.0, testutil.ToFloat64(q.givenUp.WithLabelValues("work")))
	assert.WithinDuration(t, time.Now().Add(setAsidePause), time.UnixMilli(stored(t, s, kind, "failing").NotBeforeMS), time.Minute)
}

func TestAJobThatKeepsTakingTheProcessDownIsSetAsideBeforeItRuns(t *testing.T) {
	s, seen := storetest.New(t), make(chan *Job)
	kind := &Kind{Name: "work"}
	kind.Run = func(context.Context, *Job) error {
		seen <- stored(t, s, kind, "j")
		return nil
	}
	require.NoError(t, replica(t, s, time.Second, kind).Add(t.Context(), kind, "j", Job{Unfinished: maxUnfinished - 1}, nil))
	leftByACrash := <-seen
	assert.True(t, leftByACrash.isSetAside())
	assert.WithinDuration(t, time.Now().Add(setAsidePause), time.UnixMilli(leftByACrash.NotBeforeMS), time.Minute)
}

func TestARecurringJobStays(t *testing.T) {
	var runs atomic.Int32
	s, kind := storetest.New(t), &Kind{Name: "work", Every: time.Millisecond, Run: func(context.Context, *Job) error {
		runs.Add(1)
		return nil
	}}
	require.NoError(t, replica(t, s, 30*time.Millisecond, kind).Add(t.Context(), kind, "j", Job{}, nil))
	eventually(t, func() bool { return runs.Load() >= 3 })
	assert.NotNil(t, stored(t, s, kind, "j"))
}

func TestABacklogHoldsOneRealmsJobsAndTheirLastError(t *testing.T) {
	kind := &Kind{Name: "work", Run: func(context.Context, *Job) error { return fault.Unavailable.Wrap(io.EOF, "The bucket is away") }}
	q := replica(t, storetest.New(t), time.Hour, kind)
	for name, realm := range map[string]string{"a": "ours", "b": "ours", "c": "theirs"} {
		require.NoError(t, q.Add(t.Context(), kind, name, Job{Realm: realm, CatalogID: realm}, nil))
	}
	want := []*Backlog{{Kind: "work", CatalogID: "ours", Jobs: 2, Failing: 2, LastError: "The bucket is away"}}
	eventually(t, func() bool {
		got, err := q.Backlogs(t.Context(), "ours")
		return err == nil && assert.ObjectsAreEqual(want, got)
	})
}
