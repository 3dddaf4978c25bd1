package cache

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"icebroker/internal/store"
)

// maxListed keeps one huge listing from pushing out much else.
const maxListed = 20_000

// listing is a cached list of names. It is valid until a write to its scope's stripe starts or ends.
type listing struct {
	owner   *exclusiveStore
	events  uint64
	records []store.Record
}

func (s *exclusiveStore) scopeStripe(scope string) *stripe {
	return &s.scopes[maphash.String(s.seed, scope)%uint64(len(s.scopes))]
}

// List caches lists of names, which engines and their users ask for again and again.
func (s *exclusiveStore) List(ctx context.Context, selection store.Range) ([]store.Record, error) {
	if !selection.NamesOnly || selection.Prefix != "" {
		return s.Store.List(ctx, selection)
	}
	key := fmt.Sprint("names/", selection.Limit, "\x00", selection.Scope, "\x00", selection.After)
	stripe := s.scopeStripe(selection.Scope)
	stripe.mu.Lock()
	events, noWriters := stripe.events, stripe.writing == 0
	stripe.mu.Unlock()
	if known, ok := Peek[*listing](s.cache, key); ok && known.owner == s && known.events == events {
		return slices.Clone(known.records), nil
	}
	// A write that begins from here on changes events, so what is kept below is never used after it.
	records, err := s.Store.List(ctx, selection)
	if err == nil && noWriters && len(records) <= maxListed {
		bytes := 0
		for _, record := range records {
			bytes += len(record.Name) + 80
		}
		s.cache.keep(key, &listing{s, events, slices.Clone(records)}, bytes)
	}
	return records, err
}

// countScopeWriters adds to the writers of each scope that a batch changes.
func (s *exclusiveStore) countScopeWriters(batch store.Batch, more int) {
	for _, write := range batch.Writes {
		if write.Action != store.Check {
			stripe := s.scopeStripe(write.Key.Scope)
			stripe.mu.Lock()
			stripe.writing += more
			stripe.events++
			stripe.mu.Unlock()
		}
	}
}
