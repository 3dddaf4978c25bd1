package history

import (
	"bytes"
	"context"
	"slices"
	"time"

	"icebroker/internal/store"
)

// receiptsScope has a record for each round of packing that took counted entries. Its name starts with their minute, and
// its value has the names of the journal's records that held them, without the minute. A replica that got no confirmation
// of such a record learns from it that the counts are in a block, to which sending them again would add.
const receiptsScope = "/history/receipts"

func receiptFor(names []string) store.Write {
	var value []byte
	for _, name := range names {
		value = append(append(value, name[minuteLength:]...), '\n')
	}
	return store.Write{Key: store.Key{Scope: receiptsScope, Name: names[0]}, Expect: store.Any, Value: value}
}

// withoutStored leaves out the records that the store has, or has had, although it did not confirm them.
func (a *Archive) withoutStored(ctx context.Context, unconfirmed []store.Write) (missing []store.Write, _ error) {
	keys := make([]store.Key, len(unconfirmed))
	for i, write := range unconfirmed {
		keys[i] = write.Key
	}
	// The journal comes first, because a record leaves it at the moment at which it gets its receipt.
	versions, err := a.store.Versions(ctx, keys)
	if err != nil {
		return nil, err
	}
	for i, key := range keys {
		if versions[i] != store.Absent {
			continue
		}
		receipts, err := a.store.List(ctx, store.Range{Scope: receiptsScope, Prefix: string(minuteIn(key.Name))})
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(receipts, func(r store.Record) bool { return bytes.Contains(r.Value, []byte(key.Name[minuteLength:])) }) {
			missing = append(missing, unconfirmed[i])
		}
	}
	return missing, nil
}

func (a *Archive) expireReceipts(ctx context.Context, before time.Time) error {
	old := olderThan(receiptsScope, before)
	old.NamesOnly = true
	return store.DeleteWhere(ctx, a.store, old, func(store.Record) bool { return true })
}
