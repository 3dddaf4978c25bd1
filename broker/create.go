package broker

import (
	"cmp"
	"context"
	"strings"

	"github.com/google/uuid"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy/locations"
)

// Create makes a table or view, or stages a table.
func (s *Session) Create(ctx context.Context, on model.Securable, request *metadata.Create, access Delegation) (*Loaded, error) {
	return Dispatch(ctx, s, operationsOn[on.Kind].create, on, func(t *Target) (_ *Loaded, err error) {
		request := t.withTableDefaults(request)
		var proposed string
		if request.Location == "" {
			if proposed, err = t.Backend.NewLocation(ctx, t.On.Ident()); err != nil {
				return nil, err
			}
		}
		return t.create(ctx, request, access, proposed)
	})
}

// create leaves the location to the upstream if the request names none and none is proposed.
func (t *Target) create(ctx context.Context, request *metadata.Create, access Delegation, proposed string) (_ *Loaded, err error) {
	create := backends.CreateRequest{Body: request.Body, Location: cmp.Or(request.Location, proposed), UUID: uuid.NewString(), Stage: request.Stage}
	if create.Relay, create.Mechanism, err = t.relayToNew(ctx, access, create.Location, request.Stage); err != nil {
		return nil, err
	}
	choice := locations.Choice{
		UUID: create.UUID, Staged: request.Stage, Location: create.Location, DataPaths: metadata.PropertyLocations(request.Properties),
		Proposed: proposed != "", Fresh: backends.IsFresh(proposed, t.On.Name),
		Exposed: access.asked() && t.On.Kind == model.KindTable && locations.Mints(t.Settings()),
	}
	reserved, err := t.reserve(ctx, choice)
	if err != nil {
		return nil, t.clashFirst(ctx, err)
	}
	var object *backends.Object
	if err = t.checkAccess(ctx, access, create.Location, reserved.Table, true); err == nil {
		object, err = t.Backend.Create(ctx, t.On.Kind, t.On.Ident(), create)
	}
	if err != nil || !request.Stage {
		if t.finishCreating(ctx, reserved, object, err); err != nil {
			return nil, t.clashFirst(ctx, err)
		}
		if summary, err := object.Summary(); err == nil && summary.Location != create.Location {
			return t.deliverOrWithdraw(ctx, object, access, create.Relay)
		}
		return t.deliverChanged(ctx, object, access, create.Relay)
	}
	summary, err := object.Summary()
	if t.staged = reserved.Table; err == nil && summary.Location != create.Location {
		// The upstream chose the location, or chose another than was asked.
		choice.Location, choice.Proposed, choice.Fresh = summary.Location, true, false
		var again *locations.Reserved
		if again, err = t.reserve(ctx, choice); err == nil {
			t.staged = again.Table
		}
	}
	if err != nil {
		reserved.Undo(ctx)
	}
	if create.Location == "" && fault.Is(err, fault.Forbidden) {
		// An upstream that derives a location from the name offers that of a renamed table, or of a rival's staged one.
		return t.create(ctx, request, access, backends.WithRandomSuffix(strings.TrimRight(summary.Location, "/")))
	}
	if err != nil {
		return nil, err
	}
	return t.deliver(ctx, object, access, create.Relay)
}

// checkAccess finds out before a table is made whether the storage access that comes with it would be refused. The
// record is nil if the place is only a guess.
func (t *Target) checkAccess(ctx context.Context, access Delegation, place string, record *locations.Table, write bool) (err error) {
	if !access.asked() || t.On.Kind != model.KindTable || place == "" || t.Vendor.Provider(place) == settings.ProviderNone {
		return nil
	}
	if err := t.needData(write); err != nil {
		return err
	}
	if relays, err := t.Relays(ctx); relays || err != nil {
		return err
	}
	places := locations.Access{Places: []string{place}}
	if record != nil {
		// A registered table is not exposed yet: its manifests are read first, while they can still be believed.
		places, err = t.broker.inventory.OpenReserved(ctx, t.Inventoried, record, t.caller, write)
	}
	if err == nil {
		_, err = t.vend(ctx, places, access)
	}
	t.entry.Credential = nil // nothing is handed out yet
	return err
}

// deliverChanged is deliver after a change that is applied, which no error may deny.
func (t *Target) deliverChanged(ctx context.Context, object *backends.Object, access Delegation, relay backends.Access) (*Loaded, error) {
	loaded, err := t.deliver(ctx, object, access, relay)
	if err != nil {
		return nil, t.existsWithoutAccess(err)
	}
	return loaded, nil
}

func (t *Target) existsWithoutAccess(cause error) error {
	return fault.Internal.Wrap(cause, "%s now exists, but storage access to it failed: %s", t.On, fault.From(cause).Message)
}

// deliverOrWithdraw is deliverChanged for a new table that its upstream has placed, so that access to it could not be
// checked beforehand. If there is none to give, the table is dropped again, which makes the refusal true.
func (t *Target) deliverOrWithdraw(ctx context.Context, created *backends.Object, access Delegation, relay backends.Access) (*Loaded, error) {
	loaded, refusal := t.deliver(ctx, created, access, relay)
	if refusal == nil {
		return loaded, nil
	}
	id := t.On.Ident()
	err := t.InTurn(context.WithoutCancel(ctx), []model.Ident{id}, func(ctx context.Context) error {
		current, err := t.Backend.Load(ctx, t.On.Kind, id, backends.LoadOptions{})
		if err != nil || current.MetadataLocation != created.MetadataLocation {
			return cmp.Or(err, refusal) // somebody uses it already
		}
		return t.vacate(ctx, nil, false, func(ctx context.Context) error { return t.Backend.Drop(ctx, t.On.Kind, id, false) })
	})
	if err != nil {
		return nil, t.existsWithoutAccess(refusal)
	}
	return nil, refusal
}

// clashFirst reports a taken name rather than a refused location, which is then most likely that table's own.
func (t *Target) clashFirst(ctx context.Context, refusal error) error {
	if !fault.Is(refusal, fault.Forbidden) {
		return refusal
	}
	if occupied, err := t.Backend.Occupied(ctx, t.On.Ident()); err != nil || !occupied {
		return refusal
	}
	holder := model.KindTable
	if t.Backend.Exists(ctx, model.KindView, t.On.Ident()) == nil {
		holder = model.KindView
	}
	return model.Taken(t.On.Kind, holder, t.On.Ident())
}
