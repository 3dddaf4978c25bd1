package bridge

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"icebroker/backends/polling"
	"icebroker/internal/fault"
)

const (
	// detachedTimeout bounds the work that goes on after the caller has left: finding an outcome, and deleting files.
	detachedTimeout = 15 * time.Second
	// outcomeChecks is how often the bridge looks for a change whose outcome is unknown.
	outcomeChecks = 4
)

func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), detachedTimeout)
}

// findOutcome takes a driver's result for a change. If the outcome is unknown, it asks isApplied, and returns nil or
// fault.StateUnknown. It never concludes that such a change failed, because it may still be on its way.
func findOutcome(ctx context.Context, err error, isApplied func(context.Context) bool) error {
	if fault.OutcomeOf(err) != fault.Unknown {
		return err
	}
	if polling.ForOutcome(ctx, detachedTimeout, outcomeChecks, isApplied) {
		return nil
	}
	// The cause is flattened, so that no kind inside it can be taken for the outcome.
	return fault.StateUnknown.Wrap(errors.New(err.Error()),
		"Cannot tell whether the change was applied, and it may still be; load the table or view to check, and keep the files written for it")
}

// findSwapOutcome is findOutcome for a set of swaps. They are atomic, so it checks just one that moves its pointer.
func (b *bridge) findSwapOutcome(ctx context.Context, err error, moving plannedSwap) error {
	if errors.Is(err, ErrLostRace) && moving.ownsFile {
		// A metastore retries internally, and can lose the race against its own first attempt.
		ctx, cancel := detach(ctx)
		defer cancel()
		if landed, cause := b.isSwapApplied(ctx, moving.Swap); landed {
			return nil
		} else if cause != nil {
			err = fault.StateUnknown.Wrap(cause, "Cannot tell who won the race")
		}
	}
	return findOutcome(ctx, err, func(ctx context.Context) bool {
		landed, _ := b.isSwapApplied(ctx, moving.Swap)
		return landed
	})
}

// isSwapApplied reports whether the name points at the swap's file, or has done so.
func (b *bridge) isSwapApplied(ctx context.Context, swap Swap) (bool, error) {
	if _, ok := b.driver.(PathBased); ok { // a rival's file would have the same name
		stored, err := b.files.Read(ctx, swap.MetadataLocation)
		return err == nil && bytes.Equal(stored, swap.New.File(swap.MetadataLocation)), err
	}
	pointer, current, err := b.readCurrent(ctx, swap.Kind, swap.Ident)
	if pointer.MetadataLocation == swap.MetadataLocation {
		return pointer != swap.Base, nil
	}
	if current == nil {
		return false, err
	}
	doc, err := current.document()
	return err == nil && slices.Contains(doc.MetadataLog(), swap.MetadataLocation), err
}
