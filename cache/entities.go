package cache

import (
	"bytes"
	"context"
	"fmt"

	"github.com/maypok86/otter/v2"

	"icebroker/internal/store"
)

// NewStore puts the entity cache in front of db. Its Get is never stale. If db has a method Exclusive that returns
// true, every write to db must go through the returned store from now on.
func NewStore(db store.Store, c *Cache) store.Store {
	records := otter.Must(&otter.Options[store.Key, store.Record]{
		MaximumWeight: c.entityBytes,
		Weigher: func(key store.Key, record store.Record) uint32 {
			return weight(len(key.Scope) + len(key.Name) + len(record.Value))
		},
	})
	if owned, ok := db.(interface{ Exclusive() bool }); ok && owned.Exclusive() {
		return newExclusiveStore(db, c, records)
	}
	return &sharedStore{Store: db, cache: c, records: records}
}

// recordAfter returns the record as it is after a successful Put or Delete.
func recordAfter(write store.Write, version store.Version) store.Record {
	if write.Action == store.Delete {
		return store.Record{Key: write.Key}
	}
	return store.Record{Key: write.Key, Version: version, Value: bytes.Clone(write.Value)}
}

// sharedStore caches a store that other replicas write to. Each Get asks the store for the record's version, in a
// query that concurrent Gets share, and takes only the value from a cache.
type sharedStore struct {
	store.Store
	cache   *Cache
	records *otter.Cache[store.Key, store.Record]
	checks  batcher[struct{}, store.Key, map[store.Key]store.Version]
	reads   Coalescer[store.Key, store.Record]
}

func (s *sharedStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	versions, err := s.checks.do(ctx, struct{}{}, key, s.currentVersions)
	if err != nil || versions[key] == store.Absent {
		return store.Record{Key: key}, err
	}
	if record, ok := s.records.GetIfPresent(key); ok && record.Version == versions[key] {
		s.cache.hits.Add(1)
		return record, nil
	}
	record := store.Record{Key: key, Version: versions[key]}
	var found bool
	if record.Value, found = s.cache.redis.get(ctx, entityKey(record)); found {
		s.cache.redisHits.Add(1)
		s.records.Set(key, record)
		return record, nil
	}
	return s.reads.Do(ctx, key, func(ctx context.Context) (store.Record, error) {
		s.cache.misses.Add(1)
		record, err := s.Store.Get(ctx, key)
		if err == nil {
			s.keep(record)
		}
		return record, err
	})
}

func (s *sharedStore) currentVersions(ctx context.Context, wanted []store.Key) (map[store.Key]store.Version, error) {
	current := make(map[store.Key]store.Version)
	var keys []store.Key
	for _, key := range wanted {
		if _, seen := current[key]; !seen {
			current[key] = store.Absent
			keys = append(keys, key)
		}
	}
	versions, err := s.Versions(ctx, keys)
	if err != nil {
		return nil, err
	}
	for i, key := range keys {
		current[key] = versions[i]
	}
	return current, nil
}

func (s *sharedStore) Apply(ctx context.Context, batch store.Batch) (store.Version, error) {
	version, err := s.Store.Apply(ctx, batch)
	if err != nil {
		return version, err
	}
	for _, write := range batch.Writes {
		// Records without a value only serve listings.
		if write.Action == store.Delete || write.Action == store.Put && len(write.Value) > 0 {
			s.keep(recordAfter(write, version))
		}
	}
	return version, nil
}

// keep may lose a race and leave an older record, which then fails the version check.
func (s *sharedStore) keep(record store.Record) {
	if record.Version == store.Absent {
		s.records.Invalidate(record.Key)
		return
	}
	s.records.Set(record.Key, record)
	if s.cache.redis != nil {
		s.cache.redis.put(entityKey(record), record.Value)
	}
}

func entityKey(record store.Record) string {
	return fmt.Sprintf("%s%d\x00%s\x00%s", entityPrefix, record.Version, record.Scope, record.Name)
}
