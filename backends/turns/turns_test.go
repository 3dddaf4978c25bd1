package turns_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/backends/turns"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/internal/store/storetest"
)

var (
	orders, items = []model.Ident{{Name: "orders"}}, []model.Ident{{Name: "items"}}
	errUnknown    = fault.StateUnknown.New("no reply")
	errConflict   = fault.CommitFailed.New("the table is locked")
)

// replica reaches the store by a link that a test can break. The tests run on synctest's clock.
type replica struct {
	store.Store
	turns.Tables
	own            *turns.Replica
	writes         atomic.Int32
	cut, loseReply atomic.Bool
}

func (r *replica) Apply(ctx context.Context, batch store.Batch) (store.Version, error) {
	if r.cut.Load() {
		return store.Absent, store.Unavailable(assert.AnError)
	}
	r.writes.Add(1)
	version, err := r.Store.Apply(ctx, batch)
	if err == nil && r.loseReply.Swap(false) {
		return store.Absent, store.Unknown(assert.AnError)
	}
	return version, err
}

func withReplicas(t *testing.T, test func(t *testing.T, a, b *replica)) {
	synctest.Test(t, func(t *testing.T) {
		shared := storetest.New(t)
		start := func() *replica {
			r := &replica{Store: shared}
			r.own = turns.NewReplica(r)
			r.Tables = r.own.Tables("upstream", 30*time.Second)
			t.Cleanup(r.own.Close)
			return r
		}
		test(t, start(), start())
	})
}

func (r *replica) commit(ctx context.Context, body string, answer error) error {
	return r.Commit(ctx, orders, [][]byte{[]byte(body)}, lasting(0, answer))
}

func lasting(duration time.Duration, answer error) func(context.Context) error {
	return func(context.Context) error {
		time.Sleep(duration)
		return answer
	}
}

func (r *replica) records(t *testing.T) []store.Record {
	synctest.Wait()
	records, err := r.List(t.Context(), store.Range{Scope: "/turns"})
	require.NoError(t, err)
	return records
}

func TestOneHolderAtATime(t *testing.T) {
	withReplicas(t, func(t *testing.T, a, b *replica) {
		holders := map[string]*atomic.Int32{"orders": {}, "items": {}}
		choices := [][]model.Ident{orders, items, {orders[0], items[0]}, {items[0], orders[0], items[0]}}
		var clients sync.WaitGroup
		for seed, r := range []*replica{a, b, a, b, a, b} {
			clients.Go(func() {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				for range 15 {
					ids := choices[random.IntN(len(choices))]
					assert.NoError(t, r.Run(t.Context(), ids, func(context.Context) error {
						for _, id := range ids[:min(2, len(ids))] {
							assert.EqualValues(t, 1, holders[id.Name].Add(1))
							defer holders[id.Name].Add(-1)
						}
						time.Sleep(10 * time.Millisecond)
						return nil
					}))
				}
			})
		}
		clients.Wait()
		require.Empty(t, a.records(t))
	})
}

func TestABusyReplicaLetsAnotherIn(t *testing.T) {
	withReplicas(t, func(t *testing.T, a, b *replica) {
		var clients sync.WaitGroup
		var done atomic.Int32
		for range 10 {
			clients.Go(func() {
				assert.NoError(t, a.Run(t.Context(), orders, lasting(time.Second, nil)))
				done.Add(1)
			})
		}
		synctest.Wait()
		require.NoError(t, b.commit(t.Context(), "x", nil))
		require.EqualValues(t, 1, done.Load())
		clients.Wait()
	})
}

func TestACommitCostsTwoWritesAndLeavesNothing(t *testing.T) {
	withReplicas(t, func(t *testing.T, a, _ *replica) {
		require.NoError(t, a.commit(t.Context(), "x", nil))
		require.Empty(t, a.records(t))
		require.EqualValues(t, 2, a.writes.Load())
	})
}

func TestAHolderDoesNotWaitForItself(t *testing.T) {
	withReplicas(t, func(t *testing.T, a, b *replica) {
		var kept context.Context
		require.NoError(t, a.Run(t.Context(), orders, func(ctx context.Context) error {
			kept = context.WithoutCancel(ctx)
			for range 2 {
				require.Equal(t, errConflict, a.commit(ctx, "x", errConflict))
			}
			require.Equal(t, errUnknown, a.commit(ctx, "y", errUnknown))
			return a.Commit(ctx, []model.Ident{orders[0], items[0]}, nil, lasting(0, nil))
		}))
		require.True(t, fault.Is(b.commit(t.Context(), "y", errConflict), fault.StateUnknown))
		require.NoError(t, b.Run(t.Context(), orders, func(context.Context) error {
			require.True(t, fault.Is(a.commit(kept, "x", nil), fault.Unavailable), "that context no longer holds the turn")
			return nil
		}))
	})
}

func TestALongCommitKeepsItsTurnAfterItsCallerLeft(t *testing.T) {
	withReplicas(t, func(t *testing.T, a, b *replica) {
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var clients sync.WaitGroup
		clients.Go(func() { assert.NoError(t, a.Commit(impatient, orders, nil, lasting(time.Minute, nil))) })
		synctest.Wait()
		require.ErrorContains(t, b.commit(t.Context(), "x", nil), "Gave up waiting for earlier changes to orders")
		require.NoError(t, b.Run(t.Context(), items, lasting(0, nil)))
		clients.Wait()
	})
}

func TestASilentReplicaLosesItsTurnButItsCommitIsRemembered(t *testing.T) {
	withReplicas(t, func(t *testing.T, a, b *replica) {
		var clients sync.WaitGroup
		clients.Go(func() {
			err := a.Commit(t.Context(), orders, [][]byte{[]byte("x")}, func(ctx context.Context) error {
				a.cut.Store(true)
				time.Sleep(time.Minute)
				assert.Error(t, ctx.Err())
				return nil
			})
			assert.True(t, fault.Is(err, fault.StateUnknown), "another commit ran beside it")
		})
		synctest.Wait()
		require.Equal(t, errConflict, b.commit(t.Context(), "y", errConflict))
		require.True(t, fault.Is(b.commit(t.Context(), "x", errConflict), fault.StateUnknown))
		clients.Wait()
	})
}

func TestNoReplicaRefusesACommitThatMayStillLand(t *testing.T) {
	withReplicas(t, func(t *testing.T, a, b *replica) {
		ctx := t.Context()
		require.Equal(t, errUnknown, a.commit(ctx, "x", errUnknown))
		require.Equal(t, errUnknown, a.commit(ctx, "y", errUnknown))
		for _, answer := range []error{errConflict, fault.RateLimited.New("slow down"), errConflict} {
			require.True(t, fault.Is(b.commit(ctx, "x", answer), fault.StateUnknown))
			require.Equal(t, answer, b.commit(ctx, "another", answer))
		}
		require.NoError(t, b.commit(ctx, "x", nil))
		require.Equal(t, errConflict, a.commit(ctx, "x", errConflict))

		require.NoError(t, a.own.Sweep(ctx, time.Now()))
		require.Len(t, a.records(t), 1)
		time.Sleep(11 * time.Minute)
		require.NoError(t, a.own.Sweep(ctx, time.Now()))
		require.Empty(t, a.records(t))
	})
}

func TestAFailingStoreSendsNothingAndHoldsNoOneUp(t *testing.T) {
	withReplicas(t, func(t *testing.T, a, _ *replica) {
		for _, failure := range []*atomic.Bool{&a.loseReply, &a.cut} {
			failure.Store(true)
			err := a.commit(t.Context(), "x", nil)
			require.True(t, fault.Is(err, fault.Unavailable))
			require.NotErrorIs(t, err, fault.StateUnknown)
			require.Empty(t, a.records(t))
		}
	})
}

func TestAnUntraceableCommitIsNotRefusedOnceApplied(t *testing.T) {
	withReplicas(t, func(t *testing.T, a, b *replica) {
		commit := func(r *replica, body string, answer error) error {
			return r.Commit(t.Context(), orders, [][]byte{[]byte(body)}, func(ctx context.Context) error {
				turns.MarkUntraceable(ctx)
				return answer
			})
		}
		require.NoError(t, commit(a, "applied", nil))
		assert.Equal(t, fault.Unknown, fault.OutcomeOf(commit(b, "applied", errConflict)))
		for _, r := range []*replica{a, b} {
			assert.ErrorIs(t, commit(r, "refused", errConflict), errConflict)
		}
		time.Sleep(11 * time.Minute)
		assert.ErrorIs(t, commit(b, "applied", errConflict), errConflict)
	})
}
