package locations

import (
	"context"
	"errors"
	"slices"
	"time"

	"icebroker/internal/store"
)

// goneLifetime is how long the record of a table that is gone is kept.
const goneLifetime = 30 * 24 * time.Hour

// Sweep removes the records of abandoned staged creates and of tables that are long gone, and what the index has left over.
func (i *Inventory) Sweep(ctx context.Context, now time.Time) error {
	all, err := i.Host.Definitions(ctx)
	if err != nil {
		return err
	}
	for _, d := range all {
		for t, err := range i.each(ctx, d.ID, "") {
			if err == nil && (t.isStaged() && now.UnixMilli() > t.Reservation.UntilMS || t.GoneMS != 0 && t.Kept == nil && now.Sub(time.UnixMilli(t.GoneMS)) > goneLifetime) {
				err = i.replace(ctx, t, nil)
			}
			if err != nil && !errors.Is(err, store.ErrConflict) {
				return err
			}
		}
	}
	return i.sweepIndex(ctx, all)
}

// sweepIndex removes the entries of deleted catalogs, and markers without entries. A new entry rewrites its marker, so it
// makes the marker's removal fail.
func (i *Inventory) sweepIndex(ctx context.Context, all []Definition) error {
	remove := func(record store.Record) error {
		if record.Version == store.Absent {
			return nil
		}
		_, err := i.Store.Apply(ctx, store.Batch{Writes: []store.Write{{Action: store.Delete, Key: record.Key, Expect: record.Version}}})
		if errors.Is(err, store.ErrConflict) {
			return nil
		}
		return err
	}
	var unusedMarker store.Record
	for record, err := range store.Each(ctx, i.Store, store.Range{Scope: indexScope, NamesOnly: true}) {
		if err != nil {
			return err
		}
		key, isEntry := recordKeyOf(record.Name)
		var t *Table
		switch {
		case !isEntry:
			err, unusedMarker = remove(unusedMarker), record
		case slices.ContainsFunc(all, func(d Definition) bool { return tablesScope(d.ID) == key.Scope }):
			unusedMarker = store.Record{}
		default:
			if t, err = i.get(ctx, key); t != nil {
				unusedMarker = store.Record{}
			} else if err == nil {
				err = remove(record)
			}
		}
		if err != nil {
			return err
		}
	}
	return remove(unusedMarker)
}
