package rest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"icebroker/backends"
	"icebroker/backends/polling"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

// Bounds on the search for a commit's outcome, which follows a call that may have used up its own deadline.
const (
	maxOutcomeSearch = 5 * time.Second
	outcomeChecks    = 3
)

func commitBody(id model.Ident, commit *metadata.Commit) ([]byte, error) {
	return withMembers(commit.Body, map[string]any{"identifier": id})
}

func (b *backend) Commit(ctx context.Context, kind model.Kind, id model.Ident, commit *metadata.Commit) (*backends.Object, error) {
	body, err := commitBody(id, commit)
	if err != nil {
		return nil, err
	}
	op := &operation{endpoint: backends.EndpointsOf(kind).Commit, id: id, missingKind: kind, conflict: fault.CommitFailed, body: body}
	if commit.Creates() {
		op.missingKind = model.KindNamespace
	}
	var object *backends.Object
	changes := []backends.TableChange{{Ident: id, Commit: commit}}
	if err = b.vetForNessie(ctx, changes); err == nil {
		object, err = b.sendForObject(ctx, op)
	}
	if err != nil {
		return b.findOutcome(ctx, changes, err)
	}
	return object, nil
}

func (b *backend) CommitAll(ctx context.Context, changes []backends.TableChange) error {
	if len(changes) == 0 {
		return nil
	}
	if len(changes) == 1 { // works on an upstream without transactions too
		_, err := b.Commit(ctx, model.KindTable, changes[0].Ident, changes[0].Commit)
		return err
	}
	bodies := make([][]byte, len(changes))
	for i, change := range changes {
		var err error
		if bodies[i], err = commitBody(change.Ident, change.Commit); err != nil {
			return err
		}
	}
	body := slices.Concat([]byte(`{"table-changes":[`), bytes.Join(bodies, []byte(",")), []byte("]}"))
	err := b.vetForNessie(ctx, changes)
	if err == nil {
		err = b.sendAndDecode(ctx, &operation{endpoint: backends.EndpointTransaction, id: changes[0].Ident, missingKind: model.KindTable, conflict: fault.CommitFailed, body: body}, nil)
	}
	if err != nil {
		_, err = b.findOutcome(ctx, changes, err)
	}
	if fault.IsAbsent(err) {
		return b.findMissing(ctx, changes)
	}
	return err
}

// findMissing names the table or namespace for which a transaction was refused.
func (b *backend) findMissing(ctx context.Context, changes []backends.TableChange) (err error) {
	for _, change := range changes {
		if change.Commit.Creates() {
			_, err = b.LoadNamespace(ctx, change.Ident.Namespace)
		} else {
			err = b.Exists(ctx, model.KindTable, change.Ident)
		}
		if err != nil {
			return err
		}
	}
	return fault.CommitFailed.New("A table of the transaction was missing, and has been created since")
}

// findOutcome checks the upstream's unsuccessful answer to a commit against the tables. A client deletes its files
// after a refusal, so a refusal is passed on only if the tables show that no earlier attempt was applied. If the commit
// turns out to be applied, findOutcome returns the state of one of its tables.
func (b *backend) findOutcome(ctx context.Context, changes []backends.TableChange, answer error) (*backends.Object, error) {
	refused := fault.IsRefusal(answer)
	traceable := slices.DeleteFunc(slices.Clone(changes), func(change backends.TableChange) bool {
		return !change.Commit.IsTraceable()
	})
	if len(traceable) == 0 || fault.OutcomeOf(answer) == fault.Transient {
		return nil, answer
	}
	var object *backends.Object
	var err error
	polling.ForOutcome(ctx, min(b.timeout, maxOutcomeSearch), outcomeChecks, func(ctx context.Context) bool {
		object, err = b.findLanded(ctx, traceable)
		return object != nil || refused && err == nil
	})
	switch {
	case object != nil:
		return object, nil
	case err != nil && refused:
		return nil, b.failure(err, true, "refused the commit (%s), but an earlier attempt may have landed", fault.From(answer).Message)
	}
	return nil, answer
}

// findLanded returns the state of one of the tables if every change has landed, and nil with no error if none has.
func (b *backend) findLanded(ctx context.Context, changes []backends.TableChange) (found *backends.Object, err error) {
	landings := 0
	for _, change := range changes {
		object, err := b.Load(ctx, model.KindTable, change.Ident, backends.LoadOptions{})
		if fault.IsAbsent(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		landed, err := metadata.Outcome(object.Metadata, change.Commit)
		if err != nil {
			return nil, err
		}
		if landed {
			found, landings = object, landings+1
		}
	}
	if landings > 0 && landings < len(changes) {
		return nil, errors.New("only some of the transaction's tables show its changes")
	}
	return found, nil
}
