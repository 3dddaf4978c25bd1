package changes

import (
	"context"
	"errors"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/policy"
)

// Watcher is a backend for one request.
type Watcher struct {
	backends.Backend
	Catalog    *registry.Catalog
	Definition *model.Catalog
	Entry      *history.Entry
	// Archives says that history is kept.
	Archives bool
	// Announcer is nil if no sink wants the catalog's events.
	Announcer Announcer
}

// call is one call of the backend, and its backends.Witness.
type call struct {
	*Watcher
	kind model.Kind
	// changes are those of the latest attempt. known says that there has been one, or that they are known beforehand.
	changes []Change
	known   bool
	// stored says that the latest attempt's transaction had the events, and archived that it had the audit entry.
	stored, archived bool
}

func (w *Watcher) named(kind model.Kind, id model.Ident) model.Securable {
	return model.Securable{Kind: kind, Catalog: w.Definition.Name, Namespace: id.Namespace, Name: id.Name}
}

func (w *Watcher) isNative() bool { return w.Definition.Connection == nil }

func (c *call) Swapping(revisions []backends.Revision) {
	c.changes, c.known, c.stored, c.archived = nil, revisions != nil || c.isNative(), false, false
	for _, r := range revisions {
		change := Change{Old: r.Old, New: r.New, Subject: history.Subject{
			Securable: c.named(c.kind, r.Ident), UUID: r.New.Summary().UUID, Effect: history.Created, After: VersionOf(r.NewFile, r.New),
		}}
		if r.OldFile != "" {
			change.Effect, change.Before = history.Committed, VersionOf(r.OldFile, r.Old)
		}
		c.changes = append(c.changes, change)
	}
}

func (c *call) Alongside(ctx context.Context) (writes []store.Write, err error) {
	if !c.isNative() {
		return nil, nil
	}
	if c.Announcer != nil {
		if writes, err = c.Announcer.Writes(ctx, c.changes); err != nil {
			return nil, err
		}
	}
	// Other operations go on after the backend is done, so their entries are not final yet.
	c.stored, c.archived = true, c.Archives && (c.Entry.Operation == policy.UpdateTable.Name || c.Entry.Operation == policy.CommitTransaction.Name)
	if c.archived {
		entry := *c.Entry
		entry.Subjects = append([]history.Subject(nil), entry.Subjects...)
		c.describe(&entry)
		writes = append(writes, history.AsWrite(entry))
	}
	return writes, nil
}

func (c *call) describe(entry *history.Entry) {
	for _, change := range c.changes {
		entry.Describe(change.Subject)
	}
}

// run makes the call. If the backend does not show what it changed, find works that out. The events of an upstream's
// change are stored within the objects' turns, which puts them in order, and before the answer.
func (c *call) run(ctx context.Context, ids []model.Ident, do func(context.Context) error, find func(context.Context) ([]Change, error)) error {
	announces := c.Announcer != nil && !c.isNative()
	watch := func(ctx context.Context) (err error) {
		if err := do(backends.WithWitness(ctx, c)); err != nil {
			return err
		}
		if ctx = context.WithoutCancel(ctx); !c.known {
			c.changes, err = find(ctx)
		}
		c.describe(c.Entry)
		if c.Entry.Archived = c.archived; c.stored && c.Announcer != nil {
			c.Announcer.Stored()
		}
		if !announces {
			return nil
		}
		if err == nil {
			err = c.Announcer.Announce(ctx, c.changes)
		}
		if err != nil {
			// The cause is flattened, so that nothing takes it for proof that the change was not applied.
			return fault.StateUnknown.Wrap(errors.New(err.Error()), "The change was made, but its event could not be stored")
		}
		return nil
	}
	if announces {
		return c.Catalog.InTurn(ctx, ids, watch)
	}
	return watch(ctx)
}

// produce is run for a call that returns the new state.
func (w *Watcher) produce(ctx context.Context, on model.Securable, effect history.Effect, commit *metadata.Commit,
	do func(context.Context) (*backends.Object, error),
) (object *backends.Object, err error) {
	err = (&call{Watcher: w, kind: on.Kind}).run(ctx, []model.Ident{on.Ident()}, func(ctx context.Context) (err error) {
		object, err = do(ctx)
		return err
	}, func(context.Context) ([]Change, error) {
		change := To(on, effect, object.MetadataLocation, object.Metadata)
		change.Commit = commit
		return []Change{change}, nil
	})
	if err != nil {
		return nil, err
	}
	return object, nil
}

func effectOf(commit *metadata.Commit) history.Effect {
	if commit.Creates() {
		return history.Created
	}
	return history.Committed
}

// Create implements backends.Backend.
func (w *Watcher) Create(ctx context.Context, kind model.Kind, id model.Ident, request backends.CreateRequest) (*backends.Object, error) {
	create := func(ctx context.Context) (*backends.Object, error) { return w.Backend.Create(ctx, kind, id, request) }
	if request.Stage {
		return create(ctx)
	}
	return w.produce(ctx, w.named(kind, id), history.Created, nil, create)
}

// Register implements backends.Backend.
func (w *Watcher) Register(ctx context.Context, kind model.Kind, id model.Ident, request backends.RegisterRequest) (*backends.Object, error) {
	return w.produce(ctx, w.named(kind, id), history.Created, nil, func(ctx context.Context) (*backends.Object, error) {
		return w.Backend.Register(ctx, kind, id, request)
	})
}

// Commit implements backends.Backend.
func (w *Watcher) Commit(ctx context.Context, kind model.Kind, id model.Ident, commit *metadata.Commit) (*backends.Object, error) {
	return w.produce(ctx, w.named(kind, id), effectOf(commit), commit, func(ctx context.Context) (*backends.Object, error) {
		return w.Backend.Commit(ctx, kind, id, commit)
	})
}

// CommitAll implements backends.Backend.
func (w *Watcher) CommitAll(ctx context.Context, commits []backends.TableChange) error {
	ids := make([]model.Ident, len(commits))
	for i, commit := range commits {
		ids[i] = commit.Ident
	}
	return (&call{Watcher: w, kind: model.KindTable}).run(ctx, ids, func(ctx context.Context) error {
		return w.Backend.CommitAll(ctx, commits)
	}, func(ctx context.Context) (found []Change, _ error) {
		for _, commit := range commits {
			object, err := w.Load(ctx, model.KindTable, commit.Ident, backends.LoadOptions{})
			if err != nil {
				return found, err
			}
			change := To(w.named(model.KindTable, commit.Ident), effectOf(commit.Commit), object.MetadataLocation, object.Metadata)
			change.Commit = commit.Commit
			found = append(found, change)
		}
		return found, nil
	})
}

// vacate is run for a rename, or for a drop if to is nil. A broken table can be dropped too, so a failure to read it
// only leaves its state unknown.
func (w *Watcher) vacate(ctx context.Context, on model.Securable, to *model.Securable, do func(context.Context) error) error {
	change, ids := Change{Subject: history.Subject{Securable: on, Effect: history.Dropped}}, []model.Ident{on.Ident()}
	if to != nil {
		change.Effect, change.To, ids = history.Renamed, to, append(ids, to.Ident())
	}
	c := &call{Watcher: w, known: true}
	return c.run(ctx, ids, func(witnessed context.Context) error {
		if object, err := w.Load(witnessed, on.Kind, on.Ident(), backends.LoadOptions{}); err == nil {
			last := To(on, change.Effect, object.MetadataLocation, object.Metadata)
			if change.UUID, change.Before, change.Old = last.UUID, last.After, last.New; to != nil {
				change.After = last.After
			}
		}
		c.changes = []Change{change}
		return do(witnessed)
	}, nil)
}

// Rename implements backends.Backend.
func (w *Watcher) Rename(ctx context.Context, kind model.Kind, from, to model.Ident) error {
	return w.vacate(ctx, w.named(kind, from), new(w.named(kind, to)), func(ctx context.Context) error { return w.Backend.Rename(ctx, kind, from, to) })
}

// Drop implements backends.Backend.
func (w *Watcher) Drop(ctx context.Context, kind model.Kind, id model.Ident, purge bool) error {
	return w.vacate(ctx, w.named(kind, id), nil, func(ctx context.Context) error { return w.Backend.Drop(ctx, kind, id, purge) })
}

// Unregister implements backends.Backend.
func (w *Watcher) Unregister(ctx context.Context, id model.Ident) (object *backends.Object, err error) {
	err = w.vacate(ctx, w.named(model.KindTable, id), nil, func(ctx context.Context) (err error) {
		object, err = w.Backend.Unregister(ctx, id)
		return err
	})
	return object, err
}

// Make is run for a change that has no metadata, and so is known beforehand.
func (w *Watcher) Make(ctx context.Context, change Change, do func(context.Context) error) error {
	return (&call{Watcher: w, changes: []Change{change}, known: true}).run(ctx, []model.Ident{change.Ident()}, do, nil)
}

func (w *Watcher) changeNamespace(ctx context.Context, namespace model.Namespace, effect history.Effect, do func(context.Context) error) error {
	return w.Make(ctx, Change{Subject: history.Subject{Securable: model.NamespaceNamed(w.Definition.Name, namespace), Effect: effect}}, do)
}

// CreateNamespace implements backends.Backend.
func (w *Watcher) CreateNamespace(ctx context.Context, namespace model.Namespace, properties map[string]string) (stored map[string]string, err error) {
	err = w.changeNamespace(ctx, namespace, history.Created, func(ctx context.Context) (err error) {
		stored, err = w.Backend.CreateNamespace(ctx, namespace, properties)
		return err
	})
	return stored, err
}

// DropNamespace implements backends.Backend.
func (w *Watcher) DropNamespace(ctx context.Context, namespace model.Namespace) error {
	return w.changeNamespace(ctx, namespace, history.Dropped, func(ctx context.Context) error { return w.Backend.DropNamespace(ctx, namespace) })
}
