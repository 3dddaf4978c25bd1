package broker

import (
	"context"

	"icebroker/backends"
	"icebroker/internal/model"
	"icebroker/policy"
)

// CatalogConfig is what an engine needs to know about a catalog.
type CatalogConfig struct {
	// Defaults are client settings, never secret. The caller must not change them.
	Defaults map[string]string
	// Restrictions are the upstream's, and win over a client's own settings. The caller must not change them.
	Restrictions map[string]string
	// Endpoints holds the routes that work.
	Endpoints backends.EndpointSet
	Settings  *model.Catalog
}

// Config describes a catalog to anyone with a grant in it.
func (s *Session) Config(ctx context.Context, catalog string) (CatalogConfig, error) {
	if mounts, err := s.MountsAt(ctx, policy.GetConfig, model.CatalogNamed(catalog)); err != nil || mounts != nil {
		return CatalogConfig{Endpoints: backends.AllEndpoints, Settings: s.caller.Directory().Catalogs[catalog]}, err
	}
	return Dispatch(ctx, s, policy.GetConfig, model.CatalogNamed(catalog), func(t *Target) (CatalogConfig, error) {
		capabilities, err := t.Backend.Capabilities(ctx)
		return CatalogConfig{Defaults: t.Vendor.ClientConfig(), Restrictions: capabilities.Restrictions, Endpoints: capabilities.Endpoints, Settings: t.Settings()}, err
	})
}
