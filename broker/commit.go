package broker

import (
	"context"
	"log/slog"
	"slices"

	"icebroker/backends"
	"icebroker/backends/attempts"
	"icebroker/backends/registry"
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
	request := s.newCommitRequest(TableCommit{on, commit})
	loaded, err := Dispatch(ctx, s, commitOperation(on.Kind, commit), on, hidingMetadata(ctx, commit, func(t *Target) (*Loaded, error) {
		reserved, err := t.prepareCommit(ctx, commit)
		if err != nil {
			return nil, err
		}
		var object *backends.Object
		err = t.watchCommit(ctx, []model.Ident{t.On.Ident()}, func(ctx context.Context) (_ *backends.Object, err error) {
			object, err = t.Backend.Commit(attempts.With(ctx, request), t.On.Kind, t.On.Ident(), commit)
			t.keepIfUnknown(ctx, request, err)
			if err == nil && commit.Creates() {
				t.finishCreating(ctx, reserved, object, nil)
			}
			return object, err
		})
		if fault.NotApplied(err) {
			reserved.Undo(ctx)
		}
		if err != nil {
			if object = t.earlierResult(ctx, request, commit, err); object == nil {
				return nil, err
			}
		}
		return t.loaded(object), nil
	}))
	return loaded, request.Answer(ctx, err)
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

// watchCommit runs a commit, which returns its result if it has only one, and tells the inventory what it needs to know.
func (t *Target) watchCommit(ctx context.Context, ids []model.Ident, commit func(context.Context) (*backends.Object, error)) error {
	ctx = backends.WithDiscarder(ctx, func(id model.Ident, committed *backends.Object, obsolete []string) {
		if err := t.broker.trash.Discard(context.WithoutCancel(ctx), t.Inventoried, t.On.Kind, id, committed, obsolete); err != nil {
			slog.WarnContext(ctx, "old metadata files are left behind", "request-id", t.request.ID, "table", id.String(), "error", err)
		}
	})
	if !t.broker.inventory.WatchesCommits(t.Inventoried.Definition) {
		_, err := commit(ctx)
		return err
	}
	return t.InTurn(ctx, ids, func(ctx context.Context) error {
		object, outcome := commit(ctx)
		if fault.NotApplied(outcome) {
			return outcome
		}
		ctx = context.WithoutCancel(ctx)
		for _, id := range ids {
			var state *locations.State
			var err error
			if object != nil {
				state, err = registry.StateOf(t.On.Kind, id, object)
			} else {
				state, err = t.Inventoried.Load(ctx, t.On.Kind, id)
			}
			if err == nil {
				err = t.broker.inventory.Committed(ctx, t.Inventoried, state)
			}
			t.warnOfInventory(ctx, err)
		}
		return outcome
	})
}

// prepareCommit shows the inventory the locations and the files that a commit names.
func (t *Target) prepareCommit(ctx context.Context, commit *metadata.Commit) (*locations.Reserved, error) {
	reserved, err := t.reserveForCommit(ctx, commit)
	if err == nil && t.On.Kind == model.KindTable {
		if err = t.broker.inventory.BeforeCommit(ctx, t.Inventoried, t.On.Ident(), commit, reserved); err != nil {
			reserved.Undo(ctx)
		}
	}
	return reserved, err
}

// reserveForCommit vets and reserves the locations that a commit names. Most name none, and get nil.
func (t *Target) reserveForCommit(ctx context.Context, commit *metadata.Commit) (_ *locations.Reserved, err error) {
	choice := locations.Choice{UUID: commit.AssignedUUID(), Location: commit.NewLocation()}
	if commit.Creates() && choice.Location == "" {
		return nil, fault.BadRequest.New("A commit that creates a table must set its location")
	}
	named := commit.Locations()
	if len(named) > 0 && !commit.Creates() {
		if choice.Existing, err = t.State(ctx); err != nil {
			return nil, err
		}
		// Engines repeat the present locations when they replace a table.
		named = slices.DeleteFunc(named, func(text string) bool { return slices.Contains(choice.Existing.Locations(), text) })
		if choice.UUID = choice.Existing.UUID; !slices.Contains(named, choice.Location) {
			choice.Location = ""
		}
	}
	if len(named) == 0 {
		return nil, nil
	}
	choice.DataPaths = slices.DeleteFunc(named, func(text string) bool { return text != "" && text == choice.Location })
	reserved, err := t.reserve(ctx, choice)
	if commit.Creates() && fault.Is(err, fault.Forbidden) {
		err = t.refuseCreate(ctx, commit, err)
	}
	return reserved, err
}

// refuseCreate answers a staged create whose location is refused, which may be because an earlier attempt made the table.
func (t *Target) refuseCreate(ctx context.Context, commit *metadata.Commit, refusal error) error {
	existing, err := t.State(ctx)
	switch {
	case fault.IsAbsent(err):
		return t.clashFirst(ctx, refusal)
	case err != nil:
		return err
	case existing.UUID == commit.AssignedUUID():
		return fault.StateUnknown.Wrap(refusal, "An earlier attempt created table %s; load it to see its state", t.On.Ident())
	}
	return fault.CommitFailed.New("Requirement failed: table already exists")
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
	request := s.newCommitRequest(commits...)
	err := Perform(ctx, s, policy.CommitTransaction, commits[0].Table, func(first *Target) (err error) {
		targets, err := first.authorizeAll(ctx, commits)
		if err != nil {
			return err
		}
		changes, ids := make([]backends.TableChange, len(commits)), make([]model.Ident, len(commits))
		for i, t := range targets {
			changes[i], ids[i] = backends.TableChange{Ident: t.On.Ident(), Commit: commits[i].Commit}, t.On.Ident()
			reserved, refusal := t.prepareCommit(ctx, commits[i].Commit)
			if refusal != nil {
				return refusal
			}
			defer func() {
				if fault.NotApplied(err) {
					reserved.Undo(ctx)
				}
			}()
		}
		err = first.watchCommit(ctx, ids, func(ctx context.Context) (*backends.Object, error) {
			err := commitAllHidingMetadata(attempts.With(ctx, request), targets, changes)
			first.keepIfUnknown(ctx, request, err)
			return nil, err
		})
		for i, t := range targets {
			if t.earlierResult(ctx, request, commits[i].Commit, err) == nil {
				return err
			}
		}
		return nil
	})
	return request.Answer(ctx, err)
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
