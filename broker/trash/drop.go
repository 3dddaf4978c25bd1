package trash

import (
	"context"
	"errors"
	"time"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy/locations"
)

// Drop is a request to drop a table or view.
type Drop struct {
	Request
	Purge bool
	// Relays says that the broker has no storage identity of its own in the catalog.
	Relays bool
	// Vacate runs the change that frees the name, and has the object's grants and places follow.
	Vacate func(ctx context.Context, recoverable bool, change func(context.Context) error) error
}

func (d Drop) forget(ctx context.Context, recoverable, upstreamPurges bool) error {
	return d.Vacate(ctx, recoverable, func(ctx context.Context) error { return d.Backend.Drop(ctx, d.On.Kind, d.On.Ident(), upstreamPurges) })
}

// Drop keeps the table or view if its catalog can register it again.
func (b *Bin) Drop(ctx context.Context, d Drop) error {
	capabilities, err := d.Backend.Capabilities(ctx)
	if err != nil {
		return err
	}
	keeps := d.Catalog.Retention() > 0 && capabilities.Endpoints.Has(backends.EndpointsOf(d.On.Kind).Register)
	// Files that only the upstream can delete must go now, while it still knows the table.
	onlyUpstreamDeletes := capabilities.Purges && (d.Relays || len(d.Catalog.Storages()) == 0)
	switch {
	case d.Purge && (!keeps || onlyUpstreamDeletes):
		return b.purgeNow(ctx, d, capabilities.Purges)
	case !keeps:
		return d.forget(ctx, false, false)
	}
	return d.Catalog.InTurn(ctx, d.On.Ident(), func(ctx context.Context) error { return b.dropAndKeep(ctx, d) })
}

func (b *Bin) dropAndKeep(ctx context.Context, d Drop) error {
	began := time.Now()
	state, err := d.Catalog.Load(ctx, d.On.Kind, d.On.Ident())
	if err != nil && (d.Purge || fault.IsAbsent(err)) {
		return err
	}
	record, err := b.Inventory.Record(ctx, d.Catalog, d.On, state) // a broken table can be dropped too
	if err != nil {
		return err
	}
	if record == nil {
		return d.forget(ctx, false, false)
	}
	kept := locations.Kept{
		Bound: d.Caller.Directory().BoundTo(d.On), By: d.Caller.Name(), DroppedMS: began.UnixMilli(), UntilMS: began.Add(d.Catalog.Retention()).UnixMilli(),
	}
	if kept.Annotations, err = backends.AnnotationsOf(ctx, d.Backend, d.On.Ident()); err != nil {
		return err
	}
	announce := func(ctx context.Context, file string) error {
		if file == kept.MetadataLocation {
			return nil
		}
		kept.MetadataLocation = file
		_, err := b.Inventory.ChangeKept(ctx, record, func(earlier *locations.Kept) (*locations.Kept, error) {
			if earlier != nil && earlier.Confirmed && earlier.DroppedMS >= kept.DroppedMS {
				return earlier, nil // another request has dropped it meanwhile
			}
			return new(kept), nil
		})
		if err != nil && !fault.IsRefusal(err) {
			return fault.Unavailable.Wrap(errors.New(err.Error()), "The store failed; nothing was dropped")
		}
		return err
	}
	if state != nil {
		if err := announce(ctx, state.MetadataLocation); err != nil {
			return err
		}
	}
	// After a failure the intent stays, because it may be that of another attempt which lands.
	if err := d.forget(backends.WithLastFileKeeper(ctx, announce), true, false); err != nil || kept.MetadataLocation == "" {
		return err
	}
	kept.Confirmed, kept.Purge, kept.DroppedMS = true, d.Purge && !state.KeepsFiles(), time.Now().UnixMilli()
	_, err = b.Inventory.ChangeKept(context.WithoutCancel(ctx), record, func(now *locations.Kept) (*locations.Kept, error) {
		if now == nil || now.Erased || now.RestoringAs != nil {
			return now, nil
		}
		return &kept, nil
	})
	if err != nil && kept.Purge {
		return filesMayStay(err, d.On)
	}
	return nil
}

func filesMayStay(cause error, on model.Securable) error {
	return fault.Internal.Wrap(cause, "Table %s is dropped, but its files may not be deleted, because the store failed", on.Ident())
}

func (b *Bin) purgeNow(ctx context.Context, d Drop, upstreamPurges bool) error {
	state, err := d.Catalog.Load(ctx, d.On.Kind, d.On.Ident())
	if err != nil {
		return err
	}
	if state.KeepsFiles() {
		return d.forget(ctx, false, false)
	}
	if upstreamPurges {
		if alone, err := b.Inventory.IsAlone(ctx, d.Catalog, state); err != nil {
			return err
		} else if alone {
			return d.forget(ctx, false, true)
		}
	}
	deletion, err := b.Inventory.PlanDeletion(ctx, d.Catalog, state, false)
	if err != nil {
		return err
	}
	// The job is stored after the drop: a crash between the two leaves files behind, never a table without them.
	err = d.forget(backends.WithLastFileKeeper(ctx, func(_ context.Context, file string) error {
		deletion.MetadataLocation = file
		return nil
	}), false, false)
	if err != nil {
		return err
	}
	deletion.UUID = state.UUID
	if err := b.queue(ctx, d.Catalog, deletion); err != nil {
		return filesMayStay(err, d.On)
	}
	return nil
}
