package backends

import (
	"context"

	"icebroker/internal/model"
)

// Discarder is told of the old metadata files that a commit has left behind, if the table asks for them to be deleted. A
// backend never deletes them itself, because it does not know which other tables need them.
type Discarder func(id model.Ident, committed *Object, obsolete []string)

type discarderKey struct{}

// WithDiscarder returns the context for a Commit or a CommitAll.
func WithDiscarder(ctx context.Context, discard Discarder) context.Context {
	return context.WithValue(ctx, discarderKey{}, discard)
}

// Discard tells the context's Discarder, if it has one.
func Discard(ctx context.Context, id model.Ident, committed *Object, obsolete []string) {
	if discard, found := ctx.Value(discarderKey{}).(Discarder); found && len(obsolete) > 0 {
		discard(id, committed, obsolete)
	}
}
