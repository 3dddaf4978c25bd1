package broker

import (
	"context"
	"errors"
	"slices"

	"icebroker/backends"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/locations"
)

// Drop forgets a table or view. With purge, a table's files are deleted soon after.
func (s *Session) Drop(ctx context.Context, on model.Securable, purge bool) error {
	if purge && on.Kind == model.KindTable {
		return Perform(ctx, s, policy.PurgeTable, on, func(t *Target) error { return t.purge(ctx) })
	}
	return Perform(ctx, s, operationsOn[on.Kind].drop, on, func(t *Target) error { return t.drop(ctx, false) })
}

func (t *Target) drop(ctx context.Context, upstreamPurges bool) error {
	return t.vacate(ctx, nil, func(ctx context.Context) error { return t.Backend.Drop(ctx, t.On.Kind, t.On.Ident(), upstreamPurges) })
}

// Unregister forgets a table, and returns its last state.
func (s *Session) Unregister(ctx context.Context, on model.Securable) (*Loaded, error) {
	return Dispatch(ctx, s, policy.UnregisterTable, on, func(t *Target) (*Loaded, error) {
		object, err := t.unregister(ctx)
		if err != nil {
			return nil, err
		}
		return t.loaded(object), nil
	})
}

func (t *Target) unregister(ctx context.Context) (object *backends.Object, err error) {
	err = t.vacate(ctx, nil, func(ctx context.Context) error {
		object, err = t.Backend.Unregister(ctx, t.On.Ident())
		return err
	})
	return object, err
}

// Rename moves a table or view within its backend.
func (s *Session) Rename(ctx context.Context, from model.Securable, to model.Ident) error {
	operations := operationsOn[from.Kind]
	destination := model.Securable{Kind: from.Kind, Catalog: from.Catalog, Namespace: to.Namespace, Name: to.Name}
	return Perform(ctx, s, operations.rename, from, func(t *Target) error {
		into, err := t.AuthorizeAlso(ctx, operations.renameInto, destination)
		if err == nil {
			err = t.caller.CheckRename(ctx, t.On, into.On)
		}
		if err != nil {
			return err
		}
		if err := t.checkConfinement(ctx, into.On.Namespace); err != nil {
			return err
		}
		err = t.vacate(ctx, &into.On, func(ctx context.Context) error {
			return t.Backend.Rename(ctx, t.On.Kind, t.On.Ident(), into.On.Ident())
		})
		if taken, ok := errors.AsType[backends.DestinationTakenError](err); ok {
			// Clients look for the names as they sent them, before mounts and folding.
			taken.From, taken.To = from.Ident(), to
			return taken
		}
		return err
	})
}

// checkConfinement refuses a rename into a namespace where the table's files would be out of bounds.
func (t *Target) checkConfinement(ctx context.Context, into model.Namespace) error {
	if slices.Equal(t.Settings().AllowedLocations(t.On.Namespace), t.Settings().AllowedLocations(into)) {
		return nil
	}
	state, err := t.State(ctx)
	if err != nil {
		return err
	}
	for _, text := range state.Locations() {
		if _, err := locations.CheckAllowed(t.Settings(), into, text); err != nil {
			return err
		}
	}
	return nil
}

// vacate runs a rename, or a drop if to is nil, and has the object's grants and places follow.
func (t *Target) vacate(ctx context.Context, to *model.Securable, change func(context.Context) error) error {
	records, err := t.broker.inventory.Leaving(ctx, t.Settings().ID, t.On.Kind, t.On.Ident())
	if err == nil {
		err = t.move(ctx, to, change)
	}
	if err != nil {
		return err
	}
	if ctx = context.WithoutCancel(ctx); to == nil {
		err = t.broker.inventory.Dropped(ctx, t.Inventoried.Definition, records)
	} else {
		err = t.broker.inventory.Renamed(ctx, records, to.Ident())
	}
	t.warnOfInventory(ctx, err)
	return nil
}
