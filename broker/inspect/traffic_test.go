package inspect

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/history"
)

func TestTrafficIsKeptByIntervalForABoundedTime(t *testing.T) {
	requests := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "requests"}, []string{"realm", "catalog", "outcome"})
	log := &TrafficLog{requests: requests}
	serve := func(realm, outcome string) { requests.WithLabelValues(realm, "lake", outcome).Observe(1) }
	for range 3 * trafficSamples {
		serve("a", history.Allowed)
		serve("a", history.Failed)
		serve("b", history.Failed)
		require.NoError(t, log.keepSample(t.Context()))
	}
	require.Len(t, log.samples, trafficSamples+1)
	for _, interval := range trafficOf(log.samples, catalogKey{"a", "lake"}) {
		assert.Equal(t, [2]float64{2, 1}, [2]float64{interval.Requests, interval.Failures})
	}
}
