package broker

import (
	"context"
	"errors"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy"
	"icebroker/policy/locations"
	"icebroker/policy/vending"
)

// Delegation is the storage access that a caller asks for.
type Delegation struct {
	Credentials bool
	Signing     bool
	// EachDirectory is that of vending.Request.
	EachDirectory bool
	// BaseURI is the Iceberg API's address as the caller knows it.
	BaseURI string
}

func (d Delegation) asked() bool { return d.Credentials || d.Signing }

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
	places, err := t.openPlaces(ctx, object, t.permit.CanWriteData() && relay != backends.ReadAccess)
	if err != nil {
		return nil, err
	}
	if relay != backends.NoAccess {
		if err := t.checkRelayable(places, relay); err != nil {
			return nil, err
		}
		loaded.Grant, loaded.StorageConfig = t.relayed(object, relay, places.Places, access), object.Config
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

// openPlaces returns what storage access to one state of the table may cover.
func (t *Target) openPlaces(ctx context.Context, object *backends.Object, write bool) (locations.Access, error) {
	state, err := registry.StateOf(model.KindTable, t.On.Ident(), object)
	switch {
	case err != nil:
		return locations.Access{}, err
	case t.Settings().Storage == nil && len(t.Settings().Storages()) == 0 || t.Vendor.Provider(state.Location) == settings.ProviderNone:
		return locations.Access{Places: state.Locations(), Writes: write}, nil
	case object.Derived != nil:
		return t.openPlain(ctx, object.Derived)
	case object.MetadataLocation == "" && t.staged != nil:
		return t.broker.inventory.OpenReserved(ctx, t.Inventoried, t.staged, t.caller, write)
	}
	state.Metadata = nil // the load may have left out snapshots
	return t.broker.inventory.Open(ctx, t.Inventoried, state, t.caller, write)
}

// ReadablePlaces returns where the broker may read a table's files for the caller, whatever the storage's provider.
func (t *Target) ReadablePlaces(ctx context.Context, object *backends.Object) ([]string, error) {
	if object.Derived != nil {
		places, err := t.openPlain(ctx, object.Derived)
		return places.All(), err
	}
	state, err := registry.StateOf(model.KindTable, t.On.Ident(), object)
	if err != nil {
		return nil, err
	}
	places, err := t.broker.inventory.Open(ctx, t.Inventoried, state, t.caller, false)
	return places.All(), err
}

// currentPlaces is openPlaces for the table as it is now, or if there is none, for the caller's own staged create.
func (t *Target) currentPlaces(ctx context.Context, write bool) (locations.Access, error) {
	object, err := t.Backend.Load(ctx, model.KindTable, t.On.Ident(), backends.LoadOptions{})
	if err == nil {
		return t.openPlaces(ctx, object, write)
	}
	if errors.Is(err, fault.NoSuchTable) {
		if staged, failure := t.broker.inventory.LatestStaged(ctx, t.Inventoried, t.On.Ident(), t.Principal()); staged != nil {
			return t.broker.inventory.OpenReserved(ctx, t.Inventoried, staged, t.caller, write)
		} else if failure != nil {
			err = failure
		}
	}
	return locations.Access{}, err
}

func (t *Target) permitFor(places locations.Access) policy.Permit {
	if places.Writes {
		return t.permit
	}
	return t.permit.WithoutWriting()
}

func (t *Target) vend(ctx context.Context, places locations.Access, access Delegation) (*vending.Grant, error) {
	route := t.tableRoute()
	grant, err := t.Vendor.Vend(ctx, t.permitFor(places), vending.Request{
		Locations: places.Places, ReadOnly: places.ReadOnly, CredentialsPath: route + "/credentials", SignPath: route + "/sign",
		BaseURI: access.BaseURI, WantsCredentials: access.Credentials, WantsSigning: access.Signing, EachDirectory: access.EachDirectory,
	})
	if err != nil && !fault.IsRefusal(err) && ctx.Err() == nil {
		t.broker.metrics.failedMints.Inc()
	}
	if err == nil && grant != nil {
		t.entry.Credential = &history.Credential{KeyID: grant.KeyID, Locations: places.All(), Write: grant.Write}
	}
	return grant, err
}

// tableRoute is the table's path in the Iceberg API, in an encoding that every client leaves alone.
func (t *Target) tableRoute() string {
	on := t.route.from // a moved table's users may have grants on its old name alone
	return "v1/" + model.Escape(on.Catalog) + "/namespaces/" + model.Escape(on.Namespace.Key()) + "/tables/" + model.Escape(on.Name)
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
		places, err := t.currentPlaces(ctx, t.permit.CanWriteData())
		if err != nil || t.Vendor.Provider(places.Places[0]) == settings.ProviderNone {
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
		write := request.Method != "GET" && request.Method != "HEAD"
		return backends.RecentFirst(ctx, func(ctx context.Context) (*vending.SignResponse, error) {
			places, err := t.currentPlaces(ctx, write && t.permit.CanWriteData())
			if err != nil {
				return nil, err
			}
			t.entry.Credential = &history.Credential{Locations: places.All(), Write: write}
			return t.Vendor.Sign(ctx, t.permitFor(places), places.Places, places.ReadOnly, request)
		})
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
		entries, err := s.broker.inventory.TablesAt(ctx, place)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			catalog := s.caller.Directory().CatalogByID(entry.CatalogID)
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
