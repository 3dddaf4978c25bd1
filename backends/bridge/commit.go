package bridge

import (
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"icebroker/backends"
	"icebroker/internal/fault"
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
	if _, atomic := b.driver.(Transactor); !atomic && len(changes) > 1 {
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
	ids, steps := make([]model.Ident, len(changes)), make([]step, len(changes))
	for i, change := range changes {
		ids[i] = change.Ident
	}
	err := b.inTurn(ctx, func() (err error) {
		for i, change := range changes {
			if steps[i], err = b.plan(ctx, kind, change); err != nil {
				return err
			}
		}
		return b.track(changes, steps, b.publish(ctx, steps...))
	}, ids...)
	if fault.IsRefusal(err) {
		return b.unlessLanded(ctx, kind, changes, err)
	}
	if err != nil {
		return nil, err
	}
	results := make([]*file, len(steps))
	for i, s := range steps {
		results[i] = s.result
		b.deleteObsolete(ctx, s)
	}
	return results, nil
}

// plan applies a change to the current metadata, in memory.
func (b *bridge) plan(ctx context.Context, kind model.Kind, change backends.TableChange) (step, error) {
	id, commit := change.Ident, change.Commit
	base, current, err := b.current(ctx, kind, id)
	switch {
	case err != nil:
		return step{}, err
	case current == nil && kind == model.KindTable && commit.Creates():
		return b.planCreate(ctx, id, base, commit)
	case current == nil:
		return step{}, model.Missing(kind, id)
	}
	old, err := current.document()
	if err != nil {
		return step{}, fault.Unsupported.New("Cannot commit to %s: %s", id, fault.From(err).Message)
	}
	doc, err := old.Apply(commit, base.MetadataLocation, time.Now())
	switch {
	case err != nil:
		return step{}, err
	case doc == old:
		return step{Swap: Swap{Ident: id, Kind: kind, Base: base, MetadataLocation: base.MetadataLocation, AssertOnly: true, Old: old, New: old}, result: current}, nil
	}
	return b.newStep(kind, id, base, old, doc), nil
}

func (b *bridge) planCreate(ctx context.Context, id model.Ident, holder Pointer, commit *metadata.Commit) (step, error) {
	if holder.Kind != "" {
		return step{}, model.Taken(model.KindTable, holder.Kind, id)
	}
	location, err := b.NewLocation(ctx, id)
	if err != nil {
		return step{}, err
	}
	doc, err := metadata.NewTableFromCommit(commit, location, time.Now())
	if err != nil {
		return step{}, err
	}
	return b.newStep(model.KindTable, id, Pointer{}, nil, doc), nil
}

// unlessLanded keeps a refusal only if no earlier attempt at the same commit was applied. A refused client deletes
// the files that it wrote.
func (b *bridge) unlessLanded(ctx context.Context, kind model.Kind, changes []backends.TableChange, refusal error) ([]*file, error) {
	if !leavesProof(changes) {
		return nil, refusal
	}
	results, proven, inEffect := make([]*file, len(changes)), false, true
	for i, change := range changes {
		_, current, err := b.current(ctx, kind, change.Ident)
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

func leavesProof(changes []backends.TableChange) bool {
	for _, change := range changes {
		if change.Commit.Creates() || len(change.Commit.AddedSnapshots()) > 0 {
			return true
		}
	}
	return false
}

// outcome reports whether f, which may be nil, proves that a commit landed, or else is as the commit would leave it.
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

// doubt is a commit whose swap had no clear outcome. It can land for as long as the name still holds base.
type doubt struct {
	base    Pointer
	request [sha256.Size]byte
}

// track passes on the result of publishing, except a refusal of a commit whose earlier attempt may yet land. That
// attempt may hold the very lock that this one timed out on.
func (b *bridge) track(changes []backends.TableChange, steps []step, err error) error {
	for i, s := range steps {
		key := s.Ident.Key()
		this := func() doubt { return doubt{s.Base, sha256.Sum256(changes[i].Commit.Body)} }
		earlier, inDoubt := b.doubts.Load(key)
		switch {
		case errors.Is(err, fault.StateUnknown):
			b.doubts.Store(key, this())
		case inDoubt && err == nil && s.moves():
			b.doubts.Delete(key)
		case inDoubt && fault.IsRefusal(err) && !errors.Is(err, ErrLostRace) && earlier == this():
			return fault.StateUnknown.New("An earlier attempt at this commit may still be applied; this one failed: %s",
				fault.From(err).Message)
		}
	}
	return err
}
