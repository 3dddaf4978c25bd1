package broker

import (
	"context"
	"errors"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/locations"
)

// Notification announces a change to a table of a static catalog.
type Notification struct {
	// Type is CREATE, UPDATE, DROP or VALIDATE.
	Type             string
	Timestamp        int64
	MetadataLocation string
}

// Notify mirrors a change, unless a later one has been. It checks locations as a registration does.
func (s *Session) Notify(ctx context.Context, on model.Securable, notification Notification) error {
	return Perform(ctx, s, policy.SendNotification, on, func(t *Target) error {
		if t.Mirror == nil {
			return fault.BadRequest.New("Catalog %s takes no notifications; only a static catalog that is not read-only does", t.On.Catalog)
		}
		t.watch(t.Mirror.Notified(t.On.Ident(), notification.Timestamp))
		switch notification.Type {
		case "VALIDATE":
			_, err := locations.CheckAllowed(t.Settings(), t.On.Namespace, notification.MetadataLocation)
			return err
		case "DROP":
			return t.vacate(ctx, nil, false, func(ctx context.Context) error { return t.Backend.Drop(ctx, t.On.Kind, t.On.Ident(), false) })
		case "CREATE", "UPDATE":
			return t.mirrorFile(ctx, notification.MetadataLocation)
		}
		return fault.BadRequest.New("Invalid notification-type %q: it must be CREATE, UPDATE, DROP or VALIDATE", notification.Type)
	})
}

func (t *Target) mirrorFile(ctx context.Context, metadataLocation string) error {
	request := backends.RegisterRequest{MetadataLocation: metadataLocation, Overwrite: true}
	if _, err := t.register(ctx, request, Delegation{}); !errors.Is(err, fault.NoSuchNamespace) {
		return err
	}
	for depth := range t.On.Namespace {
		if _, err := t.Backend.CreateNamespace(ctx, t.On.Namespace[:depth+1], nil); err != nil && !errors.Is(err, fault.AlreadyExists) {
			return err
		}
	}
	_, err := t.register(ctx, request, Delegation{})
	return err
}
