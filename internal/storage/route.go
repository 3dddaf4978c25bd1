package storage

import (
	"cmp"
	"net/http"
	"slices"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// Route is one allowed location, with the settings that reach it.
type Route struct {
	Top      location.Location
	Settings *settings.Storage
	// authorize, if set, stands in for the server's identity.
	authorize func(*http.Request) error
}

// Routes holds a catalog's allowed locations, longest first.
type Routes []*Route

// NewRoutes lists the allowed locations of every Storage in the settings. An invalid one allows nothing.
func NewRoutes(catalog *model.CatalogSettings) Routes {
	var routes Routes
	for _, storage := range catalog.Storages() {
		for _, text := range storage.Locations() {
			if top, err := location.Parse(text); err == nil {
				routes = append(routes, &Route{Top: top, Settings: storage})
			}
		}
	}
	slices.SortStableFunc(routes, func(a, b *Route) int { return cmp.Compare(len(b.Top.Path), len(a.Top.Path)) })
	return routes
}

// Find parses a location and returns the longest route that contains it, or fault.Forbidden.
func (r Routes) Find(text string) (*Route, location.Location, error) {
	at, err := location.Parse(text)
	if err != nil {
		return nil, at, err
	}
	for _, route := range r {
		if route.Top.Contains(at) {
			return route, at, nil
		}
	}
	return nil, at, fault.Forbidden.New("Location %s is outside the catalog's storage; add it to allowed-locations", text)
}
