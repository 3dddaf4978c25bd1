package history

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"icebroker/internal/store"
)

const (
	// settleTime lets the replicas save a minute's last entries before it is packed.
	settleTime = 5 * time.Second
	// One round of packing takes at most so many of the journal's records, and stops after so many entries.
	packRecords, packEntries = 1000, 50_000
	indexBatch               = 500
)

// Tidy packs the journal's finished minutes into blocks, and removes the blocks that are too old to keep.
func (a *Archive) Tidy(ctx context.Context, now time.Time) error {
	for {
		packed, err := a.packSome(ctx, now.Add(-settleTime))
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
		if !packed {
			return a.expire(ctx, now.Add(-a.keep))
		}
	}
}

func (a *Archive) packSome(ctx context.Context, before time.Time) (packed bool, _ error) {
	next := olderThan(journalScope, before)
	next.Limit, next.NamesOnly = 1, true
	found, err := a.store.List(ctx, next)
	if err != nil || len(found) == 0 {
		return false, err
	}
	when := string(minuteIn(found[0].Name))
	var entries []*Entry
	var trade store.Batch
	var counting []string
	for record, err := range store.Each(ctx, a.store, store.Range{Scope: journalScope, Prefix: when}) {
		if err != nil {
			return false, err
		}
		more, err := a.decodeOrGiveUp(ctx, record)
		if err != nil {
			return false, err
		}
		if entries = append(entries, more...); slices.ContainsFunc(more, (*Entry).isCounted) {
			counting = append(counting, record.Name)
		}
		trade.Writes = append(trade.Writes, store.Write{Action: store.Delete, Key: record.Key, Expect: record.Version})
		if len(trade.Writes) == packRecords || len(entries) >= packEntries {
			break
		}
	}
	if len(trade.Writes) == 0 {
		return true, nil
	}
	if len(counting) > 0 {
		trade.Writes = append(trade.Writes, receiptFor(counting))
	}
	return true, a.pack(ctx, when, entries, trade)
}

// pack writes the index first, and then trades the journal's records for the blocks in one batch. A block's name is a
// digest of its content, so a round that was interrupted is repeated with the same writes.
func (a *Archive) pack(ctx context.Context, when string, entries []*Entry, trade store.Batch) error {
	// The entries of one object share a block, which makes both the block and the index smaller.
	entries = merge(entries)
	slices.SortStableFunc(entries, func(a, b *Entry) int {
		return cmp.Or(strings.Compare(a.Realm, b.Realm), strings.Compare(a.Object, b.Object))
	})
	var index []store.Write
	round := trade.Writes[0].Key.Name
	for lines := range slices.Chunk(entries, blockLines) {
		value := encode(lines)
		name := when + digest(append([]byte(round), value...))
		index = append(index, indexOf(name, lines)...)
		trade.Writes = append(trade.Writes, store.Write{Key: store.Key{Scope: blocksScope, Name: name}, Expect: store.Any, Value: value})
	}
	for writes := range slices.Chunk(index, indexBatch) {
		if _, err := a.store.Apply(ctx, store.Batch{Writes: writes}); err != nil {
			return err
		}
	}
	_, err := a.store.Apply(ctx, trade)
	return err
}

// decodeOrGiveUp returns no entries for a damaged record, which must not keep the others from being packed or removed.
func (a *Archive) decodeOrGiveUp(ctx context.Context, record store.Record) ([]*Entry, error) {
	entries, err := decode(record, nil)
	if err == nil {
		return entries, nil
	}
	slog.Error("a record of the history is given up", "error", err)
	return nil, a.admitLoss(ctx, minuteIn(record.Name).start().Add(time.Minute))
}

func (a *Archive) expire(ctx context.Context, before time.Time) error {
	if err := a.admitLoss(ctx, minuteOf(before).start()); err != nil {
		return err
	}
	for block, err := range store.Each(ctx, a.store, olderThan(blocksScope, before)) {
		if err != nil {
			return err
		}
		entries, err := a.decodeOrGiveUp(ctx, block)
		if err != nil {
			return err
		}
		var keys []store.Key
		for _, write := range indexOf(block.Name, entries) {
			keys = append(keys, write.Key)
		}
		// The block goes last, because only it can name its index.
		if err := store.DeleteAll(ctx, a.store, append(keys, block.Key)); err != nil {
			return err
		}
	}
	return a.expireReceipts(ctx, before)
}
