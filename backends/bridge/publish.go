package bridge

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

const parallelWrites = 8

// step is one name's part in a change, with the file that the name will point at.
type step struct {
	Swap
	result *file
	// writes is set if the bridge writes the file, under a name that no one else uses. Only then may a failure delete it.
	writes bool
}

// newStep plans to store doc as the successor of old.
func (b *bridge) newStep(kind model.Kind, id model.Ident, base Pointer, old, doc *metadata.Document) step {
	s := step{Swap: Swap{Ident: id, Kind: kind, Base: base, Old: old, New: doc}}
	if placer, places := b.driver.(Placer); places {
		s.MetadataLocation = placer.NextFile(s.Swap)
	} else {
		s.MetadataLocation, s.writes = doc.NextFile(base.MetadataLocation), true
	}
	s.result = fileOf(s.MetadataLocation, doc)
	return s
}

func (s step) moves() bool { return !s.AssertOnly }

// publish writes the new files and then swaps the pointers, all or none.
func (b *bridge) publish(ctx context.Context, steps ...step) error {
	witness := slices.IndexFunc(steps, step.moves)
	if witness < 0 {
		return nil
	}
	if err := b.write(ctx, steps); err != nil {
		b.discard(ctx, steps)
		return err
	}
	swaps := make([]Swap, len(steps))
	for i, s := range steps {
		swaps[i] = s.Swap
	}
	stamp, err := b.driver.Swap(ctx, swaps...)
	if err == nil && stamp != "" {
		b.remember(steps, stamp)
	}
	switch err = b.settle(ctx, err, steps[witness]); {
	case err == nil:
		for _, s := range steps {
			if s.moves() {
				b.cache.Forget(b.key(s.Base))
			}
		}
	case fault.NotApplied(err):
		b.discard(ctx, steps)
	}
	return err
}

func (b *bridge) write(ctx context.Context, steps []step) error {
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for _, s := range steps {
		if s.writes {
			group.Go(func() error { return b.files.Create(ctx, s.MetadataLocation, s.New.File(s.MetadataLocation)) })
		}
	}
	err := group.Wait()
	if errors.Is(err, fault.AlreadyExists) || fault.IsAbsent(err) { // it would read as a statement about the table
		return fault.Unavailable.Wrap(errors.New(err.Error()), "Could not write the metadata file: %s", fault.From(err).Message)
	}
	return err
}

// remember spares the next load from reading the files that were just written.
func (b *bridge) remember(steps []step, stamp string) {
	for _, s := range steps {
		if s.writes {
			cache.Put(b.cache, b.key(Pointer{MetadataLocation: s.MetadataLocation, Stamp: stamp}), s.New.JSON(), s.result)
		}
	}
}

// discard removes the files of a change that has certainly failed.
func (b *bridge) discard(ctx context.Context, steps []step) {
	var written []string
	for _, s := range steps {
		if s.writes {
			written = append(written, s.MetadataLocation)
		}
	}
	b.delete(ctx, written)
}

// deleteObsolete deletes the old metadata files that a table no longer wants. Its log may name anything, so only
// metadata files inside the table's own locations go.
func (b *bridge) deleteObsolete(ctx context.Context, s step) {
	if !s.moves() || s.Old == nil {
		return
	}
	b.delete(ctx, slices.DeleteFunc(s.New.ObsoleteFiles(s.Old), func(text string) bool {
		file, err := location.Parse(text)
		isMetadata := strings.HasSuffix(strings.TrimSuffix(text, ".gz"), ".metadata.json")
		return err != nil || !isMetadata || !slices.ContainsFunc(s.New.Summary().Locations(), func(own string) bool {
			folder, err := location.Parse(own)
			return err == nil && folder.Contains(file)
		})
	}))
}

// delete does not fail: a leftover metadata file is harmless, and must not change the answer to a commit.
func (b *bridge) delete(ctx context.Context, locations []string) {
	if len(locations) == 0 {
		return
	}
	ctx, cancel := detach(ctx)
	defer cancel()
	if err := b.files.Delete(ctx, locations...); err != nil {
		slog.WarnContext(ctx, "Could not delete unused metadata files", "error", err)
	}
}
