package broker

import (
	"context"
	"maps"
	"slices"

	"icebroker/backends"
	"icebroker/broker/history"
	"icebroker/broker/moving"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// forwarded is what a request found out about a name that a move may have touched.
type forwarded struct {
	moving.Route
	from model.Securable
	// assumed says that the table at the route's end has not been checked to be the one that was moved.
	assumed bool
}

// follow leads an authorized target through the forward of its name, if it has one. The old name's grants then count.
func (t *Target) follow(ctx context.Context, op *policy.Operation) (err error) {
	t.route.from = t.On
	directory := t.caller.Directory()
	if !directory.Forwarding[t.On.Catalog] || t.On.Name == "" || op.OnForward() == policy.Stays {
		return nil
	}
	if moving.IsHidden(t.On.Name) {
		return fault.BadRequest.New("The name %s is kept for tables that are being moved", t.On.Name)
	}
	if t.route.Route, err = t.broker.mover.Route(ctx, directory, t.On); err != nil || t.route.UUID == "" {
		return err
	}
	var there *Target
	leads := t.route.To.Catalog != ""
	if leads {
		if there, err = t.behind(ctx, op, t.route); err != nil {
			return err
		}
		// A load checks its own result.
		if there.route.assumed = op == operationsOn[t.route.To.Kind].load && !t.checksForwards; !there.route.assumed {
			if leads, err = there.isMovedTable(ctx); err != nil {
				return err
			}
		}
	}
	switch {
	case !leads:
		return t.leaveDeadForward(ctx, op)
	case op.OnForward() == policy.Clashes || op.OnForward() == policy.Revives:
		return model.Taken(t.On.Kind, t.route.To.Kind, t.On.Ident())
	case op.OnForward() == policy.Renames:
		return nil
	case op.OnForward() == policy.Refused:
		return fault.BadRequest.New("%s has been moved; do that under its new name, %s", t.On, there.On)
	}
	*t = *there
	t.auditAlso()
	return checkCatalogAllows(op, t.permit, t.On)
}

// behind authorizes an operation at the end of a route, by the grants on its start.
func (t *Target) behind(ctx context.Context, op *policy.Operation, route forwarded) (_ *Target, err error) {
	session := *t.Session
	session.caller = t.caller.Through(route.from, route.To)
	there := &Target{Session: &session, On: route.To, entry: t.entry, route: route}
	there.On.Kind = route.from.Kind
	if there.permit, err = session.caller.Authorize(ctx, op, there.On); err == nil {
		there.Catalog, err = t.broker.catalogs.Open(there.permit)
	}
	return there, err
}

func (t *Target) auditAlso() {
	t.entry.AddObject(&history.Entry{Object: t.On.String(), Subjects: []history.Subject{{Securable: t.On}}})
}

// keptBehind returns where a table that was dropped through the forward of a name would be kept, or nil. The UUID may be empty.
func (t *Target) keptBehind(ctx context.Context, op *policy.Operation, name model.Securable, uuid string) (*Target, error) {
	route, err := t.broker.mover.Route(ctx, t.caller.Directory(), name)
	if err != nil || route.UUID == "" || route.To.Catalog == "" || route.To.Kind != name.Kind || uuid != "" && uuid != route.UUID {
		return nil, err
	}
	there, err := t.behind(ctx, op, forwarded{Route: route, from: name})
	if err != nil {
		return nil, err
	}
	there.watch(there.Catalog.Backend)
	return there, nil
}

func (t *Target) isMovedTable(ctx context.Context) (bool, error) {
	state, err := t.Inventoried.Load(ctx, t.route.To.Kind, t.On.Ident())
	if fault.IsAbsent(err) {
		return false, nil
	}
	return err == nil && state.UUID == t.route.UUID, err
}

// leaveDeadForward treats a name as the source's own, because the moved table has been dropped or renamed.
func (t *Target) leaveDeadForward(ctx context.Context, op *policy.Operation) error {
	t.route.UUID = ""
	if op.OnForward() != policy.Clashes {
		return t.withdrawFromSuccessor(ctx, op)
	}
	if t.hasMoved(ctx) {
		return fault.AlreadyExists.New("The name %s is that of a table which is being moved", t.On)
	}
	return t.removeForward(ctx)
}

// hasDeadForward reports, for an operation that Revives, whether the name has a forward that leads nowhere.
func (t *Target) hasDeadForward() bool { return t.route.To.Kind != "" && !sameName(t.route.To, t.On) }

// withdrawFromSuccessor ends a dead forward once a table has been created under its name directly at the source. That table
// must not get the forward's grants, nor be hidden by an undrop.
func (t *Target) withdrawFromSuccessor(ctx context.Context, op *policy.Operation) error {
	occupied, err := t.Catalog.Backend.Occupied(ctx, t.On.Ident())
	if err != nil && !t.caller.Directory().HasBound(t.On) {
		return nil // an undrop does not need the source
	}
	if err != nil || !occupied || t.hasMoved(ctx) { // a table that moves back keeps them
		return err
	}
	if err = t.removeForward(ctx); err == nil {
		err = t.Refresh(ctx)
	}
	if err == nil {
		t.permit, err = t.caller.Authorize(ctx, op, t.On)
	}
	return err
}

func (t *Target) removeForward(ctx context.Context) error {
	source := t.caller.Directory().Catalogs[t.route.from.Catalog]
	return t.broker.mover.Remove(ctx, t.Realm(), source.ID, t.Change(policy.RemoveForwards.Name), t.route.from)
}

// checkAssumed refuses the result of a load that has reached another table than the one that was moved.
func (t *Target) checkAssumed(object *backends.Object) error {
	if !t.route.assumed {
		return nil
	}
	summary, err := object.Summary()
	if err == nil && summary.UUID != t.route.UUID {
		return model.Missing(t.On.Kind, t.On.Ident())
	}
	return err
}

// shouldRetry reports whether a request that changed nothing may have failed only because of a move.
func (t *Target) shouldRetry(ctx context.Context, op *policy.Operation, err error) bool {
	mayBeAMove := fault.IsAbsent(err) || fault.Is(err, fault.Forbidden) || fault.OutcomeOf(err) == fault.Transient
	if !mayBeAMove || t.On.Name == "" || op.OnForward() != policy.Follows && op.OnForward() != policy.Renames {
		return false
	}
	return t.route.assumed && fault.IsAbsent(err) || t.hasMoved(ctx)
}

func (t *Target) hasMoved(ctx context.Context) bool {
	directory, err := t.broker.authority.Directory(ctx, t.Realm())
	if err != nil {
		return false
	}
	now, err := t.broker.mover.Route(ctx, directory, t.route.from)
	return err != nil || now.Stamp != t.route.Stamp
}

// withForwards puts the names that tables have left into the last page of a listing.
func (t *Target) withForwards(ctx context.Context, kind model.Kind, listing backends.Listing) (backends.Listing, error) {
	directory, err := t.broker.authority.Directory(ctx, t.Realm())
	if err != nil || !directory.Forwarding[t.On.Catalog] {
		return listing, err
	}
	names, err := t.broker.mover.Listed(ctx, t.Realm(), t.Settings().ID, kind, t.On.Namespace)
	listing.Names = slices.DeleteFunc(slices.Clone(listing.Names), func(name string) bool { return names[name] || moving.IsHidden(name) })
	if listing.Next == "" {
		listing.Names = model.SortedSet(slices.AppendSeq(listing.Names, maps.Keys(names)))
	}
	return listing, err
}
