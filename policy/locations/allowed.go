package locations

import (
	"context"
	"slices"
	"strings"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
)

// CheckAllowed parses a location and refuses it unless the namespace's tables may use it. A remote catalog without
// storage settings has no list; its upstream decides.
func CheckAllowed(catalog *model.Catalog, namespace model.Namespace, text string) (location.Location, error) {
	place, err := location.Parse(text)
	if err != nil {
		return place, err
	}
	texts := catalog.AllowedLocations(namespace)
	allowed, err := location.ParseSet(texts...)
	if err == nil && len(allowed) > 0 && !allowed.Contains(place) {
		err = fault.Forbidden.New("Location %s is outside the allowed locations of catalog %s (%s); an administrator can add it to storage.allowed-locations",
			text, catalog.Name, strings.Join(texts, ", "))
	}
	return place, err
}

// sharedDirectoryIn returns a directory meant for many tables that a place contains, or "".
func (d Definition) sharedDirectoryIn(place location.Location, namespace model.Namespace, namespaceLocation string) string {
	shared := []string{namespaceLocation, d.DefaultLocation(namespace)}
	for _, settings := range d.Storages() {
		shared = append(shared, settings.Warehouse)
	}
	for _, text := range shared {
		if directory, err := location.Parse(text); err == nil && place.Contains(directory) {
			return text
		}
	}
	return d.derivedDirectoryAt(place)
}

// narrow keeps a table from owning a directory meant for many tables, which would open tomorrow's tables to it, and shut
// today's. Of such a location an Iceberg table gets the two directories that it writes to. Any other such place is
// unproven. Places that the record has already are left alone.
func (c *Catalog) narrow(ctx context.Context, namespace model.Namespace, places []Place, t *Table) (narrowed []Place, _ error) {
	base, err := c.NamespaceLocation(ctx, namespace)
	if err != nil && !fault.IsRefusal(err) {
		return nil, err
	}
	for _, place := range places {
		switch {
		case t.place(place.at) != nil || c.sharedDirectoryIn(place.at, namespace, base) == "":
			narrowed = append(narrowed, place)
		case place.Role == Directory && t.UUID != "" && c.derivedDirectoryAt(location.Location{Scheme: place.at.Scheme, Host: place.at.Host, Path: place.at.Path + "/data"}) == "":
			narrowed = append(narrowed, namedPlaces(location.Join(place.Path, "data"), nil)...)
			narrowed = append(narrowed, namedPlaces(location.Join(place.Path, "metadata"), nil)...)
		default:
			place.Unproven = true
			narrowed = append(narrowed, place)
		}
	}
	seen := map[location.Location]bool{}
	return slices.DeleteFunc(narrowed, func(p Place) bool {
		defer func() { seen[p.at] = true }()
		return seen[p.at]
	}), nil
}
