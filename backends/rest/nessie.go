package rest

import (
	"context"
	"slices"

	"icebroker/backends"
	"icebroker/backends/turns"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// refItem is the part of a commit's requirement or update that concerns a branch.
type refItem struct {
	Type       string `json:"type"`
	Ref        string `json:"ref"`
	RefName    string `json:"ref-name"`
	SnapshotID *int64 `json:"snapshot-id"`
}

// vetForNessie refuses the commits that Nessie would accept at the cost of other writers' rows. It keeps one snapshot
// of a table, and makes every added one current, whichever branch that was for. It also skips the requirement that the
// table has no snapshot yet, so of two first appends the later would replace the earlier.
func (b *backend) vetForNessie(ctx context.Context, changes []backends.TableChange) error {
	if config, err := b.loadConfig(ctx); err != nil || !config.isNessie {
		return err
	}
	for _, change := range changes {
		if !slices.Contains(change.Commit.Actions(), "add-snapshot") {
			continue
		}
		turns.MarkUntraceable(ctx) // the next snapshot replaces this one
		var commit struct {
			Requirements []refItem `json:"requirements"`
			Updates      []refItem `json:"updates"`
		}
		if err := decode(change.Commit.Body, &commit); err != nil {
			return fault.BadRequest.Wrap(err, "The commit is not valid")
		}
		if !slices.ContainsFunc(commit.Updates, func(update refItem) bool { return update.RefName == "main" && update.SnapshotID != nil }) {
			return fault.Unsupported.New("Nessie keeps no Iceberg branches or staged snapshots, and would make this snapshot the table's current one")
		}
		wantsEmpty := slices.Contains(commit.Requirements, refItem{Type: "assert-ref-snapshot-id", Ref: "main"})
		if wantsEmpty && !change.Commit.Creates() {
			if err := b.requireNoSnapshot(ctx, change.Ident); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *backend) requireNoSnapshot(ctx context.Context, id model.Ident) error {
	object, err := b.Load(ctx, model.KindTable, id, backends.LoadOptions{RefsOnly: true})
	if err != nil {
		return err
	}
	var table struct {
		Current *int64 `json:"current-snapshot-id"`
	}
	if err := decode(object.Metadata, &table); err != nil {
		return b.malformed(err, false)
	}
	if table.Current != nil && *table.Current != -1 {
		return fault.CommitFailed.New("Requirement failed: branch main was created concurrently")
	}
	return nil
}
