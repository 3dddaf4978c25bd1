package model

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"icebroker/internal/location"
	"icebroker/internal/settings"
)

// WithStoredSecrets returns a deep copy of the settings in which each settings.Masked is replaced by the secret that
// old has. The connection and each storage are judged separately, by settings.KeepSecrets. old may be nil.
func (c *CatalogSettings) WithStoredSecrets(old *CatalogSettings) (*CatalogSettings, settings.Problems) {
	old, next := cmp.Or(old, &CatalogSettings{}), settings.Clone(c)
	var problems settings.Problems
	problems.Nest(settings.KeepSecrets(old.Connection, next.Connection), "connection")
	keepInStorage := func(storage *settings.Storage, path ...string) {
		if storage != nil {
			problems.Nest(settings.KeepSecrets(old.predecessorOf(storage), storage), path...)
		}
	}
	keepInStorage(next.Storage, "storage")
	for i := range next.MoreStorage {
		keepInStorage(&next.MoreStorage[i], "more-storage", strconv.Itoa(i))
	}
	for i, confined := range next.Namespaces {
		keepInStorage(confined.Storage, "namespaces", strconv.Itoa(i), "storage")
	}
	return next, problems
}

// WithStoredSecrets is the same for a realm's settings, in which OPA, each provider and each sink are judged separately.
func (s *RealmSettings) WithStoredSecrets(old *RealmSettings) (*RealmSettings, settings.Problems) {
	old, next := cmp.Or(old, &RealmSettings{}), settings.Clone(s)
	var problems settings.Problems
	problems.Nest(settings.KeepSecrets(old.OPA, next.OPA), "opa")
	for _, name := range slices.Sorted(maps.Keys(next.OIDC)) {
		before, provider := old.OIDC[name], next.OIDC[name]
		problems.Nest(settings.KeepSecrets(&before, &provider), "oidc", name)
		next.OIDC[name] = provider
	}
	for _, name := range slices.Sorted(maps.Keys(next.Events)) {
		before, sink := old.Events[name], next.Events[name]
		problems.Nest(settings.KeepSecrets(&before, &sink), "events", name)
		next.Events[name] = sink
	}
	return next, problems
}

// predecessorOf finds the storage of c that an edited one replaces: its only one, or the first that shares a location.
func (c *CatalogSettings) predecessorOf(edited *settings.Storage) *settings.Storage {
	candidates := c.Storages()
	if len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(candidate *settings.Storage) bool {
			return len(Intersect(candidate.Locations(), edited.Locations())) == 0
		})
	}
	if len(candidates) == 0 {
		return nil
	}
	// An Azure location names the host that gets the credential, so it counts as a binding.
	if hosts := azureHosts(edited); len(Intersect(hosts, azureHosts(candidates[0]))) < len(hosts) {
		return nil
	}
	return candidates[0]
}

func azureHosts(storage *settings.Storage) (hosts []string) {
	for _, text := range storage.Locations() {
		if parsed, err := location.Parse(text); err == nil && parsed.Scheme == location.Azure {
			hosts = append(hosts, parsed.Host[strings.LastIndexByte(parsed.Host, '@')+1:])
		}
	}
	return hosts
}
