package trash

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy/directory"
	"icebroker/policy/locations"
)

// Restore registers the last state of what was dropped under a name as the request's object, with its grants and policies.
func (b *Bin) Restore(ctx context.Context, r Request, dropped model.Securable, uuid string) error {
	t, err := b.find(ctx, r, dropped, uuid)
	if err != nil {
		return err
	}
	if err := r.Caller.AsIfBound(dropped, t.Kept.Bound).CheckRename(ctx, dropped, r.On); err != nil {
		return err
	}
	as := r.On.Ident()
	if occupied, err := r.Backend.Occupied(ctx, as); err != nil {
		return err
	} else if occupied {
		return fault.AlreadyExists.New("The name %s is in use; undrop under another with --as", as)
	}
	document, err := r.Catalog.CheckFiles(ctx, t)
	if fault.IsAbsent(err) {
		return fault.Unprocessable.New("The files of %s are gone, so nothing was restored: %s", dropped, fault.From(err).Message)
	} else if err != nil {
		return err
	}
	t, isOnlyAttempt, err := b.beginRestoring(ctx, t, as)
	if err != nil {
		return err
	}
	err = b.register(ctx, r, t, document)
	if ctx = context.WithoutCancel(ctx); fault.NotApplied(err) && isOnlyAttempt {
		_ = b.abandonRestoring(ctx, t) // it lapses anyway
	}
	if err != nil {
		return err
	}
	if err := b.finishRestoring(ctx, r.Catalog, t, r.Change); err != nil {
		return fault.Internal.Wrap(err, "%s is back, but the store failed; its grants follow within ten minutes, or when you undrop again", r.On)
	}
	return nil
}

// beginRestoring stores the intent, which holds off a purge, and an undrop under any other name.
func (b *Bin) beginRestoring(ctx context.Context, t *locations.Table, as model.Ident) (_ *locations.Table, isOnlyAttempt bool, err error) {
	checked := t.Kept.MetadataLocation
	t, err = b.Inventory.ChangeKept(ctx, t, func(kept *locations.Kept) (*locations.Kept, error) {
		if kept == nil || kept.Erased || kept.MetadataLocation != checked {
			return nil, notKept(t.Ident)
		}
		if isOnlyAttempt = kept.RestoringAs == nil; !isOnlyAttempt && kept.RestoringAs.Key() != as.Key() {
			return nil, beingRestored(t.Ident)
		}
		kept.RestoringAs, kept.RestoringMS = &as, max(time.Now().UnixMilli(), kept.RestoringMS+1)
		return kept, nil
	})
	return t, isOnlyAttempt, err
}

func beingRestored(id model.Ident) error {
	return fault.CommitFailed.New("An earlier undrop of %s may still land; repeat that one, or wait twenty minutes", id)
}

func (b *Bin) abandonRestoring(ctx context.Context, t *locations.Table) error {
	_, err := b.Inventory.ChangeKept(ctx, t, func(kept *locations.Kept) (*locations.Kept, error) {
		if kept != nil && kept.RestoringMS == t.Kept.RestoringMS {
			kept.RestoringAs = nil
		}
		return kept, nil
	})
	return err
}

func (b *Bin) register(ctx context.Context, r Request, t *locations.Table, document []byte) error {
	file := t.Kept.MetadataLocation
	reserved, err := b.Inventory.ReserveAgain(ctx, r.Catalog, r.Caller.Name(), t, r.On.Ident())
	if err != nil {
		return err
	}
	var object *backends.Object
	if err = reserved.CheckNotLive(ctx, r.Catalog, r.Caller, file); err == nil {
		object, err = r.Backend.Register(ctx, t.Kind, r.On.Ident(), backends.RegisterRequest{MetadataLocation: file, Metadata: document, Annotations: t.Kept.Annotations})
	}
	if fault.NotApplied(err) {
		reserved.Undo(ctx)
	}
	if err != nil {
		return err
	}
	state, err := registry.StateOf(t.Kind, r.On.Ident(), object)
	if err == nil {
		err = reserved.Created(context.WithoutCancel(ctx), r.Catalog, state)
	}
	if err != nil {
		slog.WarnContext(ctx, "the inventory will learn of an undrop at its next pass", "object", r.On.String(), "error", err)
	}
	return nil
}

var errFinished = errors.New("the undrop is complete")

// finishRestoring gives back the grants and ends the keeping in one transaction, so that no grant comes back twice.
func (b *Bin) finishRestoring(ctx context.Context, c *locations.Catalog, t *locations.Table, change directory.Change) error {
	drop := t.Kept.DroppedMS
	isDue := func(kept *locations.Kept) bool {
		return kept != nil && kept.DroppedMS == drop && kept.RestoringAs != nil
	}
	t, err := b.Inventory.ChangeKept(ctx, t, func(kept *locations.Kept) (*locations.Kept, error) {
		if !isDue(kept) {
			return nil, errFinished
		}
		return kept, nil
	})
	if errors.Is(err, errFinished) {
		return nil
	}
	if err == nil && len(t.Kept.Bound.Grants)+len(t.Kept.Bound.Attachments) > 0 {
		if change.Also.Writes, err = t.WithoutKept(); err == nil {
			err = b.Authority.Edit(ctx, c.Realm, change, func(d *model.Directory) error {
				d.Bind(nameOf(c, t.Kind, *t.Kept.RestoringAs), t.Kept.Bound)
				return nil
			})
		}
		if fault.Is(err, fault.CommitFailed) && ctx.Err() == nil {
			return b.finishRestoring(ctx, c, t, change) // the record has changed since it was read
		}
	}
	if err != nil {
		return err
	}
	// An edit that changes nothing is no transaction.
	_, err = b.Inventory.ChangeKept(ctx, t, func(kept *locations.Kept) (*locations.Kept, error) {
		if isDue(kept) {
			return nil, nil
		}
		return kept, nil
	})
	return err
}
