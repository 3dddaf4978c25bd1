package backends

import "context"

// LastFileKeeper is told which metadata file a Drop is about to let go of. If it returns an error, nothing is dropped. A
// backend that drops only if the file is still the table's tells it before each attempt. Any other never does.
type LastFileKeeper func(ctx context.Context, metadataLocation string) error

type lastFileKey struct{}

// WithLastFileKeeper returns the context for a Drop.
func WithLastFileKeeper(ctx context.Context, keep LastFileKeeper) context.Context {
	return context.WithValue(ctx, lastFileKey{}, keep)
}

// BeforeDrop tells the context's LastFileKeeper, if it has one.
func BeforeDrop(ctx context.Context, metadataLocation string) error {
	if keep, found := ctx.Value(lastFileKey{}).(LastFileKeeper); found {
		return keep(ctx, metadataLocation)
	}
	return nil
}
