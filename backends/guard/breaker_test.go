package guard_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/backends/guard"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

var errDown = fault.Unavailable.New("down")

// breakerAfter returns the breaker's state after a time without traffic.
func (g guarded) breakerAfter(wait time.Duration) string {
	time.Sleep(wait)
	synctest.Wait()
	return g.Health().Breaker
}

func TestTheBreakerOpensAndClosesWithoutTraffic(t *testing.T) {
	withGuard(t, settings.Connection{}, func(t *testing.T, g guarded) {
		var observed atomic.Value
		g.Observer = func(operation string, took time.Duration, err error) {
			observed.Store(fmt.Sprint(operation, " ", took, " ", err != nil))
		}
		var recovered atomic.Bool
		g.endpoints = backends.NewEndpointSet(backends.EndpointLoadTable)
		g.behave = func(ctx context.Context) error {
			if recovered.Load() {
				return nil
			}
			return hang(ctx)
		}
		for range 5 {
			// These two need no upstream, so they must not count as its recovery.
			_, err := g.Guarded.Capabilities(t.Context())
			require.NoError(t, err)
			require.ErrorIs(t, g.Guarded.Exists(t.Context(), model.KindView, model.Ident{}), fault.NoSuchView)
			require.ErrorIs(t, g.read(t.Context(), "t"), fault.Unavailable)
		}
		require.Equal(t, "load 30s true", observed.Load())
		require.Equal(t, "open", g.breakerAfter(30*time.Second))
		err := g.drop(t.Context())
		require.ErrorIs(t, err, guard.ErrBreakerOpen)
		require.ErrorContains(t, err, `"legacy"`)
		require.EqualValues(t, 5, g.calls.Load())
		require.Equal(t, "drop 0s true", observed.Load())

		require.Equal(t, "open", g.breakerAfter(time.Hour))
		require.Contains(t, g.Health().LastError, "did not answer in time")
		recovered.Store(true)
		require.Equal(t, "closed", g.breakerAfter(time.Minute))
		probes := g.probes.Load()
		require.Equal(t, "closed", g.breakerAfter(time.Hour))
		require.Equal(t, probes, g.probes.Load(), "a healthy upstream is left alone")
	})
}

func TestImpatientClientsOpenTheBreakerOfAHungUpstream(t *testing.T) {
	withGuard(t, settings.Connection{}, func(t *testing.T, g guarded) {
		g.behave = hang
		for i := range 5 {
			impatient, cancel := context.WithTimeout(t.Context(), time.Second)
			require.Error(t, g.read(impatient, fmt.Sprint(i)))
			cancel()
		}
		require.Equal(t, "open", g.breakerAfter(time.Minute))
	})
}

func TestABrokenTableNeverOpensTheBreaker(t *testing.T) {
	for _, behave := range []func(context.Context) error{
		hang, after(0, errDown), after(0, fault.Internal.New("The metadata file is missing")), after(0, fault.StateUnknown.New("no reply")),
	} {
		withGuard(t, settings.Connection{MaxConcurrency: 1}, func(t *testing.T, g guarded) {
			g.behave, g.sickTables = behave, true
			for range 12 {
				for _, err := range []error{g.read(t.Context(), "t"), g.drop(t.Context())} {
					require.Error(t, err)
					require.NotErrorIs(t, err, guard.ErrBreakerOpen)
				}
				require.Equal(t, "closed", g.breakerAfter(0))
			}
		})
	}
}

func TestWritersThatTimeOutInOneTablesQueueSayNothingOfTheUpstream(t *testing.T) {
	withGuard(t, settings.Connection{}, func(t *testing.T, g guarded) {
		id := model.Ident{Name: "t"}
		require.NoError(t, g.InTurn(t.Context(), []model.Ident{id}, func(context.Context) error {
			var writers sync.WaitGroup
			for range 10 {
				writers.Go(func() {
					_, err := g.Guarded.Commit(t.Context(), model.KindTable, id, &metadata.Commit{})
					assert.Equal(t, "Gave up waiting for earlier changes to t", fault.From(err).Message)
				})
			}
			writers.Wait()
			return nil
		}))
		require.Equal(t, guard.Health{Breaker: "closed"}, g.Health())
		require.Zero(t, g.probes.Load())
	})
}

func TestAnswersStartNoProbe(t *testing.T) {
	withGuard(t, settings.Connection{}, func(t *testing.T, g guarded) {
		for _, answer := range []error{fault.CommitFailed.New("stale"), fault.RateLimited.New("429"), fault.Unavailable.Wrap(backends.ErrDenied, "403")} {
			g.behave = after(0, answer)
			for range 10 {
				require.Error(t, g.read(t.Context(), "t"))
			}
		}
		g.behave = after(time.Millisecond, fault.Unavailable.New("one shared failure"))
		var clients sync.WaitGroup
		for range 20 {
			clients.Go(func() { assert.Error(t, g.read(t.Context(), "t")) })
		}
		clients.Wait()
		require.Equal(t, "closed", g.breakerAfter(time.Second))
		require.Zero(t, g.probes.Load())
	})
}

func TestAWorkingCallClosesTheBreakerThoughProbesFail(t *testing.T) {
	withGuard(t, settings.Connection{}, func(t *testing.T, g guarded) {
		const mark = "a client's request"
		g.behave = func(ctx context.Context) error {
			if backends.Via(ctx) == mark {
				return nil
			}
			return errDown
		}
		for range 5 {
			require.Error(t, g.drop(t.Context()))
		}
		require.Equal(t, "open", g.breakerAfter(3*time.Second))
		require.Equal(t, errDown, g.drop(t.Context()))
		require.ErrorIs(t, g.drop(t.Context()), guard.ErrBreakerOpen)
		require.Equal(t, "open", g.breakerAfter(2*time.Second))
		require.NoError(t, g.drop(backends.WithVia(t.Context(), mark)))
		require.Equal(t, "closed", g.breakerAfter(time.Minute))
	})
}
