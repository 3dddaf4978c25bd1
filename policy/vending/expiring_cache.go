package vending

import (
	"context"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"icebroker/cache"
)

const (
	defaultLifetime = time.Hour
	// leastRemaining is well above the five minutes before expiry at which Java asks for a new credential.
	leastRemaining = 10 * time.Minute
	mintTimeout    = 20 * time.Second
	maxCached      = 10_000
)

// reusableUntil returns when to stop handing out a new credential: after half of its life, or sooner if less than
// leastRemaining would be left.
func reusableUntil(expires time.Time) time.Time {
	return expires.Add(-max(time.Until(expires)/2, leastRemaining))
}

// expiringCache keeps each value until the time that its builder names. Concurrent callers share one build.
type expiringCache[K comparable, V any] struct {
	cache func() cache.Bounded[K, expiring[V]]
}

type expiring[V any] struct {
	value V
	until time.Time
}

type builder[V any] func(context.Context) (V, time.Time, error)

func newExpiringCache[K comparable, V any]() *expiringCache[K, V] {
	return &expiringCache[K, V]{sync.OnceValue(func() cache.Bounded[K, expiring[V]] {
		return otter.Must(&otter.Options[K, expiring[V]]{
			MaximumSize: maxCached,
			ExpiryCalculator: otter.ExpiryWritingFunc(func(entry otter.Entry[K, expiring[V]]) time.Duration {
				return max(time.Until(entry.Value.until), time.Nanosecond)
			}),
		})
	})}
}

func (r *expiringCache[K, V]) get(ctx context.Context, key K, build builder[V]) (V, time.Time, error) {
	values := r.cache()
	if found, ok := values.GetIfPresent(key); ok {
		if time.Now().Before(found.until) {
			return found.value, found.until, nil
		}
		values.Invalidate(key) // the cache's clock stands still while the machine sleeps
	}
	ctx = context.WithoutCancel(ctx) // others may come to wait for the same value
	made, err := values.Get(ctx, key, otter.LoaderFunc[K, expiring[V]](func(ctx context.Context, _ K) (expiring[V], error) {
		ctx, cancel := context.WithTimeout(ctx, mintTimeout)
		defer cancel()
		value, until, err := build(ctx)
		return expiring[V]{value, until.Round(0)}, err
	}))
	return made.value, made.until, err
}
