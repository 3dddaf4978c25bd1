package model

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"icebroker/internal/location"
	"icebroker/internal/settings"
)

// IsNative reports whether the broker's own store holds the catalog's tables.
func (c *CatalogSettings) IsNative() bool { return c.Connection == nil && len(c.Mounts) == 0 }

// Check finds every mistake in the settings, without using the network. CheckMountCycles looks across catalogs.
func (c *CatalogSettings) Check() settings.Problems {
	var problems settings.Problems
	if !slices.Contains([]string{"", PlanOnClient, PlanOnServer}, c.ScanPlanning) {
		problems.Add("scan-planning", "must be client or server")
	}
	if len(c.Mounts) > 0 {
		return append(problems, c.checkMounts()...)
	}
	if c.Connection != nil {
		problems.Nest(c.Connection.Check(), "connection")
	}
	if c.Storage != nil {
		problems.Nest(c.checkStorage(c.Storage), "storage")
	} else if c.IsNative() {
		problems.Add("storage", "a native catalog needs storage, as in storage: {warehouse: s3://bucket/lake}")
	} else if c.Connection.NeedsStorage() {
		problems.Add("storage", "a %s catalog needs storage, because the broker reads its metadata files", c.Connection.Type)
	}
	for i := range c.MoreStorage {
		problems.Nest(c.checkStorage(&c.MoreStorage[i]), "more-storage", strconv.Itoa(i))
	}
	if c.PlainTables != nil {
		problems.Nest(c.checkPlainTables(), "plain-tables")
	}
	seen := map[string]bool{}
	for i, confined := range c.Namespaces {
		inner := c.checkConfined(confined)
		key := c.Fold(confined.Namespace).Key()
		if seen[key] {
			inner.Add("namespace", "%s is listed twice", confined.Namespace)
		}
		seen[key] = true
		problems.Nest(inner, "namespaces", strconv.Itoa(i))
	}
	for i, protection := range c.Protected {
		problems.Nest(protection.check(), "protected", strconv.Itoa(i))
	}
	return problems
}

func (c *CatalogSettings) checkStorage(storage *settings.Storage) settings.Problems {
	problems := storage.Check()
	if c.Connection.VendsCredentials() {
		return problems
	}
	if storage.Provider() == settings.ProviderRelay {
		problems.Add("vending", "the provider relay passes on a REST upstream's credentials, and this catalog has no such upstream")
	} else if len(problems) == 0 && len(storage.Locations()) == 0 {
		problems.Add("warehouse", "a warehouse is required, such as s3://bucket/lake or file:///srv/lake")
	}
	return problems
}

func (c *CatalogSettings) checkPlainTables() settings.Problems {
	var problems settings.Problems
	if c.Connection == nil || c.Connection.Type != settings.ConnectionHive && c.Connection.Type != settings.ConnectionGlue {
		problems.Add("", "only a hive or glue catalog has plain tables")
	}
	text := c.PlainTables.MetadataLocation
	allowed, invalid := location.ParseSet(c.AllowedLocations(nil)...)
	switch parsed, err := location.ParseExact(text); {
	case text == "":
		problems.Add("metadata-location", "name a directory for derived metadata, such as s3://bucket/warehouse/_icebroker")
	case err != nil:
		problems.Add("metadata-location", "%v", err)
	case invalid == nil && !allowed.Contains(parsed):
		problems.Add("metadata-location", "%s is outside the catalog's storage; add it to allowed-locations", text)
	case slices.ContainsFunc(c.Storages(), func(s *settings.Storage) bool {
		warehouse, err := location.Parse(s.Warehouse)
		return err == nil && parsed.Contains(warehouse)
	}):
		problems.Add("metadata-location", "%s holds a warehouse; derived metadata needs a directory of its own", text)
	}
	return problems
}

func (c *CatalogSettings) checkConfined(confined NamespaceStorage) settings.Problems {
	var problems settings.Problems
	if err := confined.Namespace.Check(); err != nil {
		problems.Add("namespace", "%v", err)
	} else if len(confined.Namespace) == 0 {
		problems.Add("namespace", "name the namespace that this entry confines")
	}
	if (confined.Storage == nil) == (len(confined.Locations) == 0) {
		problems.Add("", "set either locations, within the catalog's, or a storage of the namespace's own")
	}
	if confined.Storage != nil {
		problems.Nest(c.checkStorage(confined.Storage), "storage")
	}
	// An invalid location of the catalog's is reported where it stands.
	allowed, invalid := location.ParseSet(c.AllowedLocations(nil)...)
	for _, text := range confined.Locations {
		if parsed, err := location.ParseExact(text); err != nil {
			problems.Add("locations", "%v", err)
		} else if invalid == nil && !allowed.Contains(parsed) {
			problems.Add("locations", "%s is outside the catalog's storage; add it to allowed-locations", text)
		}
	}
	return problems
}

func (c *CatalogSettings) checkMounts() settings.Problems {
	var problems settings.Problems
	if c.Connection != nil || c.PlainTables != nil || len(c.Storages())+len(c.Namespaces) > 0 {
		problems.Add("mounts", "a catalog of mounts has no connection or storage of its own; declare those in another catalog and mount it")
	}
	if c.KeepDropped != nil || len(c.Protected) > 0 {
		problems.Add("mounts", "set keep-dropped and protected on the catalogs that hold the tables")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Mounts)) {
		var inner settings.Problems
		if err := CheckName(name); err != nil {
			inner.Add("", "%v", err)
		}
		if c.Mounts[name].Catalog == "" {
			inner.Add("catalog", "name the catalog to mount")
		}
		if err := c.Mounts[name].Namespace.Check(); err != nil {
			inner.Add("namespace", "%v", err)
		}
		problems.Nest(inner, "mounts", name)
	}
	return problems
}

// CheckMountCycles reports each mount that leads back to its own catalog. A problem's path starts with a catalog's name.
func CheckMountCycles(catalogs map[string]*CatalogSettings) settings.Problems {
	var problems settings.Problems
	var trail []string
	onTrail, done := map[string]int{}, map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if done[name] || catalogs[name] == nil {
			return
		}
		onTrail[name], trail = len(trail), append(trail, name)
		mounts := catalogs[name].Mounts
		for _, point := range slices.Sorted(maps.Keys(mounts)) {
			target := mounts[point].Catalog
			if start, cycle := onTrail[target]; cycle {
				problems.Nest(settings.Problems{{Message: describeCycle(trail[start:])}}, name, "mounts", point)
			} else {
				visit(target)
			}
		}
		delete(onTrail, name)
		trail, done[name] = trail[:len(trail)-1], true
	}
	for _, name := range slices.Sorted(maps.Keys(catalogs)) {
		visit(name)
	}
	return problems
}

func describeCycle(names []string) string {
	const longest = 8
	if len(names) > longest {
		names = append(names[:longest:longest], "…")
	}
	return "the mounts form a cycle, " + strings.Join(names, " → ") + " → " + names[0] + "; remove one of them"
}
