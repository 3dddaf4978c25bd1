package backends

import (
	"context"

	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

// Witness follows one change closely, as far as the backend can show it. A remote catalog shows it nothing.
type Witness interface {
	// Swapping is told what an attempt is about to store. Each call replaces the one before, and nil withdraws it.
	Swapping(revisions []Revision)
	// Alongside returns what a backend that keeps its pointers in the store must write in the attempt's transaction.
	Alongside(ctx context.Context) ([]store.Write, error)
}

// Revision is the step from one metadata file of a table or view to the next.
type Revision struct {
	Ident model.Ident
	// OldFile is empty for a create. Old is then nil, as it is if the file cannot be read.
	OldFile, NewFile string
	Old, New         *metadata.Document
}

type witnessKey struct{}

// WithWitness returns the context for the change that w follows.
func WithWitness(ctx context.Context, w Witness) context.Context {
	return context.WithValue(ctx, witnessKey{}, w)
}

// Swapping tells the context's Witness, if it has one.
func Swapping(ctx context.Context, revisions []Revision) {
	if w, watched := ctx.Value(witnessKey{}).(Witness); watched {
		w.Swapping(revisions)
	}
}

// Alongside asks the context's Witness, if it has one.
func Alongside(ctx context.Context) ([]store.Write, error) {
	if w, watched := ctx.Value(witnessKey{}).(Witness); watched {
		return w.Alongside(ctx)
	}
	return nil, nil
}
