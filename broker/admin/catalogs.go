package admin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"icebroker/backends/registry"
	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/store"
	"icebroker/policy"
)

// FindCatalog returns a catalog with its secrets, or the error for one that does not exist.
func FindCatalog(directory *model.Directory, name string) (*model.Catalog, error) {
	return catalogEntities.find(directory, name)
}

// MaskCatalog returns a copy that is safe to show.
func MaskCatalog(catalog model.Catalog) model.Catalog {
	masked := settings.MaskSecrets(&catalog)
	for key := range masked.Properties {
		if model.IsSecretProperty(key) {
			masked.Properties[key] = settings.Masked
		}
	}
	return *masked
}

// CatalogSummary is what anyone with a grant in a catalog may know of it.
type CatalogSummary struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// VisibleCatalogs lists the catalogs in which the caller has a grant, or all for an administrator of the service.
func (s Session) VisibleCatalogs(ctx context.Context) ([]CatalogSummary, error) {
	visible := []CatalogSummary{}
	err := s.Audit(ctx, "BROWSE_CATALOGS", "", func(*history.Entry) error {
		all := s.Caller().Directory().Catalogs
		names := slices.Sorted(maps.Keys(all))
		granted, err := s.Caller().Filter(ctx, model.KindCatalog, "", nil, names)
		administers := s.May(ctx, policy.ListCatalogs, model.Securable{})
		if err != nil && !administers {
			return err
		}
		for _, name := range names {
			if _, found := slices.BinarySearch(granted, name); found || administers || s.HasMounts(name) && s.CheckEntry(ctx, name) == nil {
				visible = append(visible, CatalogSummary{name, registry.Type(all[name])})
			}
		}
		if len(visible) == 0 && !administers {
			return fault.Forbidden.New("Principal %s has no access to any catalog", s.Principal())
		}
		return nil
	})
	return visible, err
}

// ListCatalogs lists the realm's catalogs with their settings, secrets masked.
func (s Session) ListCatalogs(ctx context.Context) ([]model.Catalog, error) {
	return catalogEntities.list(ctx, s, policy.ListCatalogs)
}

// GetCatalog describes a catalog, secrets masked.
func (s Session) GetCatalog(ctx context.Context, name string) (model.Catalog, error) {
	return catalogEntities.get(ctx, s, inCatalog(policy.GetCatalog, name), name)
}

// CreateCatalog makes a catalog, and gives its catalog_admin role to service_admin.
func (s Session) CreateCatalog(ctx context.Context, catalog model.Catalog) (model.Catalog, error) {
	return catalogEntities.save(ctx, s, InRealm(policy.CreateCatalog, catalog.Name), catalog.Name, func(directory *model.Directory) error {
		if err := catalogEntities.add(directory, catalog.Name, catalog); err != nil {
			return err
		}
		return s.AdmitSettings(directory, nil, directory.Catalogs[catalog.Name])
	})
}

// UpdateCatalog changes a catalog's properties and settings. change gets a copy with secrets masked, and a secret that
// it leaves masked is kept. It may run more than once. A version of 0 matches any. Settings that would
// leave existing tables outside the allowed locations get ErrStrands, unless strandTables is set.
func (s Session) UpdateCatalog(ctx context.Context, name string, version int, strandTables bool, change func(*model.Catalog) error) (model.Catalog, error) {
	if all := s.Caller().Directory().Catalogs; all[name] != nil && !strandTables && s.May(ctx, policy.ConfigureCatalog, model.CatalogNamed(name)) {
		if trial := MaskCatalog(*all[name]); change(&trial) == nil {
			s.refreshInventories(ctx, all, map[string]*model.Catalog{name: &trial})
		}
	}
	return catalogEntities.save(ctx, s, inCatalog(policy.UpdateCatalog, name), name, func(directory *model.Directory) error {
		return catalogEntities.replace(directory, name, version, func(catalog *model.Catalog) error {
			old, shown := *catalog, MaskCatalog(*catalog)
			if err := change(&shown); err != nil {
				return err
			}
			catalog.Properties, catalog.CatalogSettings = maps.Clone(shown.Properties), shown.CatalogSettings
			for key, value := range catalog.Properties {
				if stored, present := old.Properties[key]; present && value == settings.Masked {
					catalog.Properties[key] = stored
				}
			}
			// Comparing masked forms keeps a caller who may not configure from testing guesses at a secret.
			if settings.Equal(settings.MaskSecrets(&old.CatalogSettings), &catalog.CatalogSettings) {
				catalog.CatalogSettings = old.CatalogSettings
				return nil
			}
			if _, err := s.Caller().Authorize(ctx, policy.ConfigureCatalog, model.CatalogNamed(name)); err != nil {
				return err
			}
			if before, after := registry.Type(&old), registry.Type(catalog); before != after {
				return fault.BadRequest.New("Catalog %s is of type %s and cannot become %s; make a new one", name, before, after)
			}
			if err := s.AdmitSettings(directory, &old.CatalogSettings, catalog); err != nil || strandTables {
				return err
			}
			stranded, err := strandedBy(ctx, s.Broker(), map[string]*model.Catalog{name: &old}, map[string]*model.Catalog{name: catalog})
			return cmp.Or(err, refuseStranding(stranded, "the option strand-tables=true"))
		})
	})
}

// AdmitSettings checks settings that arrived through the API, and fills in the secrets that were left masked.
func (s Session) AdmitSettings(directory *model.Directory, old *model.CatalogSettings, catalog *model.Catalog) error {
	admitted, problems := s.Caller().AdmitSettings(old, &catalog.CatalogSettings)
	catalog.CatalogSettings = *admitted
	all := map[string]*model.CatalogSettings{}
	for name, other := range directory.Catalogs {
		all[name] = &other.CatalogSettings
	}
	all[catalog.Name] = admitted
	for _, point := range slices.Sorted(maps.Keys(admitted.Mounts)) {
		if target := admitted.Mounts[point].Catalog; all[target] == nil {
			problems.Add("mounts", "%s names the catalog %q, which does not exist", point, target)
		}
	}
	return invalid(append(problems, model.CheckMountCycles(all)...))
}

// DeleteCatalog forgets a catalog with its roles and grants. It touches no upstream and no file, and refuses a native
// catalog that holds a namespace.
func (s Session) DeleteCatalog(ctx context.Context, name string) error {
	t := inCatalog(policy.DeleteCatalog, name)
	_, err := Run(ctx, s, t, func(directory *model.Directory) (*model.Directory, error) {
		change := s.Change(t.op.Name)
		change.Also.Empty = registry.OccupiedScopes(directory.Catalogs[name])
		edited, err := s.editDirectory(ctx, t, change, func(directory *model.Directory) error { return catalogEntities.remove(directory, name) })
		if errors.Is(err, store.ErrNotEmpty) {
			err = fault.BadRequest.New("Catalog %s cannot be dropped, it is not empty: drop its namespaces first", name)
		}
		return edited, err
	})
	return err
}
