package broker

import (
	"context"
	"slices"

	"icebroker/backends"
	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy/locations"
	"icebroker/policy/vending"
)

// Relays reports whether a catalog's storage access comes from its upstream, because the broker has no storage identity
// of its own.
func Relays(ctx context.Context, catalog *model.Catalog, backend backends.Backend) (bool, error) {
	if storage := catalog.Storage; storage != nil && storage.Provider() != settings.ProviderRelay {
		return false, nil
	}
	capabilities, err := backend.Capabilities(ctx)
	return capabilities.Relays, err
}

// Relays is Relays for the target's catalog.
func (t *Target) Relays(ctx context.Context) (bool, error) {
	return Relays(ctx, t.Settings(), t.Backend)
}

// relaysSigning is false if any of the catalog's storage has a provider of the broker's own, which then signs.
func (t *Target) relaysSigning(ctx context.Context) (bool, error) {
	if t.hasOwnProvider() {
		return false, nil
	}
	return t.Relays(ctx)
}

func (t *Target) hasOwnProvider() bool {
	return slices.ContainsFunc(t.Settings().Storages(), func(storage *settings.Storage) bool {
		return !slices.Contains([]string{"", settings.ProviderNone, settings.ProviderRelay}, storage.Provider())
	})
}

func (d Delegation) mechanism() backends.Mechanism {
	switch {
	case !d.Signing:
		return backends.Credentials
	case !d.Credentials:
		return backends.Signing
	}
	return backends.CredentialsOrSigning
}

func (t *Target) relayLevel(ctx context.Context, access Delegation) (backends.Access, error) {
	if !access.asked() || t.On.Kind != model.KindTable || !t.permit.CanReadData() {
		return backends.NoAccess, nil
	}
	relays := t.Relays
	if !access.Credentials {
		relays = t.relaysSigning
	}
	if relayed, err := relays(ctx); !relayed {
		return backends.NoAccess, err
	}
	if t.permit.CanWriteData() && !t.Settings().Connection.ReadOnly {
		return backends.WriteAccess, nil
	}
	return backends.ReadAccess, nil
}

// relayToNew is relayLevel for a table that is about to be made at place, or where the upstream chooses if that is "".
// It refuses now the access that would be refused afterwards.
func (t *Target) relayToNew(ctx context.Context, access Delegation, place string, staged bool) (backends.Access, backends.Mechanism, error) {
	level, err := t.relayLevel(ctx, access)
	switch {
	case err != nil || !access.asked() || t.On.Kind != model.KindTable:
	case level != backends.NoAccess && staged && access.mechanism() == backends.Signing:
		err = fault.BadRequest.New("Catalog %q cannot relay remote signing to a staged table: create the table first, or ask for vended-credentials", t.Settings().Name)
	case level == backends.NoAccess && place == "":
		err = t.clashFirst(ctx, t.checkAccessAnywhere(ctx, access))
	}
	return level, access.mechanism(), err
}

// checkAccessAnywhere is checkAccess for a table whose location is not known yet.
func (t *Target) checkAccessAnywhere(ctx context.Context, access Delegation) error {
	likely := t.Settings().DefaultLocation(t.On.Namespace)
	switch provider := t.Vendor.Provider(likely); {
	case provider == settings.ProviderNone:
		return nil
	case provider == "" && likely != "":
		return t.checkAccess(ctx, access, likely, nil, false)
	}
	return t.needData(false)
}

// relayed returns nil if the upstream neither vends nor signs.
func (t *Target) relayed(object *backends.Object, level backends.Access, places []string, access Delegation) (grant *vending.Grant) {
	write := level == backends.WriteAccess
	// A writer who did not ask for signing keeps its own keys, unless its writes are sure to be signed.
	suits := access.Signing || !write || vending.IsOnAWS(object.Config)
	switch {
	case object.Sign != nil && suits && !t.hasOwnProvider():
		grant = vending.RelayedSigning(object.Config, write, vending.Request{SignPath: t.tableRoute() + "/sign", BaseURI: access.BaseURI})
	case object.Vended:
		credentials := make([]vending.Credential, len(object.Credentials))
		for i, credential := range object.Credentials {
			credentials[i] = vending.Credential(credential)
		}
		grant = vending.Relayed(object.Config, credentials, t.tableRoute()+"/credentials")
	default:
		return nil
	}
	t.entry.Credential = &history.Credential{KeyID: grant.KeyID, Locations: places, Write: write}
	return grant
}

// vetRelayed returns the table's locations, or none in a catalog without storage settings to hold them against.
func (t *Target) vetRelayed(ctx context.Context, level backends.Access) ([]string, error) {
	if len(t.Settings().Storages()) == 0 {
		return nil, nil
	}
	places, err := t.currentPlaces(ctx, level == backends.WriteAccess)
	if err != nil {
		return nil, err
	}
	return places.Places, t.checkRelayable(places, level)
}

// checkRelayable refuses an upstream's credential to write where the caller may only read.
func (t *Target) checkRelayable(places locations.Access, level backends.Access) error {
	if level == backends.WriteAccess && !places.Writes {
		return fault.Forbidden.New("Table %s shares a directory with another table, so a writer needs TABLE_WRITE_DATA on both; icebroker check --tables names it", t.On)
	}
	return nil
}

func (t *Target) renewRelayed(ctx context.Context, level backends.Access) (*vending.Grant, error) {
	places, err := t.vetRelayed(ctx, level)
	if err != nil {
		return nil, err
	}
	object, err := t.Backend.Load(ctx, model.KindTable, t.On.Ident(), backends.LoadOptions{Relay: level, CredentialsOnly: true})
	if err != nil || !object.Vended {
		return nil, err
	}
	return t.relayed(object, level, places, Delegation{}), nil
}

// signRelayed keeps to the table's own directory, because a writer can name any other as a data path.
func (t *Target) signRelayed(ctx context.Context, request vending.SignRequest) (*vending.SignResponse, error) {
	level, err := t.relayLevel(ctx, Delegation{Signing: true})
	if err == nil {
		err = t.needData(false)
	}
	if err == nil {
		_, err = t.vetRelayed(ctx, level)
	}
	if err != nil {
		return nil, err
	}
	object, err := t.Backend.Load(ctx, model.KindTable, t.On.Ident(), backends.LoadOptions{RefsOnly: true, Relay: level, Mechanism: backends.Signing})
	if err != nil {
		return nil, err
	}
	if object.Sign == nil {
		return nil, fault.BadRequest.New("The upstream of catalog %q offers no remote signing for table %s", t.Settings().Name, t.On)
	}
	summary, err := object.Summary()
	if err != nil {
		return nil, err
	}
	signer := vending.UpstreamSigner{Location: summary.Location, Config: object.Config, Write: level == backends.WriteAccess, Send: object.Sign}
	signed, err := t.Vendor.SignRelayed(ctx, signer, request)
	if err == nil {
		t.entry.Credential = &history.Credential{Locations: []string{summary.Location}, Write: signed.Write}
	}
	return signed, err
}
