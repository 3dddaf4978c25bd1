package server

import (
	"context"
	"io"
	"net/http"
	"time"

	"icebroker/broker/api"
	"icebroker/broker/api/icebergapi"
	"icebroker/broker/api/icebrokerapi"
	"icebroker/broker/api/managementapi"
	"icebroker/broker/api/polarisapi"
	"icebroker/broker/console"
	"icebroker/broker/planning"
	"icebroker/internal/fault"
	"icebroker/internal/store/stores"
)

func (s *Server) routes() http.Handler {
	mux := &s.mux
	planner := planning.New(s.Broker, s.db, s.cache, s.keys)
	(&icebergapi.API{Cache: s.cache, Planner: planner, PublicURL: s.settings.PublicURL, Extra: polarisapi.Endpoints()}).Mount(mux, s.Broker)
	api.Mount(mux, s.Broker, managementapi.Routes())
	api.Mount(mux, s.Broker, polarisapi.Routes())
	icebrokerapi.Mount(mux, s.Broker, planner)
	(&console.Console{Broker: s.Broker, Planner: planner, Keys: s.keys, PublicURL: s.settings.PublicURL}).Mount(&mux.ServeMux)

	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.HandleFunc("/", unknownRoute)
	return behindProxies(s.settings.Proxies(), icebergapi.PlusAsSpace(mux))
}

// Store is the durable store, for a test or a benchmark to look into.
func (s *Server) Store() stores.DB { return s.db }

// Routes lists the routes of every API that take a token.
func (s *Server) Routes() []api.Route { return s.mux.Routes }

// ready depends on the store alone: a sick upstream must not take the other catalogs out of the load balancer.
func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	switch {
	case s.draining.Load():
		http.Error(w, "shutting down", http.StatusServiceUnavailable)
	case s.db.Ping(ctx) != nil:
		http.Error(w, "the store does not answer", http.StatusServiceUnavailable)
	default:
		_, _ = io.WriteString(w, "ok\n")
	}
}

func unknownRoute(w http.ResponseWriter, r *http.Request) {
	api.WriteError(w, fault.NotFound.New("No route for %s %s. The Iceberg REST URI of this server ends in %s", r.Method, r.URL.EscapedPath(), icebergapi.Base))
}
