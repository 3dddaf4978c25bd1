package broker

import (
	"context"
	"strings"

	"icebroker/broker/changes"
	"icebroker/broker/history"
	"icebroker/broker/moving"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/locations"
)

// Move starts the move of a table, a view, a namespace or a catalog to another catalog. Both are given as paths, in Namespace.
func (s *Session) Move(ctx context.Context, from, to model.Securable, dryRun bool) (*moving.Report, error) {
	if len(from.Namespace) == 0 && s.HasMounts(from.Catalog) {
		return nil, s.Refuse(ctx, from.Catalog, fault.BadRequest.New("Catalog %s only has mounts; move the catalogs that they lead to", from.Catalog))
	}
	return Dispatch(ctx, s, policy.MoveObjects, from, func(t *Target) (*moving.Report, error) {
		var entry history.Entry
		destination, err := t.open(ctx, policy.MoveObjects, to, &entry)
		if t.entry.AddObject(&entry); err != nil {
			return nil, err
		}
		return t.broker.mover.Start(ctx, t.Catalog, destination.Catalog, t.On.Namespace, destination.On.Namespace, dryRun, t.Change(t.Operation()))
	})
}

// MoveReport returns the progress of a move out of a catalog.
func (s *Session) MoveReport(ctx context.Context, catalog, id string) (*moving.Report, error) {
	return Dispatch(ctx, s, policy.ListForwards, model.CatalogNamed(catalog), func(t *Target) (*moving.Report, error) {
		return t.broker.mover.Report(ctx, t.Settings().ID, id)
	})
}

// Forwards returns those at or beneath a path, and removes them if asked.
func (s *Session) Forwards(ctx context.Context, path model.Securable, remove bool) ([]*moving.Forward, error) {
	op := policy.ListForwards
	if remove {
		op = policy.RemoveForwards
	}
	return Dispatch(ctx, s, op, path, func(t *Target) ([]*moving.Forward, error) {
		forwards, err := t.broker.mover.Beneath(ctx, t.Settings().ID, t.On.Namespace)
		if err != nil || !remove {
			return forwards, err
		}
		names := make([]model.Securable, len(forwards))
		for i, f := range forwards {
			names[i] = f.From
		}
		return forwards, t.broker.mover.Remove(ctx, t.Realm(), t.Settings().ID, t.Change(op.Name), names...)
	})
}

// recordMove audits one object's move, and stores its event.
func (b *Broker) recordMove(ctx context.Context, realm string, f *moving.Forward, state *locations.State) error {
	system, err := b.authority.System(ctx, realm)
	if err != nil {
		return err
	}
	s := &Session{broker: b, request: Request{ID: f.Job, Realm: realm}, caller: system}
	return s.Audit(ctx, "MOVE_"+strings.ToUpper(string(f.From.Kind)), f.From.String()+", "+f.To.String(), func(entry *history.Entry) error {
		entry.Outcome, entry.Catalog = "", f.From.Catalog
		change := changes.To(f.From, history.Moved, state.MetadataLocation, state.Metadata)
		change.To, change.Before, change.Old, change.New = &f.To, change.After, change.New, nil
		entry.Describe(change.Subject)
		if announcer := b.outbox.Announcer(system.Directory(), entry, f.From.Catalog, f.To.Catalog); announcer != nil {
			return announcer.Announce(ctx, []changes.Change{change})
		}
		return nil
	})
}
