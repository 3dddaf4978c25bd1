package glue

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

func (d *driver) Read(ctx context.Context, id model.Ident) (bridge.Pointer, error) {
	found, err := d.lookUp(ctx, id)
	return found.pointer(), err
}

// holding reads a name that must still hold base.
func (d *driver) holding(ctx context.Context, id model.Ident, base bridge.Pointer) (*entry, error) {
	current, err := d.lookUp(ctx, id)
	if err == nil && current.pointer() != base {
		err = bridge.ErrLostRace
	}
	return current, err
}

func (d *driver) Swap(ctx context.Context, swaps ...bridge.Swap) (stamp string, err error) {
	if len(swaps) != 1 {
		return "", fault.Unsupported.New("Glue cannot commit to several tables at once")
	}
	swap := swaps[0]
	if swap.Base.Kind == "" {
		return "", writeMirrored(ctx, &entry{id: swap.Ident}, swap, func(input *tableInput) error { return d.create(ctx, swap.Ident, annotated(input, swap.Annotations)) })
	}
	current, err := d.holding(ctx, swap.Ident, swap.Base)
	if err != nil {
		return "", err
	}
	if version, err := strconv.Atoi(aws.ToString(current.VersionId)); err == nil {
		stamp = current.stamp(strconv.Itoa(version + 1))
	}
	return stamp, writeMirrored(ctx, current, swap, func(input *tableInput) error { return d.update(ctx, current, input) })
}

// Both limits together are far shorter than placeholderLease, so a change never deletes a placeholder that is no
// longer its own.
const (
	changeTimeout  = time.Minute
	cleanUpTimeout = 15 * time.Second
)

func forCleanUp(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
}

// Rename reserves the new name, retires the old one, brings the new one to life and deletes the old one. It takes
// effect at the second step, and any broker can finish it from there.
func (d *driver) Rename(ctx context.Context, from, to model.Ident, base bridge.Pointer) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	source, err := d.holding(ctx, from, base)
	if err != nil {
		return err
	}
	change := rand.Text()
	err = d.create(ctx, to, source.asPlaceholder(reservation, change, from))
	if fault.NotApplied(err) {
		return err
	}
	if err == nil {
		err = d.retire(ctx, source, change, to)
	} else {
		err = fault.Unavailable.Wrap(errors.New(err.Error()), "Glue did not confirm the first step of the rename, so %s keeps its name", from)
	}

	ctx, cancel = forCleanUp(ctx)
	defer cancel()
	switch {
	case err == nil:
		warnOfPlaceholder(ctx, from, d.finishRename(ctx, change, from, to))
	case fault.NotApplied(err):
		if cause := d.cancelReservation(ctx, change, to); cause != nil {
			return fault.Unavailable.Wrap(errors.New(cause.Error()), "Could not rename %s, and %s may stay reserved for %s", from, to, d.lease)
		}
	}
	return err
}

func (d *driver) finishRename(ctx context.Context, change string, from, to model.Ident) error {
	if err := d.activate(ctx, change, to); err != nil {
		return err
	}
	return d.remove(ctx, from)
}

func (d *driver) cancelReservation(ctx context.Context, change string, id model.Ident) error {
	found, err := d.get(ctx, id)
	if err != nil || !found.is(reservation, change) {
		return err
	}
	return d.remove(ctx, id)
}

// Drop retires the table first. A plain delete could take with it a commit, or a rename, that came after base.
func (d *driver) Drop(ctx context.Context, id model.Ident, base bridge.Pointer) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	current, err := d.holding(ctx, id, base)
	change := rand.Text()
	if err == nil {
		err = d.retire(ctx, current, change, model.Ident{})
	}
	if err != nil {
		return err
	}

	ctx, cancel = forCleanUp(ctx)
	defer cancel()
	if err = d.remove(ctx, id); !errors.Is(err, backends.ErrDenied) {
		warnOfPlaceholder(ctx, id, err)
		return nil
	}
	// Whoever withheld glue:DeleteTable meant the table to stay.
	if retired, cause := d.get(ctx, id); cause != nil || !retired.is(tombstone, change) || d.update(ctx, retired, current.input()) != nil {
		return fault.StateUnknown.New("Glue denies the broker's own identity the deletion of %s, and did not confirm that the table is back", id)
	}
	return err
}

func warnOfPlaceholder(ctx context.Context, id model.Ident, err error) {
	if err != nil {
		slog.WarnContext(ctx, "A placeholder stays in Glue until a later request clears it", "table", id.String(), "error", err)
	}
}
