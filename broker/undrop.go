package broker

import (
	"cmp"
	"context"

	"icebroker/broker/moving"
	"icebroker/broker/trash"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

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
