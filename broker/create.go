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
	p := placement{uuid: create.UUID, staged: request.Stage, proposed: proposed, named: metadata.PropertyLocations(request.Properties)}
	if request.Location != "" {
		p.named = append([]string{request.Location}, p.named...)
	}
	if create.Relay, create.Mechanism, err = t.relayToNew(ctx, access, create.Location, request.Stage); err != nil {
		return nil, err
	}
	object, err := t.placed(ctx, p, func() (*backends.Object, error) {
		if err := t.checkAccess(ctx, access, create.Location, p.named, true); err != nil {
			return nil, err
		}
		return t.Backend.Create(ctx, t.On.Kind, t.On.Ident(), create)
	})
	if err != nil {
		return nil, t.clashFirst(ctx, err)
	}
	if !request.Stage {
		t.learn(ctx, object)
		return t.deliverChanged(ctx, object, access, create.Relay)
	}
	summary, err := object.Summary()
	if err == nil {
		err = t.reserveReported(ctx, summary, p, create.Location)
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

// reserveReported reserves the location of a staged table whose upstream chose it, or chose another than was asked.
func (t *Target) reserveReported(ctx context.Context, summary metadata.Summary, p placement, asked string) error {
	for _, text := range summary.Locations() {
		if text == asked {
			continue
		}
		if _, err := t.place(ctx, placement{uuid: p.uuid, staged: true, proposed: text}); err != nil {
			return err
		}
	}
	return nil
}

// checkAccess finds out before a table is made whether the storage access that comes with it would be refused.
func (t *Target) checkAccess(ctx context.Context, access Delegation, place string, others []string, write bool) error {
	if !access.asked() || t.On.Kind != model.KindTable || place == "" || t.Vendor.Provider(place) == settings.ProviderNone {
		return nil
	}
	if err := t.needData(write); err != nil {
		return err
	}
	if relays, err := t.Relays(ctx); relays || err != nil {
		return err
	}
	places := []string{place}
	for _, other := range others {
		if other != place {
			places = append(places, other)
		}
	}
	_, err := t.vend(ctx, places, access)
	t.entry.Credential = nil // nothing is handed out yet
	return err
}

// deliverChanged is deliver after a change that is applied, which no error may deny.
func (t *Target) deliverChanged(ctx context.Context, object *backends.Object, access Delegation, relay backends.Access) (*Loaded, error) {
	loaded, err := t.deliver(ctx, object, access, relay)
	if err != nil {
		return nil, fault.Internal.Wrap(err, "%s now exists, but storage access to it failed: %s", t.On, fault.From(err).Message)
	}
	return loaded, nil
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
