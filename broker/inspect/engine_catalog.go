package inspect

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"icebroker/backends"
	"icebroker/broker"
	"icebroker/broker/inspect/engines"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/policy"
	"icebroker/policy/vending"
)

// relayProbeTimeout bounds the search for what an upstream vends.
const relayProbeTimeout = 5 * time.Second

// EngineCatalog describes a catalog for package engines, to anyone with a grant in it. Of a catalog of mounts, it
// covers those that the caller may see.
func (s Session) EngineCatalog(ctx context.Context, name string) (*engines.Catalog, error) {
	described := &engines.Catalog{Name: name, Mounts: s.HasMounts(name), Stores: []engines.Store{}}
	seen := map[string]bool{}
	var describe func(name string) error
	describe = func(name string) error {
		seen[name] = true
		visible, err := s.MountsAt(ctx, policy.GetConfig, model.CatalogNamed(name))
		if err != nil {
			return err
		}
		if visible == nil {
			return broker.Perform(ctx, s.Session, policy.GetConfig, model.CatalogNamed(name), func(t *broker.Target) error {
				described.Stores = append(described.Stores, engineStores(ctx, t)...)
				return nil
			})
		}
		for _, point := range visible {
			if target := broker.Resolve(s.Caller().Directory(), model.NamespaceNamed(name, model.Namespace{point})).Catalog; !seen[target] && err == nil {
				err = describe(target)
			}
		}
		return err
	}
	return described, describe(name)
}

func engineStores(ctx context.Context, t *broker.Target) (stores []engines.Store) {
	for _, declared := range t.Settings().Storages() {
		firstOf := map[string]string{}
		for _, text := range slices.Backward(declared.Locations()) {
			if parsed, err := location.Parse(text); err == nil {
				firstOf[parsed.Scheme] = text
			}
		}
		for _, scheme := range slices.Sorted(maps.Keys(firstOf)) {
			store := engines.Store{Scheme: scheme, Provider: t.Vendor.Provider(firstOf[scheme])}
			if scheme == location.S3 {
				store.Endpoint, store.PathStyle = storage.Endpoint(declared), declared.PathStyleAccess
				store.Region = t.Vendor.TableConfig(firstOf[scheme])["s3.region"]
			}
			if at, err := location.Parse(firstOf[scheme]); err == nil && scheme == location.Azure {
				store.AzureDomain = storage.AzureDomain(at)
			}
			stores = append(stores, store)
		}
	}
	// Only a REST upstream knows where its tables are. If it is down, assume that it vends credentials, as most do.
	relays, err := t.Relays(ctx)
	switch {
	case len(stores) == 0 && (relays || err != nil):
		stores = []engines.Store{{Provider: settings.ProviderRelay}}
	case len(stores) == 0:
		return []engines.Store{{Provider: t.Vendor.Provider("")}}
	}
	offer := sync.OnceValue(func() *backends.Object { return relayedAccess(ctx, t) })
	for i := range stores {
		if stores[i].Provider == settings.ProviderRelay {
			describeRelay(&stores[i], offer())
		}
	}
	return stores
}

// relayedAccess returns some table with the access that the upstream gives to it, or nil. None of it is handed out.
func relayedAccess(ctx context.Context, t *broker.Target) *backends.Object {
	ctx, cancel := context.WithTimeout(ctx, relayProbeTimeout)
	defer cancel()
	table, _, _ := anyTable(ctx, t.Backend)
	if table == nil {
		return nil
	}
	object, err := t.Backend.Load(ctx, model.KindTable, *table, backends.LoadOptions{RefsOnly: true, Relay: backends.WriteAccess, Mechanism: backends.CredentialsOrSigning})
	if errors.Is(err, backends.ErrNoReader) {
		return &backends.Object{Vended: true}
	}
	return object
}

func describeRelay(store *engines.Store, offer *backends.Object) {
	switch {
	case offer != nil && offer.Vended:
	case offer != nil && offer.Sign != nil && (store.Scheme == "" || store.Scheme == location.S3):
		store.Scheme, store.Provider, store.MayRefuseWrites = location.S3, settings.ProviderSign, !vending.IsOnAWS(offer.Config)
		if store.Endpoint == "" {
			store.Endpoint, store.Region = offer.Config["s3.endpoint"], cmp.Or(offer.Config["s3.region"], offer.Config["client.region"])
			store.PathStyle = offer.Config["s3.path-style-access"] == "true"
		}
	default:
		store.Unconfirmed = true
	}
}
