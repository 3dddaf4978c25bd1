package broker

import (
	"context"

	"icebroker/backends"
	"icebroker/broker/history"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy/vending"
)

// Relays reports whether credentials come from the upstream, because the broker has no storage identity of its own.
func (t *Target) Relays(ctx context.Context) (bool, error) {
	if storage := t.Settings().Storage; storage != nil && (storage.Vending == nil || storage.Vending.Provider != settings.ProviderRelay) {
		return false, nil
	}
	capabilities, err := t.Backend.Capabilities(ctx)
	return capabilities.Relays, err
}

func (t *Target) relayLevel(ctx context.Context, access Delegation) (backends.Access, error) {
	if !access.Credentials || t.On.Kind != model.KindTable || !t.permit.CanReadData() {
		return backends.NoAccess, nil
	}
	if relays, err := t.Relays(ctx); !relays {
		return backends.NoAccess, err
	}
	if t.permit.CanWriteData() {
		return backends.WriteAccess, nil
	}
	return backends.ReadAccess, nil
}

func (t *Target) relayed(object *backends.Object, level backends.Access, places []string) *vending.Grant {
	credentials := make([]vending.Credential, len(object.Credentials))
	for i, credential := range object.Credentials {
		credentials[i] = vending.Credential(credential)
	}
	grant := vending.Relayed(object.Config, credentials, t.tableRoute()+"/credentials")
	t.entry.Credential = &history.Credential{KeyID: grant.KeyID, Locations: places, Write: level == backends.WriteAccess}
	return grant
}

func (t *Target) renewRelayed(ctx context.Context, level backends.Access) (*vending.Grant, error) {
	var places []string
	if len(t.Settings().Storages()) > 0 {
		var err error
		if places, err = t.vettedLocations(ctx); err != nil {
			return nil, err
		}
	}
	object, err := t.Backend.Load(ctx, model.KindTable, t.On.Ident(), backends.LoadOptions{Relay: level, CredentialsOnly: true})
	if err != nil {
		return nil, err
	}
	return t.relayed(object, level, places), nil
}

// loadIfLocal serves a table that has no credentials to relay, although the catalog could not have relayed any.
func (t *Target) loadIfLocal(ctx context.Context, options LoadOptions, refusal error) (*Loaded, error) {
	object, err := t.Backend.Load(ctx, t.On.Kind, t.On.Ident(), backends.LoadOptions{RefsOnly: options.RefsOnly})
	if err != nil {
		return nil, err
	}
	if summary, err := object.Summary(); err != nil || t.Vendor.Provider(summary.Location) != settings.ProviderNone {
		return nil, refusal
	}
	return t.loaded(object), nil
}
