package guard_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/backends/guard"
	"icebroker/backends/turns"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/store/storetest"
)

// upstream answers every call with behave. The tests run on synctest's clock, so their times are exact.
type upstream struct {
	backends.Backend
	calls     atomic.Int32
	endpoints backends.EndpointSet
	behave    func(context.Context) error
	// sickTables confines behave to calls that name a table.
	sickTables bool
	probes     atomic.Int32
}

func (u *upstream) ListNamespaces(ctx context.Context, _ model.Namespace, _ backends.Page) (backends.Listing, error) {
	if u.probes.Add(1); u.sickTables {
		return backends.Listing{}, nil
	}
	return backends.Listing{}, u.behave(ctx)
}

func (u *upstream) Close() error { return nil }

func (u *upstream) Capabilities(context.Context) (backends.Capabilities, error) {
	return backends.Capabilities{Endpoints: u.endpoints}, nil
}

func (u *upstream) Load(ctx context.Context, _ model.Kind, _ model.Ident, options backends.LoadOptions) (*backends.Object, error) {
	object := &backends.Object{ETag: fmt.Sprint(u.calls.Add(1)), MetadataLocation: fmt.Sprint(options.Relay)}
	return object, u.behave(ctx)
}

func (u *upstream) Exists(_ context.Context, kind model.Kind, id model.Ident) error {
	return model.Missing(kind, id)
}

func (u *upstream) Drop(ctx context.Context, _ model.Kind, _ model.Ident, _ bool) error {
	u.calls.Add(1)
	return u.behave(ctx)
}

func (u *upstream) CommitAll(ctx context.Context, _ []backends.TableChange) error {
	return u.behave(ctx)
}

func (u *upstream) Commit(ctx context.Context, _ model.Kind, _ model.Ident, _ *metadata.Commit) (*backends.Object, error) {
	return nil, u.behave(ctx)
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func after(wait time.Duration, err error) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(wait):
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

type guarded struct {
	*guard.Guarded
	*upstream
	catalog *model.Catalog
}

func withGuard(t *testing.T, connection settings.Connection, test func(*testing.T, guarded)) {
	synctest.Test(t, func(t *testing.T) {
		g := guarded{upstream: &upstream{endpoints: backends.AllEndpoints, behave: after(0, nil)}, catalog: &model.Catalog{}}
		g.catalog.Name, g.catalog.Connection = "legacy", &connection
		replica := turns.NewReplica(storetest.New(t))
		defer replica.Close()
		g.Guarded = guard.New(g.upstream, "", g.catalog, replica)
		defer g.Guarded.Close()
		test(t, g)
	})
}

func (g guarded) load(ctx context.Context, name string, relay backends.Access) (*backends.Object, error) {
	return g.Guarded.Load(ctx, model.KindTable, model.Ident{Name: name}, backends.LoadOptions{Relay: relay})
}

func (g guarded) read(ctx context.Context, name string) error {
	_, err := g.load(ctx, name, backends.NoAccess)
	return err
}

func (g guarded) drop(ctx context.Context) error {
	return g.Guarded.Drop(ctx, model.KindTable, model.Ident{}, false)
}

func TestTheQueueIsBounded(t *testing.T) {
	for _, tables := range []int{1, 200} { // callers that wait for a shared read count too
		withGuard(t, settings.Connection{MaxConcurrency: 1}, func(t *testing.T, g guarded) {
			g.behave = hang
			var clients sync.WaitGroup
			var answered atomic.Int32
			for i := range 200 {
				clients.Go(func() {
					assert.ErrorIs(t, g.read(t.Context(), fmt.Sprint(i%tables)), fault.Unavailable)
					answered.Add(1)
				})
			}
			time.Sleep(time.Second)
			require.Equal(t, guard.Health{Breaker: "closed", InFlight: 1, Queued: 64}, g.Health())
			require.EqualValues(t, 200-65, answered.Load())
			require.EqualValues(t, 1, g.calls.Load())
			clients.Wait()
			synctest.Wait()
			health := g.Health()
			require.Zero(t, health.InFlight+health.Queued)
		})
	}
}

func TestOneTablesWaitersLeaveRoomForOthers(t *testing.T) {
	withGuard(t, settings.Connection{MaxConcurrency: 1}, func(t *testing.T, g guarded) {
		var clients sync.WaitGroup
		var refused atomic.Int32
		done := make(chan struct{})
		crowd := func(table string) {
			for range 100 {
				clients.Go(func() {
					if g.InTurn(t.Context(), []model.Ident{{Name: table}}, func(context.Context) error { <-done; return nil }) != nil {
						refused.Add(1)
					}
				})
				synctest.Wait()
			}
		}
		crowd("busy")
		require.EqualValues(t, 100-66, refused.Load(), "one has the turn, and 65 wait")
		for _, table := range []string{"second", "third", "fourth"} {
			crowd(table)
		}
		require.Equal(t, 4+2*65, g.Health().Queued, "the waiters of all tables are bounded too")
		require.NoError(t, g.read(t.Context(), "quiet"))
		require.NoError(t, g.InTurn(t.Context(), []model.Ident{{Name: "quiet"}}, func(ctx context.Context) error { return g.drop(ctx) }))
		close(done)
		clients.Wait()
	})
}

func TestReadsShareOnlyALaterCallAtTheSameLevel(t *testing.T) {
	withGuard(t, settings.Connection{}, func(t *testing.T, g guarded) {
		g.behave = after(time.Millisecond, nil)
		var clients sync.WaitGroup
		clients.Go(func() { assert.NoError(t, g.read(t.Context(), "t")) })
		synctest.Wait()
		for i := range 30 {
			clients.Go(func() {
				level := backends.Access(i % 3)
				object, err := g.load(t.Context(), "t", level)
				assert.NoError(t, err)
				assert.NotEqual(t, "1", object.ETag, "that call began before this request")
				assert.Equal(t, fmt.Sprint(level), object.MetadataLocation)
			})
		}
		clients.Wait()
		require.EqualValues(t, 6, g.calls.Load())
	})
}

func TestMutationsOutliveTheirCallerOnceBegun(t *testing.T) {
	withGuard(t, settings.Connection{MaxConcurrency: 1}, func(t *testing.T, g guarded) {
		g.behave = after(20*time.Second, nil)
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var clients sync.WaitGroup
		clients.Go(func() { assert.NoError(t, g.drop(impatient)) })
		synctest.Wait()
		require.ErrorIs(t, g.drop(impatient), fault.Unavailable, "it was still queued")
		require.NoError(t, g.drop(t.Context()), "the wait in the queue does not shorten its deadline")
		clients.Wait()
		require.EqualValues(t, 2, g.calls.Load())

		for _, g.behave = range []func(context.Context) error{hang, after(0, errors.New("broken pipe"))} {
			require.ErrorIs(t, g.drop(t.Context()), fault.StateUnknown)
		}
	})
}

func TestCommitsToOneTableTakeTurnsWithoutHoldingSlots(t *testing.T) {
	withGuard(t, settings.Connection{}, func(t *testing.T, g guarded) {
		g.behave = after(time.Second, nil)
		var clients sync.WaitGroup
		for _, id := range []model.Ident{{Name: "a"}, {Name: "b"}} {
			clients.Go(func() {
				assert.NoError(t, g.Guarded.CommitAll(t.Context(), []backends.TableChange{{Ident: id, Commit: &metadata.Commit{}}}))
			})
			for range 3 {
				clients.Go(func() {
					_, err := g.Guarded.Commit(t.Context(), model.KindTable, id, &metadata.Commit{})
					assert.NoError(t, err)
				})
			}
		}
		synctest.Wait()
		require.Equal(t, guard.Health{Breaker: "closed", InFlight: 2, Queued: 6}, g.Health())
		clients.Wait()
	})
}

func TestReadOnly(t *testing.T) {
	withGuard(t, settings.Connection{ReadOnly: true}, func(t *testing.T, g guarded) {
		ctx, b, id := t.Context(), g.Guarded, model.Ident{}
		second := func(_ any, err error) error { return err }
		for _, err := range []error{
			second(b.CreateNamespace(ctx, nil, nil)), second(b.UpdateNamespace(ctx, nil, backends.PropertyChange{})), b.DropNamespace(ctx, nil),
			second(b.Create(ctx, model.KindTable, id, backends.CreateRequest{})), second(b.Register(ctx, model.KindTable, id, backends.RegisterRequest{})),
			second(b.Commit(ctx, model.KindTable, id, &metadata.Commit{})), b.CommitAll(ctx, nil), b.Rename(ctx, model.KindTable, id, id), g.drop(ctx),
			second(b.Unregister(ctx, id)),
		} {
			require.ErrorIs(t, err, fault.Forbidden)
		}
		object, err := g.load(ctx, "t", backends.WriteAccess)
		require.NoError(t, err)
		require.Equal(t, fmt.Sprint(backends.ReadAccess), object.MetadataLocation)

		capabilities, err := b.Capabilities(ctx)
		require.NoError(t, err)
		require.True(t, capabilities.Endpoints.Has(backends.EndpointLoadView))
		for endpoint := range capabilities.Endpoints.All() {
			require.Regexp(t, `^(GET|HEAD) |/(sign|metrics)$`, endpoint.String())
		}
	})
}

func TestLoopsAndEndlessChainsAreRefused(t *testing.T) {
	withGuard(t, settings.Connection{}, func(t *testing.T, g guarded) {
		const other = "0123456789abcdef"
		passed := backends.WithVia(t.Context(), other)
		require.NoError(t, g.read(passed, "t"))
		require.ErrorIs(t, g.drop(backends.WithVia(passed, backends.HopOf(g.catalog).Next(passed))), fault.LoopDetected)
		require.ErrorIs(t, g.read(backends.WithVia(passed, strings.Repeat(other+",", 8)), "t"), fault.LoopDetected)
	})
}
