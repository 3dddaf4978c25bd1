package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"icebroker/backends"
	"icebroker/broker/moving"
	"icebroker/broker/trash"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/locations"
)

// Drop forgets a table or view, which stays recoverable for a while. With purge, a table's files are deleted after that.
func (s *Session) Drop(ctx context.Context, on model.Securable, purge bool) error {
	op := operationsOn[on.Kind].drop
	if purge = purge && on.Kind == model.KindTable; purge {
		op = policy.PurgeTable
	}
	return Perform(ctx, s, op, on, func(t *Target) error {
		relays, err := t.Relays(ctx)
		if err != nil {
			return err
		}
		// A forward outlasts the drop, so that an undrop brings back the old name too. The next create there removes it.
		return t.broker.trash.Drop(ctx, trash.Drop{
			Request: t.trashRequest(), Purge: purge, Relays: relays,
			Vacate: func(ctx context.Context, recoverable bool, change func(context.Context) error) error {
				return t.vacate(ctx, nil, recoverable, change)
			},
		})
	})
}

func (t *Target) trashRequest() trash.Request {
	return trash.Request{Catalog: t.Inventoried, Backend: t.Backend, On: t.On, Caller: t.caller, Change: t.Change(t.Operation())}
}

// ListDropped returns what the caller could undrop in a catalog, or in or beneath one of its namespaces.
func (s *Session) ListDropped(ctx context.Context, in model.Securable) ([]trash.Item, error) {
	return Dispatch(ctx, s, policy.ListDropped, model.NamespaceNamed(in.Catalog, in.Namespace), func(t *Target) ([]trash.Item, error) {
		within, directory := t.On.Namespace, t.caller.Directory()
		if in.Name != "" {
			within = within.Child(t.Settings().FoldName(in.Name))
		}
		var forwards []trash.Forward
		err := t.broker.mover.Routes(ctx, directory, t.On.Catalog, within, func(name model.Securable, route moving.Route) error {
			forwards = append(forwards, trash.Forward{From: name, To: route.To, UUID: route.UUID})
			return nil
		})
		if err != nil {
			return nil, err
		}
		return t.broker.trash.List(ctx, t.trashRequest(), within, forwards)
	})
}

// Undrop brings back a dropped table or view, under a name in the same catalog. The UUID tells several drops apart.
func (s *Session) Undrop(ctx context.Context, dropped model.Securable, uuid string, as model.Ident) error {
	to := model.Securable{Kind: dropped.Kind, Catalog: dropped.Catalog, Namespace: as.Namespace, Name: as.Name}
	return Perform(ctx, s, operationsOn[to.Kind].undrop, to, func(t *Target) error {
		from := Resolve(t.caller.Directory(), dropped)
		if err := cmp.Or(checkNames(dropped), t.CompletePendingMoves(ctx, from)); err != nil {
			return err
		}
		if from.Catalog != t.On.Catalog {
			return fault.BadRequest.New("%s can come back only in the catalog that it was dropped from", dropped)
		}
		there, err := t.keptBehind(ctx, operationsOn[to.Kind].undrop, from, uuid)
		switch {
		case err != nil:
			return err
		case there != nil && !sameName(from, t.On):
			return fault.BadRequest.New("%s had been moved to %s; undrop it under its own name, and then rename it", dropped, there.On)
		case there != nil:
			there.auditAlso()
			return t.broker.trash.Restore(ctx, there.trashRequest(), there.On, there.route.UUID)
		case t.hasDeadForward():
			if err := t.removeForward(ctx); err != nil {
				return err
			}
		}
		return t.broker.trash.Restore(ctx, t.trashRequest(), from, uuid)
	})
}

// Erase ends the recovery of a dropped table or view, and has a table's files deleted.
func (s *Session) Erase(ctx context.Context, dropped model.Securable, uuid string) error {
	op := policy.PurgeTable
	if dropped.Kind == model.KindView {
		op = policy.DropView
	}
	return Perform(ctx, s, op, dropped, func(t *Target) error {
		if t.route.UUID != "" {
			return fault.BadRequest.New("The name %s is a forward now; remove that first", dropped)
		}
		if there, err := t.keptBehind(ctx, op, t.On, uuid); err != nil {
			return err
		} else if there != nil {
			there.auditAlso()
			if err := checkCatalogAllows(op, there.permit, there.On); err != nil {
				return err
			}
			t, uuid = there, there.route.UUID
		}
		return t.broker.trash.Erase(ctx, t.trashRequest(), op, uuid)
	})
}

// Unregister forgets a table, and returns its last state.
func (s *Session) Unregister(ctx context.Context, on model.Securable) (*Loaded, error) {
	return Dispatch(ctx, s, policy.UnregisterTable, on, func(t *Target) (*Loaded, error) {
		var last *backends.Object
		err := t.vacate(ctx, nil, false, func(ctx context.Context) (err error) {
			last, err = t.Backend.Unregister(ctx, t.On.Ident())
			return err
		})
		if err != nil {
			return nil, err
		}
		return t.loaded(last), nil
	})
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
		if t.Settings().Protects(t.On) && !t.Settings().Protects(into.On) {
			return fault.Forbidden.New("%s is protected, and would not be as %s", t.On, into.On)
		}
		if t.route.UUID != "" {
			err = t.broker.mover.Rename(ctx, t.Catalog, t.Change(t.Operation()), t.On, into.On, t.route.UUID)
		} else if err = t.checkConfinement(ctx, into.On.Namespace); err == nil {
			err = t.vacate(ctx, &into.On, false, func(ctx context.Context) error {
				return t.Backend.Rename(ctx, t.On.Kind, t.On.Ident(), into.On.Ident())
			})
		}
		if taken, ok := errors.AsType[backends.DestinationTakenError](err); ok {
			if sameName(t.On, into.On) && !sameName(from, destination) && t.Settings().Connection.FoldsNames() {
				return fault.AlreadyExists.New("Cannot rename %s to %s: the catalog keeps names in lower case, so both are the same name", from.Ident(), to)
			}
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
func (t *Target) vacate(ctx context.Context, to *model.Securable, recoverable bool, change func(context.Context) error) error {
	records, err := t.broker.inventory.Leaving(ctx, t.Settings().ID, t.On.Kind, t.On.Ident())
	if err == nil {
		err = t.move(ctx, to, change)
	}
	if err != nil {
		return err
	}
	if ctx = context.WithoutCancel(ctx); to == nil {
		err = t.broker.inventory.Dropped(ctx, t.Inventoried.Definition, records, recoverable)
	} else {
		err = t.broker.inventory.Renamed(ctx, records, to.Ident())
	}
	t.warnOfInventory(ctx, err)
	return nil
}
