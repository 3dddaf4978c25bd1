// Package cache saves work, and never changes an answer.
//
// A Cache keeps immutable values in process and, sealed, in Redis. NewStore caches a store's records by version. A
// Coalescer lets concurrent reads share one call without getting stale data.
//
// It may import internal.
package cache

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"icebroker/internal/seal"
)

// DefaultBytes is the budget of a cache whose Options name none.
const DefaultBytes = 256 << 20

const (
	// entityShare is the part of the budget that entities get, so that large metadata cannot push them out.
	entityShare = 8
	// evictedShare is the part that is left for values that are evicted but not yet collected.
	evictedShare = 12
	// entryOverhead is roughly what an entry costs besides its key and value.
	entryOverhead = 200
)

// Options configure a Cache. The zero Options give an in-process cache.
type Options struct {
	// Bytes bounds the memory of the in-process tier.
	Bytes int64
	// RedisURL starts with redis, redis+sentinel or redis+cluster, or with rediss in place of redis for TLS.
	RedisURL string
	// Keys seal what goes to Redis.
	Keys *seal.Keyring
}

// Cache holds immutable values: a key must never stand for two different ones. It is safe for concurrent use.
type Cache struct {
	values      Bounded[string, entry]
	entityBytes uint64
	redis       *redisTier // nil without Redis

	hits, redisHits, misses atomic.Int64

	mu      sync.Mutex
	loading map[string]*sharedCall[any]
}

type entry struct {
	value any
	bytes int
}

// Sized is a value that holds more or less memory than the bytes that it was decoded from.
type Sized interface {
	CacheBytes() int
}

// New makes a cache. It succeeds while Redis is down.
func New(options Options) (*Cache, error) {
	if options.Bytes < 0 {
		return nil, errors.New("the cache's size must not be negative")
	}
	budget := uint64(cmp.Or(options.Bytes, DefaultBytes))
	c := &Cache{entityBytes: max(1, budget/entityShare), loading: map[string]*sharedCall[any]{}}
	c.values = otter.Must(&otter.Options[string, entry]{
		MaximumWeight: budget - budget/entityShare - budget/evictedShare,
		Weigher:       func(key string, e entry) uint32 { return weight(len(key) + e.bytes) },
	})
	var err error
	if options.RedisURL != "" {
		c.redis, err = newRedisTier(options.RedisURL, options.Keys)
	}
	return c, err
}

func weight(bytes int) uint32 { return uint32(min(int64(bytes)+entryOverhead, math.MaxUint32)) }

// Fetch returns the value of key from this process, or decodes it from Redis or else from load. Concurrent misses
// share one load, which goes on while any of them waits. Errors are not cached. Callers must not change the value.
func Fetch[T any](ctx context.Context, c *Cache, key string, load func(context.Context) ([]byte, error), decode func([]byte) (T, error)) (T, error) {
	if value, ok := Peek[T](c, key); ok {
		return value, nil
	}
	return loadShared(ctx, c, key, func(ctx context.Context) (value T, err error) {
		if raw, ok := c.redis.get(ctx, valuePrefix+key); ok {
			if value, err = decode(raw); err == nil {
				c.redisHits.Add(1)
				c.keep(key, value, len(raw))
				return value, nil
			}
		}
		c.misses.Add(1)
		raw, err := load(ctx)
		if err != nil {
			return value, err
		}
		if value, err = decode(raw); err == nil {
			Put(c, key, raw, value)
		}
		return value, err
	})
}

// Put adds a value that the caller has just made, with the bytes that Fetch would load for it. It does not wait for
// Redis, and raw must not change afterwards.
func Put[T any](c *Cache, key string, raw []byte, value T) {
	c.keep(key, value, len(raw))
	c.redis.put(valuePrefix+key, raw)
}

// Local is Fetch for a value that stays in this process. Build also returns the value's size in bytes.
func Local[T any](c *Cache, key string, build func() (T, int, error)) (T, error) {
	if value, ok := Peek[T](c, key); ok {
		return value, nil
	}
	return loadShared(context.Background(), c, key, func(context.Context) (T, error) {
		c.misses.Add(1)
		value, bytes, err := build()
		if err == nil {
			c.keep(key, value, bytes)
		}
		return value, err
	})
}

// Build is Local for a value that takes long to make. The work goes on while any caller waits for it.
func Build[T Sized](ctx context.Context, c *Cache, key string, build func(context.Context) (T, error)) (T, error) {
	if value, ok := Peek[T](c, key); ok {
		return value, nil
	}
	return loadShared(ctx, c, key, func(ctx context.Context) (T, error) {
		c.misses.Add(1)
		value, err := build(ctx)
		if err == nil {
			c.keep(key, value, 0)
		}
		return value, err
	})
}

// PutLocal is Put for a value that stays in this process, and has a size in bytes.
func PutLocal[T any](c *Cache, key string, value T, bytes int) { c.keep(key, value, bytes) }

// Peek returns the value of key if this process has it. It does not allocate.
func Peek[T any](c *Cache, key string) (T, bool) {
	found, _ := c.values.GetIfPresent(key)
	value, ok := found.value.(T)
	if ok {
		c.hits.Add(1)
	}
	return value, ok
}

// Forget frees the memory of a value that is unlikely to be asked for again, such as replaced metadata.
func (c *Cache) Forget(key string) { c.values.Invalidate(key) }

func (c *Cache) keep(key string, value any, bytes int) {
	if sized, ok := value.(Sized); ok {
		bytes = sized.CacheBytes()
	}
	c.values.Set(key, entry{value, bytes})
}

// loadShared joins the load of key that is under way, or starts one.
func loadShared[T any](ctx context.Context, c *Cache, key string, load func(context.Context) (T, error)) (T, error) {
	c.mu.Lock()
	shared := c.loading[key]
	if shared == nil {
		shared = newSharedCall[any](ctx)
		c.loading[key] = shared
		go func() {
			shared.run(func(ctx context.Context) (any, error) {
				if value, ok := Peek[T](c, key); ok { // a load ended since the caller looked
					return value, nil
				}
				return load(ctx)
			})
			c.closeLoad(key, shared, false)
			close(shared.done)
		}()
	}
	shared.waiters++
	c.mu.Unlock()
	result, err := shared.wait(ctx, func() { c.closeLoad(key, shared, true) })
	value, ok := result.(T)
	if !ok && result != nil && err == nil {
		return load(ctx) // the key is also used for another type
	}
	return value, err
}

// closeLoad closes a load to newcomers when it ends, or when its last waiter leaves.
func (c *Cache) closeLoad(key string, shared *sharedCall[any], waiterLeft bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if waiterLeft {
		if shared.waiters--; shared.waiters > 0 {
			return
		}
		shared.cancel()
	}
	if c.loading[key] == shared {
		delete(c.loading, key)
	}
}

// Stats count lookups of values and entities since the cache was made.
type Stats struct {
	Hits, RedisHits, Misses int64
	RedisErrors             int64
	// Bytes is what the values weigh now.
	Bytes int64
}

// Stats reports the cache's work.
func (c *Cache) Stats() Stats {
	stats := Stats{Hits: c.hits.Load(), RedisHits: c.redisHits.Load(), Misses: c.misses.Load(), Bytes: int64(c.values.WeightedSize())}
	if c.redis != nil {
		stats.RedisErrors = c.redis.failures.Load()
	}
	return stats
}

// Close disconnects from Redis. The in-process tier goes on working.
func (c *Cache) Close() error {
	if c.redis == nil {
		return nil
	}
	return c.redis.close()
}
