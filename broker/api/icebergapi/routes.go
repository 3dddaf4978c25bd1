// Package icebergapi serves the Iceberg REST catalog protocol.
package icebergapi

import (
	"errors"
	"maps"
	"net/http"
	"strings"

	"icebroker/backends"
	"icebroker/broker"
	"icebroker/broker/api"
	"icebroker/broker/idempotency"
	"icebroker/broker/planning"
	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// Base is the URI that engines are given.
const Base = "/api/catalog"

// API holds what the handlers share.
type API struct {
	// Cache keeps compressed metadata.
	Cache   *cache.Cache
	Planner *planning.Planner
	// PublicURL is the server's address as clients know it. If it is empty, each request's Host is used.
	PublicURL string
	// Extra lists the routes of other APIs that clients look for in a config response.
	Extra []string
}

type handler = func(*api.Exchange) error

// operation is a route of the specification.
type operation struct {
	endpoint backends.Endpoint
	handle   handler
	commits  bool
	// replay answers a resend in place of the first answer, which is large or holds credentials.
	replay handler
}

func (a *API) operations() []operation {
	all := []operation{
		{endpoint: backends.EndpointListNamespaces, handle: listNamespaces},
		{endpoint: backends.EndpointCreateNamespace, handle: createNamespace},
		{endpoint: backends.EndpointLoadNamespace, handle: loadNamespace},
		{endpoint: backends.EndpointNamespaceExists, handle: namespaceExists},
		{endpoint: backends.EndpointDropNamespace, handle: dropNamespace},
		{endpoint: backends.EndpointUpdateNamespace, handle: updateNamespace},
		{endpoint: backends.EndpointUnregisterTable, handle: unregisterTable},
		{endpoint: backends.EndpointCredentials, handle: a.loadCredentials},
		{endpoint: backends.EndpointSign, handle: sign},
		{endpoint: backends.EndpointMetrics, handle: reportMetrics},
		{endpoint: backends.EndpointTransaction, handle: commitTransaction, commits: true},
		{endpoint: backends.EndpointPlanScan, handle: a.planScan},
		{endpoint: backends.EndpointFetchPlan, handle: a.fetchPlan},
		{endpoint: backends.EndpointCancelPlan, handle: a.cancelPlan},
		{endpoint: backends.EndpointFetchTasks, handle: a.fetchTasks},
		{endpoint: backends.EndpointListFunctions, handle: listFunctions},
		{endpoint: backends.EndpointLoadFunction, handle: loadFunction},
	}
	for _, kind := range []model.Kind{model.KindTable, model.KindView} {
		o, endpoints := objects{a, kind}, backends.EndpointsOf(kind)
		all = append(all,
			operation{endpoint: endpoints.List, handle: o.list},
			operation{endpoint: endpoints.Create, handle: o.create, replay: o.replayCreate},
			operation{endpoint: endpoints.Register, handle: o.register, replay: o.replayCreate},
			operation{endpoint: endpoints.Load, handle: o.load},
			operation{endpoint: endpoints.Exists, handle: o.exists},
			operation{endpoint: endpoints.Commit, handle: o.commit, commits: true, replay: o.replayCommit},
			operation{endpoint: endpoints.Drop, handle: o.drop},
			operation{endpoint: endpoints.Rename, handle: o.rename},
		)
	}
	return all
}

// Routes lists every route that takes a token.
func (a *API) Routes() []api.Route {
	routes := []api.Route{
		{Method: backends.EndpointConfig.Method(), Path: Base + backends.EndpointConfig.Path(), Handle: a.config(a.operations())},
		{Method: http.MethodPost, Path: Base + "/v1/aws/s3/sign", Handle: signByLocation},
	}
	for _, op := range a.operations() {
		path := strings.Replace(op.endpoint.Path(), "{plan-id}", "{plan}", 1) // the name of a wildcard can have no hyphen
		route := api.Route{Method: op.endpoint.Method(), Path: Base + path, Handle: op.handle, Commits: op.commits}
		if op.endpoint.Mutates() {
			route.Handle = op.idempotently
		}
		routes = append(routes, route)
	}
	return routes
}

// Mount serves the API on mux, which PlusAsSpace must wrap.
func (a *API) Mount(mux *api.Mux, b *broker.Broker) {
	api.Mount(mux, b, a.Routes())
	tokens := backends.EndpointTokens
	mux.HandleFunc(tokens.Method()+" "+Base+tokens.Path(), func(w http.ResponseWriter, r *http.Request) { issueToken(b, w, r) })
}

func (a *API) config(operations []operation) handler {
	return func(x *api.Exchange) error {
		catalog := x.Request.URL.Query().Get("warehouse")
		if catalog == "" {
			return fault.BadRequest.New("Set the client's warehouse property to the name of a catalog")
		}
		config, err := x.Session.Config(x.Context(), catalog)
		if err != nil {
			return err
		}
		config = planning.Advertise(config)
		endpoints := make([]string, 0, len(operations)+len(a.Extra))
		for _, op := range operations {
			if config.Endpoints.Has(op.endpoint) {
				endpoints = append(endpoints, op.endpoint.String())
			}
		}
		overrides := map[string]string{"prefix": model.Escape(catalog), "namespace-separator": "%1F"}
		maps.Copy(overrides, config.Restrictions)
		return api.WriteJSON(x, http.StatusOK, map[string]any{
			"defaults":                 config.Defaults,
			"overrides":                overrides,
			"endpoints":                append(endpoints, a.Extra...),
			"idempotency-key-lifetime": "PT" + strings.ToUpper(idempotency.Lifetime.String()),
		})
	}
}

func issueToken(b *broker.Broker, w http.ResponseWriter, r *http.Request) {
	const maxFormSize = 64 << 10
	request := api.Identify(w, r)
	w.Header().Set("Cache-Control", "no-store")
	r.Body = http.MaxBytesReader(w, r.Body, maxFormSize)
	if err := r.ParseForm(); err != nil {
		_ = api.WriteJSON(w, http.StatusBadRequest, policy.OAuthError{Code: "invalid_request", Description: "The body must be a form of at most 64 KiB"})
		return
	}
	token, err := b.IssueToken(r.Context(), request, policy.NewTokenRequest(r))
	if refusal, ok := errors.AsType[*policy.OAuthError](err); ok {
		err = api.WriteJSON(w, refusal.Status, refusal)
	} else if err == nil {
		err = api.WriteJSON(w, http.StatusOK, token)
	}
	if err != nil {
		api.WriteError(w, err)
	}
}
