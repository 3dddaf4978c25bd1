package broker

import (
	"context"

	"icebroker/backends"
	"icebroker/broker/trash"
	"icebroker/internal/model"
	"icebroker/policy"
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
