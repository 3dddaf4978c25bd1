package inspect

import (
	"context"
	"time"

	"icebroker/broker/admin"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy"
)

// The states of a catalog, as a probe from this process finds it.
const (
	StateHealthy = "healthy"
	// StateChecking says that the probe has not ended yet.
	StateChecking = "checking"
	// StateDegraded says that the catalog answers, but its storage cannot be listed.
	StateDegraded = "degraded"
	StateDown     = "down"
)

// overviewPatience is how long an overview waits for probes.
const overviewPatience = time.Second

// CatalogStatus is a catalog with what this process sees of it.
type CatalogStatus struct {
	admin.CatalogSummary
	// State is empty for a catalog of mounts, whose targets each have their own.
	State string
	// Trouble says why the catalog is down or degraded. Only an administrator of the service gets it.
	Trouble string
	// Settings, with secrets masked, and Traffic, oldest first, are nil unless the caller may read the catalog's settings.
	Settings *model.Catalog
	Traffic  []Traffic
}

// Overview describes the catalogs that VisibleCatalogs lists. An upstream that hangs delays it only briefly.
func (s Session) Overview(ctx context.Context, log *TrafficLog, prober *Prober) ([]CatalogStatus, error) {
	visible, err := s.admin().VisibleCatalogs(ctx)
	if err != nil {
		return nil, err
	}
	catalogs, probes := s.Caller().Directory().Catalogs, map[int]*probe{}
	samples, administers := log.recent(), s.May(ctx, policy.ManageService, model.Securable{})
	statuses := make([]CatalogStatus, len(visible))
	for i, summary := range visible {
		if statuses[i].CatalogSummary = summary; !s.HasMounts(summary.Name) {
			probes[i] = prober.start(ctx, s.Broker(), s.Realm(), catalogs[summary.Name])
		}
		if s.May(ctx, policy.GetCatalog, model.CatalogNamed(summary.Name)) {
			statuses[i].Settings = new(admin.MaskCatalog(*catalogs[summary.Name]))
			statuses[i].Traffic = trafficOf(samples, catalogKey{s.Realm(), summary.Name})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, overviewPatience)
	defer cancel()
	for i, started := range probes {
		if statuses[i].State, statuses[i].Trouble = started.result(ctx); !administers {
			statuses[i].Trouble = ""
		}
	}
	return statuses, nil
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
