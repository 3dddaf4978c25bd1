package bridge

import (
	"context"
	"slices"
	"time"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/memory"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

func (b *bridge) Commit(ctx context.Context, kind model.Kind, id model.Ident, commit *metadata.Commit) (*backends.Object, error) {
	results, err := b.commit(ctx, kind, []backends.TableChange{{Ident: id, Commit: commit}})
	if err != nil {
		return nil, err
	}
	return results[0].object, nil
}

func (b *bridge) CommitAll(ctx context.Context, changes []backends.TableChange) error {
	if _, atomic := b.driver.(Transactional); !atomic && len(changes) > 1 {
		return fault.Unsupported.New("This catalog cannot commit to several tables at once; commit to each on its own")
	}
	seen := map[string]bool{}
	for _, change := range changes {
		if seen[change.Ident.Key()] {
			return fault.BadRequest.New("A transaction may name a table only once: %s", change.Ident)
		}
		seen[change.Ident.Key()] = true
	}
	_, err := b.commit(ctx, model.KindTable, changes)
	return err
}

// commit applies changes, all or none, and returns the state in which each name is left.
func (b *bridge) commit(ctx context.Context, kind model.Kind, changes []backends.TableChange) ([]*file, error) {
	ids, planned := make([]model.Ident, len(changes)), make([]plannedSwap, len(changes))
	for i, change := range changes {
		ids[i] = change.Ident
	}
	err := b.inTurn(ctx, func() (err error) {
		for i, change := range changes {
			if planned[i], err = b.planCommit(ctx, kind, change); err != nil {
				return err
			}
		}
		return b.publish(ctx, planned...)
	}, ids...)
	if fault.IsRefusal(err) {
		backends.Swapping(ctx, nil)
		return b.checkEarlierAttempts(ctx, kind, changes, err)
	}
	if err != nil {
		return nil, err
	}
	results := make([]*file, len(planned))
	for i, s := range planned {
		results[i] = s.result
		discardObsolete(ctx, s)
	}
	return results, nil
}

// planCommit applies a change to the current metadata, in memory.
func (b *bridge) planCommit(ctx context.Context, kind model.Kind, change backends.TableChange) (plannedSwap, error) {
	id, commit := change.Ident, change.Commit
	base, current, err := b.readCurrent(ctx, kind, id)
	switch {
	case err != nil:
		return plannedSwap{}, err
	case current == nil && kind == model.KindTable && commit.Creates():
		return b.planCreate(ctx, id, base, commit)
	case current == nil:
		return plannedSwap{}, model.Missing(kind, id)
	}
	release, err := memory.Reserve(current.workingSize, "Changing the metadata")
	if err != nil {
		return plannedSwap{}, err
	}
	defer release()
	old, err := current.document()
	if err != nil {
		return plannedSwap{}, fault.Unsupported.New("Cannot commit to %s: %s", id, fault.From(err).Message)
	}
	doc, err := old.Apply(commit, base.MetadataLocation, time.Now())
	switch {
	case err != nil:
		return plannedSwap{}, err
	case doc == old:
		return plannedSwap{Swap: Swap{Ident: id, Kind: kind, Base: base, MetadataLocation: base.MetadataLocation, AssertOnly: true, Old: old, New: old}, result: current}, nil
	}
	// A file that could not be read back would lose the table.
	planned := b.planSwap(kind, id, base, old, doc)
	return planned, memory.Check(planned.result.workingSize, "The metadata after this commit")
}

func (b *bridge) planCreate(ctx context.Context, id model.Ident, holder Pointer, commit *metadata.Commit) (plannedSwap, error) {
	if holder.Kind != "" {
		return plannedSwap{}, model.Taken(model.KindTable, holder.Kind, id)
	}
	location, err := b.NewLocation(ctx, id)
	if err != nil {
		return plannedSwap{}, err
	}
	doc, err := metadata.NewTableFromCommit(commit, location, time.Now())
	if err != nil {
		return plannedSwap{}, err
	}
	return b.planSwap(model.KindTable, id, Pointer{}, nil, doc), nil
}

// checkEarlierAttempts turns the refusal of a resent commit into success if an earlier attempt was applied. A client
// that is refused deletes the files that it wrote, which would destroy the table.
func (b *bridge) checkEarlierAttempts(ctx context.Context, kind model.Kind, changes []backends.TableChange, refusal error) ([]*file, error) {
	if !slices.ContainsFunc(changes, func(change backends.TableChange) bool { return change.Commit.IsTraceable() }) {
		return nil, refusal
	}
	results, proven, inEffect := make([]*file, len(changes)), false, true
	for i, change := range changes {
		_, current, err := b.readCurrent(ctx, kind, change.Ident)
		if err != nil {
			return nil, err
		}
		landed, same, err := current.outcome(change.Commit)
		if err != nil {
			return nil, err
		}
		results[i], proven, inEffect = current, proven || landed, inEffect && (landed || same)
	}
	switch {
	case !proven:
		return nil, refusal
	case !inEffect:
		return nil, fault.StateUnknown.New("Only part of this transaction is in effect; load its tables to check")
	}
	return results, nil
}

// outcome reports whether the file proves that the commit was applied. If it does not, inEffect reports whether the
// file already is as the commit would leave it. A nil file stands for an absent table.
func (f *file) outcome(commit *metadata.Commit) (landed, inEffect bool, err error) {
	if f == nil {
		return false, false, nil
	}
	doc, err := f.document()
	if err != nil { // another writer may have moved on to a format that we cannot change
		landed, err = metadata.Outcome(f.object.Metadata, commit)
		return landed, false, err
	}
	landed, err = doc.Outcome(commit)
	return landed, err == nil && !landed && doc.InEffect(commit), err
}
