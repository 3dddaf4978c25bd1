package broker

import (
	"context"
	"fmt"
	"net/http"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
)

// A privilege such as TABLE_SET_PROPERTIES allows a commit but no load. Its holder must not read the table in the
// commit's answer instead. Whether it may load is decided before the commit, so that no failure to decide can follow one.

// hidingMetadata wraps the work of one commit, and withholds the table from a caller who may not load it.
func hidingMetadata(ctx context.Context, commit *metadata.Commit, apply func(*Target) (*Loaded, error)) func(*Target) (*Loaded, error) {
	return func(t *Target) (*Loaded, error) {
		loads, err := t.mayLoad(ctx)
		if err != nil {
			return nil, err
		}
		loaded, err := apply(t)
		switch {
		case loads, commit.Creates() && (err != nil || isFirstVersion(loaded.Object)):
			return loaded, err
		case err != nil:
			return nil, withoutReason(err)
		case commit.Creates():
			return nil, fault.StateUnknown.New("An earlier attempt created table %s, and it has changed since", t.On.Ident())
		}
		// These are placeholders for the members that the specification requires.
		blank := fmt.Appendf(nil, `{"format-version":1,"%s-uuid":""}`, t.On.Kind)
		return &Loaded{Object: &backends.Object{Metadata: blank}, Withheld: true}, nil
	}
}

// commitAllHidingMetadata is Backend.CommitAll, whose refusal gives its reason only to a caller who may load each table.
func commitAllHidingMetadata(ctx context.Context, targets []*Target, changes []backends.TableChange) error {
	err := targets[0].Backend.CommitAll(ctx, changes)
	if !fault.IsRefusal(err) {
		return err
	}
	for _, t := range targets {
		if loads, _ := t.mayLoad(ctx); !loads {
			return withoutReason(err)
		}
	}
	return err
}

func (t *Target) mayLoad(ctx context.Context) (bool, error) {
	return t.caller.Allows(ctx, operationsOn[t.On.Kind].load, t.On)
}

// isFirstVersion reports whether a table holds only what its creator sent.
func isFirstVersion(object *backends.Object) bool {
	document, err := metadata.Parse(object.Metadata)
	return err == nil && len(document.MetadataLog()) == 0
}

// withoutReason keeps the kind of a failed requirement or an invalid update, whose message quotes the table.
func withoutReason(err error) error {
	kind := fault.From(err).Kind
	if kind.Status != http.StatusBadRequest && kind.Status != http.StatusConflict {
		return err
	}
	return kind.Wrap(err, "The commit was refused; only a caller who may load the table is told why")
}
