package broker

import (
	"context"
	"log/slog"

	"icebroker/backends"
	"icebroker/backends/attempts"
	"icebroker/backends/registry"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

func (s *Session) newCommitRequest(changes ...TableCommit) *attempts.Request {
	tables, commits := make([]model.Securable, len(changes)), make([]*metadata.Commit, len(changes))
	for i, change := range changes {
		tables[i], commits[i] = change.Table, change.Commit
	}
	return attempts.NewRequest(s.broker.store, s.Realm(), s.Principal(), tables, commits)
}

// keepIfUnknown is for a commit that the store may yet apply. One to an upstream was recorded before it was sent.
func (t *Target) keepIfUnknown(ctx context.Context, request *attempts.Request, outcome error) {
	if !fault.Is(outcome, fault.StateUnknown) || !registry.TypeOf(t.Settings()).StoresTables() {
		return
	}
	if err := request.KeepUnknown(context.WithoutCancel(ctx)); err != nil {
		slog.WarnContext(ctx, "a commit of unknown outcome is not recorded", "request-id", t.request.ID, "error", err)
	}
}

// earlierResult returns the table if a commit was refused because its earlier attempt is in effect, and otherwise nil.
func (t *Target) earlierResult(ctx context.Context, request *attempts.Request, commit *metadata.Commit, outcome error) *backends.Object {
	if !fault.IsRefusal(outcome) {
		return nil
	}
	if repeats, _ := request.Repeats(ctx); !repeats { // the request's Answer reports a failure to find out
		return nil
	}
	object, err := t.Backend.Load(ctx, t.On.Kind, t.On.Ident(), backends.LoadOptions{})
	if err != nil {
		return nil
	}
	if document, err := metadata.Parse(object.Metadata); err != nil || !document.StillShows(commit) {
		return nil
	}
	return object
}
