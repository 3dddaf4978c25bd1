package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"icebroker/backends/registry"
	"icebroker/broker/server"
	"icebroker/cache"
	"icebroker/conf"
	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/policy"
	"icebroker/policy/locations"
)

// reportOutdated names the tables that a restore has set back. The restore has succeeded whatever happens here.
func reportOutdated(ctx context.Context, settings *conf.Server, db store.Store) string {
	var report strings.Builder
	out, outdated := printer{Writer: &report}, 0
	err := eachNativeCatalog(ctx, settings, db, func(c *locations.Catalog) error {
		return eachOutdated(ctx, c, func(finding *locations.Finding) {
			outdated++
			out.line(plain, "%s, in realm %s", pathOf(model.Securable{Catalog: c.Name, Namespace: finding.Table.Namespace, Name: finding.Table.Name}), c.Realm)
			out.line(plain, "  %s", finding.Remedy)
		})
	})
	if outdated > 0 {
		out.line(plain, "%s had commits after the backup, and will show older rows until you take the newer metadata.", count(outdated, "table"))
	}
	if err != nil {
		out.line(plain, "Could not look for tables that had commits after the backup: %v", err)
		out.line(plain, "Run `icebroker check CATALOG --tables` on each native catalog before you let writers in.")
	} else if outdated == 0 {
		out.line(plain, "No table has newer metadata than the backup.")
	}
	return strings.TrimSuffix(report.String(), "\n")
}

// eachNativeCatalog goes on after a catalog that fails.
func eachNativeCatalog(ctx context.Context, settings *conf.Server, db store.Store, visit func(*locations.Catalog) error) error {
	// A key that is generated now would not be the backup's.
	if _, err := os.Stat(filepath.Join(settings.DataDir, conf.SecretKeyFile)); settings.SecretKey == "" && (err != nil || settings.Store != "") {
		return errors.New("that takes the secret key, which restore reads only from the data folder")
	}
	keys, err := server.Keys(settings)
	if err != nil {
		return err
	}
	memory, err := cache.New(cache.Options{Bytes: 8 << 20, Keys: keys})
	if err != nil {
		return err
	}
	defer memory.Close()
	authority, catalogs := policy.New(policy.Options{Store: db, Keys: keys}), registry.New(db, memory, nil)
	realms, failures := authority.Realms(ctx)
	for _, realm := range realms {
		directory, err := authority.Directory(ctx, realm)
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(directory.Catalogs)) {
			if !directory.Catalogs[name].IsNative() {
				continue
			}
			catalog, err := catalogs.Reopen(realm, directory.Catalogs[name])
			if err == nil {
				err = visit(catalog.Inventoried)
				catalog.Close()
			}
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("catalog %s: %w", name, err))
			}
		}
	}
	return failures
}

func eachOutdated(ctx context.Context, c *locations.Catalog, found func(*locations.Finding)) error {
	for namespace, err := range c.Namespaces(ctx) {
		if err != nil {
			return err
		}
		for sighting, err := range c.Survey(ctx, namespace) {
			var finding *locations.Finding
			if err == nil {
				finding, err = c.Outdated(ctx, sighting)
			}
			if err != nil {
				return err
			}
			if finding != nil {
				found(finding)
			}
		}
	}
	return nil
}
