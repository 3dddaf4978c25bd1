package server

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"

	"icebroker/internal/outbound"
)

// registerMetrics adds the process, the store and the cache to the broker's own metrics.
func (s *Server) registerMetrics() {
	s.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), stateCollector{s})
	add := func(name, help string, read func() int64) {
		value := func() float64 { return float64(read()) }
		if options := (prometheus.Opts{Name: "icebroker_" + name, Help: help}); strings.HasSuffix(name, "_total") {
			promauto.With(s.Metrics).NewCounterFunc(prometheus.CounterOpts(options), value)
		} else {
			promauto.With(s.Metrics).NewGaugeFunc(prometheus.GaugeOpts(options), value)
		}
	}
	add("store_queries_total", "Queries sent to the store.", func() int64 { return s.db.Stats().Queries })
	add("store_connections_in_use", "Busy connections to the store.", func() int64 { return int64(s.db.Stats().InUse) })
	add("store_connections_idle", "Idle connections to the store.", func() int64 { return int64(s.db.Stats().Idle) })
	add("cache_hits_total", "Lookups answered in this process.", func() int64 { return s.cache.Stats().Hits })
	add("cache_redis_hits_total", "Lookups answered by Redis.", func() int64 { return s.cache.Stats().RedisHits })
	add("cache_misses_total", "Lookups that went to the store or to storage.", func() int64 { return s.cache.Stats().Misses })
	add("cache_redis_errors_total", "Failed calls to Redis.", func() int64 { return s.cache.Stats().RedisErrors })
	add("cache_bytes", "Size of the cache in this process.", func() int64 { return s.cache.Stats().Bytes })
}

// traced returns the server's handler, in a span for each request if there is a collector to send them to.
func (s *Server) traced(ctx context.Context) (http.Handler, error) {
	if s.settings.OTLPEndpoint == "" {
		return s.Handler, nil
	}
	const tracesPath = "/v1/traces"
	url := strings.TrimSuffix(strings.TrimRight(s.settings.OTLPEndpoint, "/"), tracesPath) + tracesPath
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(url), otlptracehttp.WithHTTPClient(outbound.Client()))
	if err != nil {
		return nil, fmt.Errorf("server.otlp-endpoint: %w", err)
	}
	provider := trace.NewTracerProvider(trace.WithBatcher(exporter),
		trace.WithResource(resource.NewSchemaless(attribute.String("service.name", "icebroker"))))
	s.closers = append(s.closers, func() error {
		flush, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		return provider.Shutdown(flush)
	})
	otel.SetTracerProvider(provider)
	otel.SetTextMapPropagator(propagation.TraceContext{})
	return otelhttp.NewHandler(s.Handler, "request"), nil
}
