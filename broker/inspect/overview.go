package inspect

import (
	"context"
	"slices"
	"time"

	"icebroker/backends/guard"
	"icebroker/broker/admin"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy"
)

// The states of a catalog, as one process sees it.
const (
	StateHealthy = "healthy"
	// StateIdle says that no call to the upstream has ended lately, so nothing is known of it.
	StateIdle = "idle"
	// StateWaiting is StateIdle with calls in flight.
	StateWaiting  = "waiting"
	StateDegraded = "degraded"
	StateDown     = "down"
)

// troubleIntervals is how many intervals of traffic a catalog's state looks back on.
const troubleIntervals = 8

// CatalogStatus is a catalog with what this process has seen of it.
type CatalogStatus struct {
	admin.CatalogSummary
	// State is empty for a catalog of mounts, whose targets each have their own.
	State string
	// Health is zero for a catalog without an upstream. Only an administrator of the service gets its LastError.
	guard.Health
	// Settings, with secrets masked, and Traffic, oldest first, are nil unless the caller may read the catalog's settings.
	Settings *model.Catalog
	Traffic  []Traffic
}

// Overview describes the catalogs that VisibleCatalogs lists. It calls no upstream.
func (s Session) Overview(ctx context.Context, log *TrafficLog) ([]CatalogStatus, error) {
	visible, err := s.admin().VisibleCatalogs(ctx)
	if err != nil {
		return nil, err
	}
	samples, administers := log.recent(), s.May(ctx, policy.ManageService, model.Securable{})
	statuses := make([]CatalogStatus, len(visible))
	for i, summary := range visible {
		traffic := trafficOf(samples, catalogKey{s.Realm(), summary.Name})
		status := CatalogStatus{CatalogSummary: summary, Health: s.health(ctx, summary.Name)}
		if !s.HasMounts(summary.Name) {
			status.State = stateOf(status.Health, traffic[max(0, len(traffic)-troubleIntervals):])
		}
		if !administers {
			status.LastError = ""
		}
		if s.May(ctx, policy.GetCatalog, model.CatalogNamed(summary.Name)) {
			status.Settings, status.Traffic = new(admin.MaskCatalog(*s.Caller().Directory().Catalogs[summary.Name])), traffic
		}
		statuses[i] = status
	}
	return statuses, nil
}

func (s Session) health(ctx context.Context, name string) guard.Health {
	if s.Caller().Directory().Catalogs[name].Connection == nil {
		return guard.Health{}
	}
	catalog, err := s.Broker().OpenCatalog(ctx, s.Realm(), name)
	if err == nil {
		health, _ := catalog.Health()
		return health
	}
	return guard.Health{Breaker: "open", LastError: fault.From(err).Message, LastErrorAt: time.Now()}
}

func stateOf(health guard.Health, lately []Traffic) string {
	switch {
	case health.Breaker == "open":
		return StateDown
	case time.Since(health.LastErrorAt) < troubleIntervals*trafficInterval,
		slices.ContainsFunc(lately, func(t Traffic) bool { return t.Failures > 0 }):
		return StateDegraded
	case health.Breaker == "", slices.ContainsFunc(lately, func(t Traffic) bool { return t.UpstreamCalls > 0 }):
		return StateHealthy
	case health.InFlight > 0:
		return StateWaiting
	}
	return StateIdle
}

// ValidateSettings finds the mistakes for which saving a catalog's settings would be refused, each with its key.
func (s Session) ValidateSettings(ctx context.Context, name string, unsaved *model.CatalogSettings) (settings.Problems, error) {
	return admin.Run(ctx, s.admin(), admin.InRealm(policy.ManageService, "VET", name), func(directory *model.Directory) (settings.Problems, error) {
		var old *model.CatalogSettings
		if stored := directory.Catalogs[name]; stored != nil {
			old = &stored.CatalogSettings
		}
		_, problems := s.Caller().AdmitSettings(old, unsaved)
		return problems, nil
	})
}
