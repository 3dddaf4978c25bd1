package bridge

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"golang.org/x/sync/errgroup"

	"icebroker/backends"
	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

const parallelWrites = 8

// plannedSwap is one table's or view's part in a change, with the file that its name will point at.
type plannedSwap struct {
	Swap
	result *file
	// ownsFile is set if the bridge writes the file, under a name that no one else uses. Only such a file may be
	// deleted after a failure.
	ownsFile bool
}

// planSwap plans to store doc as the successor of old.
func (b *bridge) planSwap(kind model.Kind, id model.Ident, base Pointer, old, doc *metadata.Document) plannedSwap {
	s := plannedSwap{Swap: Swap{Ident: id, Kind: kind, Base: base, Old: old, New: doc}}
	if pathBased, ok := b.driver.(PathBased); ok {
		s.MetadataLocation = pathBased.NextFile(s.Swap)
	} else {
		s.MetadataLocation, s.ownsFile = doc.NextFile(base.MetadataLocation), true
	}
	s.result = fileOf(s.MetadataLocation, doc)
	return s
}

func (s plannedSwap) movesPointer() bool { return !s.AssertOnly }

// publish writes the new files and then swaps the pointers, all or none.
func (b *bridge) publish(ctx context.Context, planned ...plannedSwap) error {
	moving := slices.IndexFunc(planned, plannedSwap.movesPointer)
	if moving < 0 {
		backends.Swapping(ctx, []backends.Revision{})
		return nil
	}
	if err := b.writeFiles(ctx, planned); err != nil {
		b.deleteWritten(ctx, planned)
		return err
	}
	swaps := make([]Swap, len(planned))
	var revisions []backends.Revision
	for i, s := range planned {
		if swaps[i] = s.Swap; s.movesPointer() {
			revisions = append(revisions, backends.Revision{Ident: s.Ident, OldFile: s.Base.MetadataLocation, NewFile: s.MetadataLocation, Old: s.Old, New: s.New})
		}
	}
	backends.Swapping(ctx, revisions)
	stamp, err := b.driver.Swap(ctx, swaps...)
	if err == nil && stamp != "" {
		b.cacheWritten(planned, stamp)
	}
	switch err = b.findSwapOutcome(ctx, err, planned[moving]); {
	case err == nil:
		for _, s := range planned {
			if s.movesPointer() {
				b.cache.Forget(b.cacheKey(s.Base))
			}
		}
	case fault.NotApplied(err):
		b.deleteWritten(ctx, planned)
	}
	return err
}

func (b *bridge) writeFiles(ctx context.Context, planned []plannedSwap) error {
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for _, s := range planned {
		if s.ownsFile {
			group.Go(func() error { return b.files.Create(ctx, s.MetadataLocation, s.New.File(s.MetadataLocation)) })
		}
	}
	err := group.Wait()
	if errors.Is(err, fault.AlreadyExists) || fault.IsAbsent(err) { // clients would take these kinds to be about the table
		return fault.Unavailable.Wrap(errors.New(err.Error()), "Could not write the metadata file: %s", fault.From(err).Message)
	}
	return err
}

// cacheWritten saves the next load from reading the files that were just written.
func (b *bridge) cacheWritten(planned []plannedSwap, stamp string) {
	for _, s := range planned {
		if s.ownsFile {
			cache.Put(b.cache, b.cacheKey(Pointer{MetadataLocation: s.MetadataLocation, Stamp: stamp}), s.New.JSON(), s.result)
		}
	}
}

// deleteWritten removes the new files of a change that has certainly failed.
func (b *bridge) deleteWritten(ctx context.Context, planned []plannedSwap) {
	var written []string
	for _, s := range planned {
		if s.ownsFile {
			written = append(written, s.MetadataLocation)
		}
	}
	b.deleteFiles(ctx, written)
}

// discardObsolete reports the old metadata files that a table no longer keeps.
func discardObsolete(ctx context.Context, s plannedSwap) {
	if s.movesPointer() && s.Old != nil {
		backends.Discard(ctx, s.Ident, s.result.object, s.New.ObsoleteFiles(s.Old))
	}
}

// deleteFiles only logs a failure: a leftover metadata file is harmless, and must not change the answer to a commit.
func (b *bridge) deleteFiles(ctx context.Context, locations []string) {
	if len(locations) == 0 {
		return
	}
	ctx, cancel := detach(ctx)
	defer cancel()
	if err := b.files.Delete(ctx, locations...); err != nil {
		slog.WarnContext(ctx, "Could not delete unused metadata files", "error", err)
	}
}
