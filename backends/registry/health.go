package registry

import (
	"github.com/prometheus/client_golang/prometheus"

	"icebroker/backends/guard"
)

// Health returns the state of the catalog's connection, if it has one.
func (c *Catalog) Health() (guard.Health, bool) {
	if c.guard == nil {
		return guard.Health{}, false
	}
	return c.guard.Health(), true
}

var (
	breakerOpen = connectionGauge("breaker_open", "1 while a connection's circuit breaker is open.")
	inFlight    = connectionGauge("calls_in_flight", "Calls in flight to a catalog's upstream.")
	queued      = connectionGauge("calls_queued", "Requests that wait for a call to a catalog's upstream.")
)

func connectionGauge(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("icebroker_upstream_"+name, help, []string{"realm", "catalog"}, nil)
}

// Describe implements prometheus.Collector.
func (r *Registry) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- breakerOpen
	descriptions <- inFlight
	descriptions <- queued
}

// Collect implements prometheus.Collector. Of a catalog with several revisions open, it reports the latest.
func (r *Registry) Collect(metrics chan<- prometheus.Metric) {
	latest := map[[2]string]*Catalog{}
	for _, value := range r.open.Range {
		catalog := value.(*Catalog)
		labels := [2]string{catalog.realm, catalog.definition.Name}
		if other := latest[labels]; other == nil || other.definition.UpdatedMS < catalog.definition.UpdatedMS {
			latest[labels] = catalog
		}
	}
	for labels, catalog := range latest {
		health, connected := catalog.Health()
		if !connected {
			continue
		}
		values := map[*prometheus.Desc]int{breakerOpen: 0, inFlight: health.InFlight, queued: health.Queued}
		if health.Breaker != "closed" {
			values[breakerOpen] = 1
		}
		for gauge, value := range values {
			metrics <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, float64(value), labels[:]...)
		}
	}
}
