package cache

import (
	"context"
	"hash/maphash"
	"sync"

	"github.com/maypok86/otter/v2"

	"icebroker/internal/store"
)

// exclusiveStore caches a store that only this process writes to, so a cached record needs no version check. A record
// is removed from the cache before a write to it begins. It is cached again only by a read or write that no other write
// overlapped.
type exclusiveStore struct {
	store.Store
	cache   *Cache
	records *otter.Cache[store.Key, store.Record]
	seed    maphash.Seed
	stripes [1024]stripe
	// scopes does for listings what stripes does for records.
	scopes [1024]stripe
}

// stripe tracks the writes to the keys that hash to it.
type stripe struct {
	mu      sync.Mutex
	writing int
	// events counts the starts and ends of writes.
	events uint64
}

func newExclusiveStore(db store.Store, c *Cache, records *otter.Cache[store.Key, store.Record]) *exclusiveStore {
	return &exclusiveStore{Store: db, cache: c, records: records, seed: maphash.MakeSeed()}
}

func (s *exclusiveStore) stripeOf(key store.Key) *stripe {
	return &s.stripes[maphash.Comparable(s.seed, key)%uint64(len(s.stripes))]
}

func (s *exclusiveStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if record, ok := s.records.GetIfPresent(key); ok {
		s.cache.hits.Add(1)
		return record, nil
	}
	s.cache.misses.Add(1)
	stripe := s.stripeOf(key)
	stripe.mu.Lock()
	before := stripe.events
	stripe.mu.Unlock()

	record, err := s.Store.Get(ctx, key)

	stripe.mu.Lock()
	defer stripe.mu.Unlock()
	if err == nil && stripe.writing == 0 && stripe.events == before {
		s.records.Set(key, record)
	}
	return record, err
}

func (s *exclusiveStore) Apply(ctx context.Context, batch store.Batch) (store.Version, error) {
	s.countScopeWriters(batch, 1)
	defer s.countScopeWriters(batch, -1)
	began := make([]uint64, len(batch.Writes))
	for i, write := range batch.Writes {
		if write.Action != store.Check {
			began[i] = s.beginWrite(write.Key)
		}
	}
	version, err := s.Store.Apply(ctx, batch)
	for i, write := range batch.Writes {
		if write.Action != store.Check {
			s.endWrite(recordAfter(write, version), began[i], err == nil)
		}
	}
	return version, err
}

func (s *exclusiveStore) beginWrite(key store.Key) uint64 {
	stripe := s.stripeOf(key)
	stripe.mu.Lock()
	defer stripe.mu.Unlock()
	stripe.writing++
	stripe.events++
	s.records.Invalidate(key)
	return stripe.events
}

func (s *exclusiveStore) endWrite(record store.Record, began uint64, applied bool) {
	stripe := s.stripeOf(record.Key)
	stripe.mu.Lock()
	defer stripe.mu.Unlock()
	stripe.writing--
	if applied && stripe.writing == 0 && stripe.events == began {
		s.records.Set(record.Key, record)
	}
	stripe.events++
}
