package broker

import (
	"context"
	"errors"
	"slices"

	"icebroker/backends"
	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy"
	"icebroker/policy/vending"
)

// Delegation is the storage access that a caller asks for.
type Delegation struct {
	Credentials bool
	Signing     bool
	// BaseURI is the Iceberg API's address as the caller knows it.
	BaseURI string
}

func (d Delegation) asked() bool { return d.Credentials || d.Signing }

// mints reports whether callers can get credentials to write in any of the catalog's storage.
func (t *Target) mints() bool {
	return slices.ContainsFunc(t.Settings().Storages(), func(s *settings.Storage) bool { return s.Provider() != "" && s.Provider() != settings.ProviderNone })
}

// deliver adds storage settings, and the access that was asked for, to a table.
func (t *Target) deliver(ctx context.Context, object *backends.Object, access Delegation, relay backends.Access) (*Loaded, error) {
	loaded := t.loaded(object)
	if t.On.Kind != model.KindTable {
		return loaded, nil
	}
	if !access.asked() && t.Settings().Storage == nil {
		loaded.StorageConfig = object.Config
		return loaded, nil
	}
	summary, err := object.Summary()
	if err != nil {
		return nil, err
	}
	loaded.StorageConfig = t.Vendor.TableConfig(summary.Location)
	if !access.asked() || t.Vendor.Provider(summary.Location) == settings.ProviderNone {
		return loaded, nil
	}
	if err := t.needData(false); err != nil {
		return nil, err
	}
	places := summary.Locations()
	// A staged table's locations were vetted as they were reserved.
	if object.MetadataLocation != "" && len(t.Settings().Storages()) > 0 {
		if err := t.vetReported(ctx, reported{summary, object.MetadataLocation}); err != nil {
			return nil, err
		}
	}
	if relay != backends.NoAccess {
		loaded.Grant, loaded.StorageConfig = t.relayed(object, relay, places, access), object.Config
		return loaded, nil
	}
	loaded.Grant, err = t.vend(ctx, places, access)
	return loaded, err
}

func (t *Target) needData(write bool) error {
	switch {
	case write && !t.permit.CanWriteData():
		return fault.Forbidden.New("Storage access to the new table %s needs TABLE_WRITE_DATA", t.On)
	case !t.permit.CanReadData():
		return fault.Forbidden.New("Storage access to table %s needs TABLE_READ_DATA", t.On)
	}
	return nil
}

// vend mints a credential for vetted locations.
func (t *Target) vend(ctx context.Context, places []string, access Delegation) (*vending.Grant, error) {
	route := t.tableRoute()
	grant, err := t.Vendor.Vend(ctx, t.permit, vending.Request{
		Locations: places, CredentialsPath: route + "/credentials", SignPath: route + "/sign", BaseURI: access.BaseURI,
		WantsCredentials: access.Credentials, WantsSigning: access.Signing,
	})
	if err == nil && grant != nil {
		t.entry.Credential = &history.Credential{KeyID: grant.KeyID, Locations: places, Write: grant.Write}
	}
	return grant, err
}

// tableRoute is the table's path in the Iceberg API, in an encoding that every client leaves alone.
func (t *Target) tableRoute() string {
	return "v1/" + model.Escape(t.On.Catalog) + "/namespaces/" + model.Escape(t.On.Namespace.Key()) + "/tables/" + model.Escape(t.On.Name)
}

// Credentials renews storage access to a table, or to the caller's own staged one. It returns nil if the table's
// storage needs none.
func (s *Session) Credentials(ctx context.Context, on model.Securable, baseURI string) (*vending.Grant, error) {
	access := Delegation{Credentials: true, BaseURI: baseURI}
	return Dispatch(ctx, s, policy.LoadCredentials, on, func(t *Target) (*vending.Grant, error) {
		relay, err := t.relayLevel(ctx, access)
		if err != nil {
			return nil, err
		}
		if relay != backends.NoAccess {
			return t.renewRelayed(ctx, relay)
		}
		places, err := t.vettedLocations(ctx)
		if err != nil || t.Vendor.Provider(places[0]) == settings.ProviderNone {
			return nil, err
		}
		return t.vend(ctx, places, access)
	})
}

// Sign signs one S3 request that stays within a table.
func (s *Session) Sign(ctx context.Context, on model.Securable, request vending.SignRequest) (*vending.SignResponse, error) {
	return Dispatch(ctx, s, policy.SignRequest, on, func(t *Target) (*vending.SignResponse, error) {
		if relays, err := t.relaysSigning(ctx); relays || err != nil {
			return t.signRelayed(ctx, request)
		}
		places, err := t.vettedLocations(ctx)
		if err != nil {
			return nil, err
		}
		t.entry.Credential = &history.Credential{Locations: places, Write: request.Method != "GET" && request.Method != "HEAD"}
		return t.Vendor.Sign(ctx, t.permit, places, nil, request)
	})
}

// SignByLocation is Sign for clients that do not name the table.
func (s *Session) SignByLocation(ctx context.Context, request vending.SignRequest) (*vending.SignResponse, error) {
	// One answer for every miss, so that the route tells nobody where tables are.
	denial := fault.Forbidden.New("The request is not for the files of a table that the caller may use")
	for _, candidate := range request.Candidates() {
		place, err := location.Parse(candidate)
		if err != nil {
			continue
		}
		entries, err := s.broker.book(s.Realm()).Above(ctx, place)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			catalog := catalogByID(s.caller.Directory(), entry.CatalogID)
			if catalog == nil {
				continue
			}
			table := model.Securable{Kind: model.KindTable, Catalog: catalog.Name, Namespace: entry.Ident.Namespace, Name: entry.Ident.Name}
			if signed, err := s.Sign(ctx, table, request); !fault.IsAbsent(err) && !errors.Is(err, fault.Forbidden) {
				return signed, err
			}
		}
	}
	return nil, s.Audit(ctx, policy.SignRequest.Name, "", func(*history.Entry) error { return denial })
}
