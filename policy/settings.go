package policy

import (
	"bytes"
	"encoding/json"
	"slices"

	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// AdmitSettings applies the rules for a catalog's settings that arrive through the API, and not from the server's own
// file. It returns them with their secrets filled in as by KeepSecrets. old is nil for a new catalog, and fileRoots
// holds absolute paths. The caller must hold SERVICE_MANAGE_ACCESS unless SameSettings says that nothing changes.
func AdmitSettings(realm string, fileRoots []string, old, next *model.CatalogSettings) (*model.CatalogSettings, settings.Problems) {
	next, problems := KeepSecrets(old, next)
	if len(problems) > 0 || old != nil && SameSettings(old, next) {
		return next, problems
	}
	problems = next.Check()
	if realm != "" && realm != model.DefaultRealm {
		return next, append(problems, refuseServerIdentity(next)...)
	}
	roots := localLocations(fileRoots)
	for _, storage := range orZero(old).Storages() {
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

// SameSettings reports whether two settings would be stored alike.
func SameSettings(a, b *model.CatalogSettings) bool { return bytes.Equal(encode(a), encode(b)) }

// encode is for the model's own types, which always can be.
func encode(value any) []byte {
	encoded, _ := json.Marshal(value)
	return encoded
}

func refuseServerIdentity(config *model.CatalogSettings) (problems settings.Problems) {
	const refusal = "outside the default realm, only the server's own file may use the server's identity or name its files; " +
		"give the catalog credentials of its own"
	if config.Connection != nil && config.Connection.UsesServerIdentity() {
		problems.Add("connection", refusal)
	}
	if slices.ContainsFunc(config.Storages(), (*settings.Storage).UsesServerIdentity) {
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
