package locations

import (
	"context"
	"errors"
	"slices"
	"time"

	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

// Created records that a reserved table exists, with the UUID and the places that its backend gave it.
func (r *Reserved) Created(ctx context.Context, c *Catalog, state *State) error {
	i := r.inventory
	for _, staged := range r.superseded {
		if err := i.replace(ctx, staged, nil); err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	// The record of a native table is right as it stands, and nothing can drop the table unseen while the reservation lasts.
	if c.isNative() {
		return nil
	}
	_, err := i.observe(ctx, c, state, r.source, func(t *Table) {
		t.Listed, t.Exposed = true, t.Exposed || r.Exposed
		if r.Reservation != nil {
			t.Reservation = &Reservation{Principal: r.Reservation.Principal, UntilMS: r.Reservation.UntilMS, Landed: true}
		}
		for index, place := range t.Places {
			t.Places[index].Cleared = place.Cleared || r.place(place.at) != nil && r.place(place.at).Cleared
		}
	})
	if err == nil && r.UUID != state.UUID {
		r.Undo(ctx)
	}
	return err
}

// LatestStaged returns a principal's latest staged create under a name, and keeps it alive. It returns nil if there is none.
func (i *Inventory) LatestStaged(ctx context.Context, c *Catalog, id model.Ident, principal string) (*Table, error) {
	records, err := i.named(ctx, c.ID, id)
	records = slices.DeleteFunc(records, func(t *Table) bool {
		return !t.isStaged() || !t.isReserved() || t.Reservation.Principal != principal || len(t.Places) == 0
	})
	if len(records) == 0 {
		return nil, err
	}
	latest := slices.MaxFunc(records, func(a, b *Table) int { return int(a.Reservation.UntilMS - b.Reservation.UntilMS) })
	renewed := *latest.Reservation
	if renewed.UntilMS = time.Now().Add(stagingLifetime).UnixMilli(); renewed.UntilMS-latest.Reservation.UntilMS < time.Hour.Milliseconds() {
		return latest, nil
	}
	return i.amend(ctx, latest, func(t *Table) {
		if t.isStaged() {
			t.Reservation = &renewed
		}
	})
}

// Leaving returns the records that a rename or a drop is about to take from a name. A staged create under the name is
// someone's work in progress, and stays.
func (i *Inventory) Leaving(ctx context.Context, catalogID string, kind model.Kind, id model.Ident) ([]*Table, error) {
	records, err := i.named(ctx, catalogID, id)
	return slices.DeleteFunc(records, func(t *Table) bool {
		if t.Kind != kind || t.isStaged() || t.GoneMS != 0 {
			return true
		}
		if t.Kept == nil {
			return false
		}
		// An earlier drop may have landed unseen.
		now, failure := i.current(ctx, t)
		return now == nil && failure == nil
	}), err
}

// Renamed moves records to their table's new name.
func (i *Inventory) Renamed(ctx context.Context, records []*Table, to model.Ident) error {
	for _, record := range records {
		for {
			old, err := i.get(ctx, record.key())
			if old == nil {
				return err
			}
			moved := old.clone()
			moved.Ident, moved.Fingerprint, moved.Reservation, moved.Kept = to, "", nil, nil
			// A load under the new name may have come first, and what it found out must not be lost.
			if early, err := i.get(ctx, moved.key()); err != nil {
				return err
			} else if early != nil {
				moved.takePlacesOf(early)
			}
			if err := i.replace(ctx, old, moved); err == nil {
				break
			} else if !errors.Is(err, store.ErrConflict) {
				return err
			}
		}
	}
	return nil
}

// Dropped marks records as those of a dropped table. They are kept for a while, so that its directory can be used again under
// its name, and so that a table that is registered again has its former places. Unless this drop can be undone, what
// an earlier attempt kept is out of date.
func (i *Inventory) Dropped(ctx context.Context, d Definition, records []*Table, recoverable bool) error {
	for _, record := range records {
		// An upstream may have renamed the recorded table, and given its name to the one that was dropped.
		_, err := i.amend(ctx, record, func(t *Table) {
			if t.GoneMS, t.Dropped, t.Reservation = time.Now().UnixMilli(), d.isNative(), nil; !recoverable {
				t.Kept = nil
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// TablesAt returns the live records with a place that holds a file.
func (i *Inventory) TablesAt(ctx context.Context, file location.Location) ([]*Table, error) {
	records, err := i.above(ctx, file)
	return slices.DeleteFunc(records, func(t *Table) bool { return !t.isLive() || t.Kind != model.KindTable }), err
}
