package broker

import (
	"context"
	"slices"
	"time"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy"
	"icebroker/policy/locations"
)

// maxNamedLocations bounds the work that one request can cause.
const maxNamedLocations = 16

// placement is the locations that one request gives a table or view.
type placement struct {
	uuid   string
	staged bool
	// proposed is the backend's own choice. named are the caller's.
	proposed string
	named    []string
	// existing is the table that has the name now, if the request changes one.
	existing *reported
}

// placed runs a change between claiming its locations and, if it is certainly not applied, giving them up.
func (t *Target) placed(ctx context.Context, p placement, change func() (*backends.Object, error)) (*backends.Object, error) {
	undo, err := t.place(ctx, p)
	if err != nil {
		return nil, err
	}
	object, err := change()
	if fault.NotApplied(err) {
		undo(ctx)
	}
	return object, err
}

// place applies the one rule for locations, and claims them. The caller must undo that if the change is refused.
func (t *Target) place(ctx context.Context, p placement) (locations.Undo, error) {
	if len(p.named) > maxNamedLocations {
		return nil, fault.BadRequest.New("A request may name at most %d locations", maxNamedLocations)
	}
	own, mine, err := t.ownLocations(ctx, p)
	if err != nil {
		return nil, err
	}
	claim := locations.Claim{Holder: t.holder(p.uuid), Principal: t.Principal(), Staged: p.staged, UntilMS: time.Now().Add(changeDeadline).UnixMilli()}
	if p.staged {
		claim.UntilMS = time.Now().Add(stagingLifetime).UnixMilli()
	}
	var undos []locations.Undo
	undoAll := func(ctx context.Context) {
		for _, undo := range slices.Backward(undos) {
			undo(ctx)
		}
	}
	texts := p.named
	if p.proposed != "" {
		texts = append([]string{p.proposed}, texts...)
	}
	for _, text := range texts {
		place, err := locations.CheckAllowed(t.Settings(), t.On.Namespace, text)
		if err == nil && text != p.proposed && !own.Contains(place) {
			err = t.vetChoice(ctx, place, mine)
		}
		var undo locations.Undo
		if err == nil {
			// Where the name decides the location, a reservation would hold the name. It yields unless it came with a credential.
			yields := text == p.proposed && t.Vendor.Provider(text) == settings.ProviderNone
			undo, err = t.book().Take(ctx, claim, text, func(e *locations.Entry) bool { return mine(e) || yields && e.Staged && e.SameName(claim.Holder) })
		}
		if err != nil {
			undoAll(ctx)
			return nil, err
		}
		own, undos = append(own, place), append(undos, undo)
	}
	return undoAll, nil
}

// ownLocations returns what the table already has, as the book vouches for it, and a test for its claims.
func (t *Target) ownLocations(ctx context.Context, p placement) (own location.Set, mine func(*locations.Entry) bool, err error) {
	name := t.holder("")
	ofExisting := func(e *locations.Entry) bool { return p.existing != nil && !e.Staged && e.UUID == p.existing.UUID }
	// The caller's earlier attempts at this name are no obstacle, but only a staged one may have left files.
	attempted := func(e *locations.Entry) bool { return e.Principal == t.Principal() && e.Reserved() }
	mine = func(e *locations.Entry) bool { return e.SameName(name) && (ofExisting(e) || attempted(e)) }
	if len(p.named) == 0 {
		return nil, mine, nil
	}
	if p.existing != nil {
		// A location that fails is simply not the table's own, and the table may still move to a good one.
		if err := t.vetReported(ctx, *p.existing); err != nil && !fault.IsRefusal(err) {
			return nil, nil, err
		}
	}
	entries, err := t.book().Named(ctx, name.CatalogID, name.Ident)
	for _, entry := range entries {
		if ofExisting(entry) || attempted(entry) && (entry.Staged || entry.UUID == p.uuid) {
			own = append(own, entry.Place)
		}
	}
	return own, mine, err
}

// vetChoice checks a location that the caller chose and that is not yet the table's.
func (t *Target) vetChoice(ctx context.Context, place location.Location, mine func(*locations.Entry) bool) error {
	base, err := t.namespaceLocation(ctx)
	if err != nil {
		return err
	}
	if err := locations.CheckNarrow(t.Settings(), t.On.Namespace, base, place); err != nil {
		return err
	}
	if err := t.book().CheckFree(ctx, place, mine); err != nil {
		return err
	}
	if trusted, err := t.caller.Allows(ctx, policy.ChooseLocation, model.CatalogNamed(t.On.Catalog)); trusted || err != nil {
		return err
	}
	choice := locations.Choice{Place: place, NamespaceLocation: base, Occupied: t.occupiedByOther}
	if len(t.Settings().AllowedLocations(t.On.Namespace)) > 0 {
		choice.Files = t.Files
	}
	return choice.Check(ctx)
}

func (t *Target) occupiedByOther(ctx context.Context, name string) (bool, error) {
	if name = t.Settings().FoldName(name); model.CheckName(name) != nil {
		return false, nil
	}
	if name != t.On.Name {
		if occupied, err := t.Backend.Occupied(ctx, model.Ident{Namespace: t.On.Namespace, Name: name}); occupied || err != nil {
			return occupied, err
		}
	}
	_, err := t.Backend.LoadNamespace(ctx, t.On.Namespace.Child(name))
	if fault.IsRefusal(err) {
		return false, nil
	}
	return err == nil, err
}
