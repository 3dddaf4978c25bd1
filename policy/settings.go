package policy

import (
	"cmp"
	"slices"

	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// AdmitSettings applies the rules for a catalog's settings that arrive through the API, and not from the server's own
// file. It returns them with their stored secrets filled in. old is nil for a new catalog, and fileRoots holds absolute
// paths. The caller must hold SERVICE_MANAGE_ACCESS unless nothing changes.
func AdmitSettings(realm string, fileRoots []string, old, next *model.CatalogSettings) (*model.CatalogSettings, settings.Problems) {
	next, problems := next.WithStoredSecrets(old)
	if len(problems) > 0 || old != nil && settings.Equal(old, next) {
		return next, problems
	}
	problems = next.Check()
	if realm != "" && realm != model.DefaultRealm {
		return next, append(problems, refuseServerIdentity(next)...)
	}
	roots := localLocations(fileRoots)
	for _, storage := range cmp.Or(old, &model.CatalogSettings{}).Storages() {
		roots = append(roots, localLocations(storage.Locations())...)
	}
	for _, storage := range next.Storages() {
		for _, local := range localLocations(storage.Locations()) {
			if !roots.Contains(local) {
				problems.Add("storage", "%s is on the server's disk, and outside server.file-roots", local)
			}
		}
	}
	return next, problems
}

// AdmitSettings is the function of that name for settings that the caller sends.
func (c *Caller) AdmitSettings(old, next *model.CatalogSettings) (*model.CatalogSettings, settings.Problems) {
	return AdmitSettings(c.Realm(), c.authority.options.FileRoots, old, next)
}

func refuseServerIdentity(catalog *model.CatalogSettings) (problems settings.Problems) {
	const refusal = "outside the default realm, only the server's own file may use the server's identity or name its files; " +
		"give the catalog credentials of its own"
	if catalog.Connection != nil && catalog.Connection.UsesServerIdentity() {
		problems.Add("connection", refusal)
	}
	if slices.ContainsFunc(catalog.Storages(), (*settings.Storage).UsesServerIdentity) {
		problems.Add("storage", refusal)
	}
	return problems
}

func localLocations(texts []string) (local location.Set) {
	for _, text := range texts {
		if parsed, err := location.Parse(text); err == nil && parsed.Scheme == location.File {
			local = append(local, parsed)
		}
	}
	return local
}
