package cache

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/store/storetest"
)

// numbered is a call that takes a while and returns its own number.
func numbered(calls *atomic.Int32, takes time.Duration) func(context.Context) (int32, error) {
	return func(ctx context.Context) (int32, error) {
		number := calls.Add(1)
		select {
		case <-time.After(takes):
			return number, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func TestMergedCallersShareOnlyALaterCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var merger Coalescer[string, int32]
		var calls atomic.Int32
		storetest.Together(20, func(i int) {
			time.Sleep(time.Duration(i) * time.Millisecond)
			before := calls.Load()
			number, err := merger.Do(t.Context(), "key", numbered(&calls, 50*time.Millisecond))
			assert.NoError(t, err)
			assert.Greater(t, number, before)
		})
		assert.EqualValues(t, 2, calls.Load())
		synctest.Wait()
		assert.Empty(t, merger.batcher.queues)
	})
}

func TestAHungCallDelaysOthersOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var merger Coalescer[string, int32]
		var calls atomic.Int32
		go merger.Do(t.Context(), "key", numbered(&calls, time.Hour)) //nolint:errcheck // ends with the test
		synctest.Wait()
		for key, wait := range map[string]time.Duration{"key": maxBatchWait, "other": 0} {
			start := time.Now()
			_, err := merger.Do(t.Context(), key, numbered(&calls, 0))
			require.NoError(t, err)
			assert.Equal(t, wait, time.Since(start))
		}
	})
}

func TestASharedCallEndsWithItsLastWaiter(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		timeouts []time.Duration // of the waiters, whose call would run from 20 ms to 60 ms
		calls    int32
	}{
		"one stays":          {[]time.Duration{5 * ms, 30 * ms, 90 * ms}, 2},
		"all leave before":   {[]time.Duration{5 * ms, 6 * ms}, 1},
		"all leave under it": {[]time.Duration{30 * ms, 40 * ms}, 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			var merger Coalescer[string, int32]
			var calls atomic.Int32
			go merger.Do(t.Context(), "key", numbered(&calls, 20*ms)) //nolint:errcheck // only holds the others up
			synctest.Wait()
			storetest.Together(len(c.timeouts), func(i int) {
				ctx, cancel := context.WithTimeout(t.Context(), c.timeouts[i])
				defer cancel()
				if _, err := merger.Do(ctx, "key", numbered(&calls, 40*ms)); c.timeouts[i] > 60*ms {
					assert.NoError(t, err, name)
				} else {
					assert.ErrorIs(t, err, context.DeadlineExceeded, name)
					assert.ErrorIs(t, err, fault.Unavailable, name)
				}
			})
			time.Sleep(15 * ms)
			synctest.Wait()
			assert.Empty(t, merger.batcher.queues, name)
			assert.Equal(t, c.calls, calls.Load(), name)
		})
	}
}

func TestAPanicDoesNotJamTheCoalescer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var merger Coalescer[string, int]
		broken := func(context.Context) (int, error) { time.Sleep(time.Millisecond); panic("bug") }
		go assert.Panics(t, func() { _, _ = merger.Do(t.Context(), "key", broken) })
		synctest.Wait()
		_, err := merger.Do(t.Context(), "key", broken)
		require.ErrorContains(t, err, "bug")
		synctest.Wait()
		assert.Empty(t, merger.batcher.queues)
	})
}
