package backends

import "context"

// Diagnoser is an upstream whose settings can be wrong although it answers every read.
type Diagnoser interface {
	// ExplainEmpty is for a catalog in which no table was found. It returns nil if the settings are not in doubt.
	ExplainEmpty(ctx context.Context) (*Doubt, error)
	// TryChanges finds out whether the connection's identity may make changes, and makes none. It returns
	// fault.Unsupported if the upstream has no way to tell.
	TryChanges(ctx context.Context) error
}

// Doubt says why a catalog may be empty by mistake.
type Doubt struct {
	Detail, Fix string
	// Likely is set if the upstream has tables that other settings would find.
	Likely bool
}
