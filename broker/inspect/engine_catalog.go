package inspect

import (
	"context"
	"maps"
	"slices"

	"icebroker/broker"
	"icebroker/broker/inspect/engines"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/policy"
)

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
	if len(stores) > 0 {
		return stores
	}
	// Only a REST upstream knows where its tables are. If it is down, assume that it vends credentials, as most do.
	if relays, err := t.Relays(ctx); relays || err != nil {
		return []engines.Store{{Provider: settings.ProviderRelay}}
	}
	return []engines.Store{{Provider: t.Vendor.Provider("")}}
}
