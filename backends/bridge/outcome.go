package bridge

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"icebroker/backends"
	"icebroker/internal/fault"
)

// afterthoughtTimeout bounds what must be done even when the caller has left: finding an outcome, deleting files.
const afterthoughtTimeout = 15 * time.Second

// looks are the pauses before each look for the outcome of a change, which may still be on its way.
var looks = []time.Duration{0, 50 * time.Millisecond, 250 * time.Millisecond, 700 * time.Millisecond}

func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), afterthoughtTimeout)
}

// isDefinite reports whether a driver's error says that nothing was changed. Only the outermost fault counts.
func isDefinite(err error) bool {
	kind := fault.From(err).Kind
	return kind != fault.StateUnknown && (errors.Is(err, ErrLostRace) || fault.IsRefusal(err) || kind == fault.Unavailable)
}

// resolve turns the error of a change into success, a definite failure or fault.StateUnknown. Not seeing the change
// proves nothing: it may yet land.
func resolve(ctx context.Context, err error, applied func(context.Context) bool) error {
	if err == nil || isDefinite(err) {
		return err
	}
	ctx, cancel := detach(ctx)
	defer cancel()
	for _, delay := range looks {
		if backends.Pause(ctx, delay) && applied(ctx) {
			return nil
		}
	}
	// The cause is flattened, so that no kind inside it can be taken for the outcome.
	return fault.StateUnknown.Wrap(errors.New(err.Error()),
		"Cannot tell whether the change was applied, and it may still be; load the table or view to check, and keep the files written for it")
}

// settle is resolve for a swap. The swaps are atomic, so one that moves its pointer speaks for all.
func (b *bridge) settle(ctx context.Context, err error, witness step) error {
	if errors.Is(err, ErrLostRace) && witness.writes {
		// A metastore retries internally, and can lose the race against its own first attempt.
		ctx, cancel := detach(ctx)
		defer cancel()
		if landed, cause := b.swapped(ctx, witness.Swap); landed {
			return nil
		} else if cause != nil {
			err = fault.StateUnknown.Wrap(cause, "Cannot tell who won the race")
		}
	}
	return resolve(ctx, err, func(ctx context.Context) bool {
		landed, _ := b.swapped(ctx, witness.Swap)
		return landed
	})
}

// swapped reports whether a name points at the swap's file, or has done so.
func (b *bridge) swapped(ctx context.Context, swap Swap) (bool, error) {
	if _, places := b.driver.(Placer); places { // a rival's file would have the same name
		stored, err := b.files.Read(ctx, swap.MetadataLocation)
		return err == nil && bytes.Equal(stored, swap.New.File(swap.MetadataLocation)), err
	}
	pointer, current, err := b.current(ctx, swap.Kind, swap.Ident)
	if pointer.MetadataLocation == swap.MetadataLocation {
		return pointer != swap.Base, nil
	}
	if current == nil {
		return false, err
	}
	doc, err := current.document()
	return err == nil && slices.Contains(doc.MetadataLog(), swap.MetadataLocation), err
}
