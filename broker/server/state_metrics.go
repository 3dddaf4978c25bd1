package server

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"icebroker/broker/admission"
)

// scrapeTimeout keeps a store that hangs from costing a scrape its other metrics.
const scrapeTimeout = 2 * time.Second

var (
	storeUp = prometheus.NewDesc("icebroker_store_up", "1 while the store answers.", nil, nil)

	configUnapplied = prometheus.NewDesc("icebroker_config_unapplied",
		"1 while some of this replica's file is not in force.", []string{"reason"}, nil)
	inventoryAge = prometheus.NewDesc("icebroker_inventory_age_seconds",
		"Time since the start of the last pass that finished, for each catalog whose inventory is kept up.", []string{"realm", "catalog"}, nil)
)

// stateCollector reports on the file and the store as they are at a scrape. It leaves out what it cannot read.
type stateCollector struct{ *Server }

func (stateCollector) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- storeUp
	descriptions <- configUnapplied
	descriptions <- inventoryAge
}

func (c stateCollector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	flag := func(gauge *prometheus.Desc, set bool, labels ...string) {
		value := 0.0
		if set {
			value = 1
		}
		metrics <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...)
	}
	flag(storeUp, c.db.Ping(ctx) == nil)
	flag(configUnapplied, c.rejected.Load(), "rejected")
	flag(configUnapplied, c.awaitsRestart.Load(), "restart")
	if inForce, err := c.file.InForce(ctx); err == nil {
		flag(configUnapplied, !inForce, "superseded")
	}
	ages, _ := c.Broker.Inventory().Ages(ctx)
	for _, age := range ages {
		metrics <- prometheus.MustNewConstMetric(inventoryAge, prometheus.GaugeValue, age.Age.Seconds(), age.Realm, age.Catalog)
	}
}

func (s *Server) registerExpiry(certificate *certificateFiles) {
	promauto.With(s.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "icebroker_certificate_expiry_timestamp_seconds", Help: "When the server's TLS certificate expires.",
	}, certificate.expiry)
}

func (s *Server) registerShedding(connections *admission.Connections) {
	promauto.With(s.Metrics).NewCounterFunc(prometheus.CounterOpts{
		Name: "icebroker_connections_shed_total", Help: "Idle or unauthenticated connections that were closed to make room.",
	}, func() float64 { return float64(connections.Shed()) })
}
