package idempotency

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/store"
	"icebroker/internal/store/storetest"
)

// shakyStore is one replica's link to the store.
type shakyStore struct {
	store.Store
	cut, loseReply atomic.Bool
}

func (s *shakyStore) Apply(ctx context.Context, batch store.Batch) (store.Version, error) {
	if s.cut.Load() {
		return store.Absent, store.Unavailable(assert.AnError)
	}
	version, err := s.Store.Apply(ctx, batch)
	if s.loseReply.Swap(false) {
		return store.Absent, store.Unknown(assert.AnError)
	}
	return version, err
}

// resendDuring starts an attempt that takes a minute, and resends it to another replica, which would refuse it.
func resendDuring(t *testing.T, begun func(*shakyStore)) (result []byte, replayed bool, err error) {
	synctest.Test(t, func(t *testing.T) {
		link := &shakyStore{Store: storetest.New(t)}
		first, second := Keys{Store: link}, Keys{Store: link.Store}
		var client sync.WaitGroup
		defer client.Wait()
		client.Go(func() {
			_, _, err := first.Once(t.Context(), "caller", "key", "drop", func() ([]byte, error) {
				begun(link)
				time.Sleep(time.Minute)
				return []byte("dropped"), nil
			})
			assert.NoError(t, err)
		})
		synctest.Wait()
		result, replayed, err = second.Once(t.Context(), "caller", "key", "drop", func() ([]byte, error) { return nil, fault.NoSuchTable.New("gone") })
	})
	return result, replayed, err
}

func TestAResendWaitsForASlowAttempt(t *testing.T) {
	for _, renewalUnconfirmed := range []bool{false, true} {
		result, replayed, err := resendDuring(t, func(link *shakyStore) { link.loseReply.Store(renewalUnconfirmed) })
		require.NoError(t, err)
		require.True(t, replayed)
		require.Equal(t, "dropped", string(result))
	}
}

func TestAResendTakesOverFromASilentAttemptAndIsNotRefused(t *testing.T) {
	_, replayed, err := resendDuring(t, func(link *shakyStore) { link.cut.Store(true) })
	require.False(t, replayed)
	require.True(t, fault.Is(err, fault.StateUnknown), "got %v", err)
}

func TestARequestToSlowDownIsNotKeptUnderAKey(t *testing.T) {
	b := Keys{Store: storetest.New(t)}
	for _, answer := range []error{fault.RateLimited.New("slow down"), nil} {
		_, replayed, err := b.Once(t.Context(), "caller", "key", "drop", func() ([]byte, error) { return nil, answer })
		require.Equal(t, answer, err)
		require.False(t, replayed)
	}
}
