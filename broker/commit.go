package broker

import (
	"context"
	"slices"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/locations"
)

// maxTransactionTables bounds the tables that one transaction holds up.
const maxTransactionTables = 500

// Commit changes a table or view, or finishes a staged create.
func (s *Session) Commit(ctx context.Context, on model.Securable, commit *metadata.Commit) (*Loaded, error) {
	return Dispatch(ctx, s, commitOperation(on.Kind, commit), on, hidingMetadata(ctx, commit, func(t *Target) (*Loaded, error) {
		undo, err := t.placeCommit(ctx, commit)
		if err != nil {
			return nil, err
		}
		object, err := t.Backend.Commit(ctx, t.On.Kind, t.On.Ident(), commit)
		if fault.NotApplied(err) {
			undo(ctx)
		}
		if err != nil {
			return nil, err
		}
		if commit.Creates() {
			t.learn(ctx, object)
		}
		return t.loaded(object), nil
	}))
}

func commitOperation(kind model.Kind, commit *metadata.Commit) *policy.Operation {
	switch {
	case kind == model.KindView:
		return policy.ReplaceView
	case commit.Creates():
		return policy.CreateTable
	}
	return policy.CommitOperation(commit.Actions())
}

// placeCommit vets and claims the locations that a commit names. Most name none.
func (t *Target) placeCommit(ctx context.Context, commit *metadata.Commit) (locations.Undo, error) {
	nothing := func(context.Context) {}
	if commit.Creates() && !commit.SetsLocation() {
		return nil, fault.BadRequest.New("A commit that creates a table must set its location")
	}
	p := placement{uuid: commit.AssignedUUID(), named: commit.Locations()}
	if len(p.named) == 0 && !t.mints() {
		return nothing, nil
	}
	if !commit.Creates() {
		existing, err := summarize(ctx, t.Backend, t.On.Kind, t.On.Ident())
		if err == nil {
			p.named, err = t.newLocations(ctx, existing, commit)
		}
		if len(p.named) == 0 || err != nil {
			return nothing, err
		}
		p.uuid, p.existing = existing.UUID, &existing
	}
	undo, err := t.place(ctx, p)
	if commit.Creates() && fault.Is(err, fault.Forbidden) {
		return t.refuseCreate(ctx, commit, err)
	}
	return undo, err
}

// newLocations leaves out the present locations, which engines repeat when they replace a table. One of doubtful
// origin must be set again, replaced or removed: the next metadata file would be written there, and seem to vouch for it.
func (t *Target) newLocations(ctx context.Context, existing reported, commit *metadata.Commit) ([]string, error) {
	named := slices.Clone(commit.Locations())
	for _, text := range existing.Locations() {
		err := t.checkOrigin(ctx, existing, text)
		if err == nil {
			named = slices.DeleteFunc(named, func(other string) bool { return other == text })
		} else if !fault.IsRefusal(err) || !slices.Contains(named, text) && commit.Keeps(existing.Summary, text) {
			return nil, err
		}
	}
	return named, nil
}

// refuseCreate answers a staged create whose location is refused. If that is because an earlier attempt of this same
// commit made the table, the backend is left to say so.
func (t *Target) refuseCreate(ctx context.Context, commit *metadata.Commit, refusal error) (locations.Undo, error) {
	object, err := t.Backend.Load(ctx, model.KindTable, t.On.Ident(), backends.LoadOptions{})
	switch {
	case fault.IsAbsent(err):
		return nil, t.clashFirst(ctx, refusal)
	case err != nil:
		return nil, err
	}
	if summary, err := object.Summary(); err == nil && summary.UUID == commit.AssignedUUID() {
		return nil, fault.StateUnknown.Wrap(refusal, "An earlier attempt created table %s; load it to see its state", t.On.Ident())
	}
	return nil, fault.CommitFailed.New("Requirement failed: table already exists")
}

// TableCommit is one table's part of a transaction.
type TableCommit struct {
	Table  model.Securable
	Commit *metadata.Commit
}

// CommitAll changes several tables of one backend, all or nothing.
func (s *Session) CommitAll(ctx context.Context, commits []TableCommit) error {
	if len(commits) == 0 || len(commits) > maxTransactionTables {
		return fault.BadRequest.New("A transaction must change 1 to %d tables", maxTransactionTables)
	}
	return Perform(ctx, s, policy.CommitTransaction, commits[0].Table, func(first *Target) (err error) {
		targets, err := first.authorizeAll(ctx, commits)
		if err != nil {
			return err
		}
		changes := make([]backends.TableChange, len(commits))
		for i, t := range targets {
			changes[i] = backends.TableChange{Ident: t.On.Ident(), Commit: commits[i].Commit}
			undo, refusal := t.placeCommit(ctx, commits[i].Commit)
			if refusal != nil {
				return refusal
			}
			defer func() {
				if fault.NotApplied(err) {
					undo(ctx)
				}
			}()
		}
		return commitAllHidingMetadata(ctx, targets, changes)
	})
}

func (t *Target) authorizeAll(ctx context.Context, commits []TableCommit) ([]*Target, error) {
	targets, seen := make([]*Target, len(commits)), map[string]bool{}
	for i, commit := range commits {
		var err error
		if targets[i] = t; i > 0 {
			targets[i], err = t.AuthorizeAlso(ctx, policy.CommitTransaction, commit.Table)
		}
		if err == nil {
			err = targets[i].require(ctx, commitOperation(model.KindTable, commit.Commit))
		}
		if err != nil {
			return nil, err
		}
		key := targets[i].On.Ident().Key()
		if seen[key] {
			return nil, fault.BadRequest.New("A transaction may name table %s only once", commit.Table.Ident())
		}
		seen[key] = true
	}
	return targets, nil
}
