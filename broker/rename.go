package broker

import (
	"context"
	"errors"
	"slices"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy/locations"
)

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
