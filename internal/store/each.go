package store

import (
	"context"
	"iter"
	"slices"
)

// pageSize is how many records one query reads, or one batch deletes.
const pageSize = 500

// Each yields the records of a range a page at a time, so not from one consistent state. It stops after an error.
func Each(ctx context.Context, s Store, selection Range) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for selection.Limit = pageSize; ; {
			records, err := s.List(ctx, selection)
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, record := range records {
				if selection.After = record.Name; !yield(record, nil) {
					return
				}
			}
			if len(records) < pageSize {
				return
			}
		}
	}
}

// DeleteAll removes records whatever their versions, in several batches.
func DeleteAll(ctx context.Context, s Store, keys []Key) error {
	for page := range slices.Chunk(keys, pageSize) {
		writes := make([]Write, len(page))
		for i, key := range page {
			writes[i] = Write{Action: Delete, Key: key, Expect: Any}
		}
		if _, err := s.Apply(ctx, Batch{Writes: writes}); err != nil {
			return err
		}
	}
	return nil
}

// DeleteWhere removes the records of a range that pass a test, whatever their versions, a page at a time.
func DeleteWhere(ctx context.Context, s Store, selection Range, test func(Record) bool) error {
	var keys []Key
	for record, err := range Each(ctx, s, selection) {
		if err == nil && len(keys) == pageSize {
			keys, err = nil, DeleteAll(ctx, s, keys)
		}
		if err != nil {
			return err
		}
		if test(record) {
			keys = append(keys, record.Key)
		}
	}
	return DeleteAll(ctx, s, keys)
}

// DeleteOwned removes every record whose scope starts with a catalog's id and a slash.
func DeleteOwned(ctx context.Context, s Store, owner string) error {
	for {
		keys, err := s.Owned(ctx, owner, pageSize)
		if err != nil || len(keys) == 0 {
			return err
		}
		if err := DeleteAll(ctx, s, keys); err != nil {
			return err
		}
	}
}

// OwnerBounds returns the scopes that Store.Owned selects: from low, up to but not including high.
func OwnerBounds(owner string) (low, high string) { return owner + "/", owner + string('/'+1) }
