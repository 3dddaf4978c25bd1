// Package icebergapi serves the Iceberg REST catalog protocol.
package icebergapi

import (
	"errors"
	"net/http"
	"strings"

	"icebroker/broker"
	"icebroker/broker/api"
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
	Cache *cache.Cache
	// PublicURL is the server's address as clients know it. If it is empty, each request's Host is used.
	PublicURL string
	// Extra lists the routes of other APIs that clients look for in a config response.
	Extra []string
}

type handler = func(*api.Exchange) error

// operation is a route of the specification.
type operation struct {
	// endpoint is spelled as in a config response.
	endpoint string
	handle   handler
	// mutates is set on the routes that take an Idempotency-Key.
	mutates, commits bool
	// replay answers a resend in place of the first answer, which is large or holds credentials.
	replay handler
}

func (a *API) operations() []operation {
	const namespace = "/v1/{prefix}/namespaces/{namespace}"
	const table, view = namespace + "/tables/{table}", namespace + "/views/{view}"
	all := []operation{
		{endpoint: "GET /v1/{prefix}/namespaces", handle: listNamespaces},
		{endpoint: "POST /v1/{prefix}/namespaces", handle: createNamespace, mutates: true},
		{endpoint: "GET " + namespace, handle: loadNamespace},
		{endpoint: "HEAD " + namespace, handle: namespaceExists},
		{endpoint: "DELETE " + namespace, handle: dropNamespace, mutates: true},
		{endpoint: "POST " + namespace + "/properties", handle: updateNamespace, mutates: true},
		{endpoint: "POST " + table + "/unregister", handle: unregisterTable, mutates: true},
		{endpoint: "GET " + table + "/credentials", handle: a.loadCredentials},
		{endpoint: "POST " + table + "/sign", handle: sign},
		{endpoint: "POST " + table + "/metrics", handle: reportMetrics},
		{endpoint: "POST /v1/{prefix}/transactions/commit", handle: commitTransaction, mutates: true, commits: true},
	}
	for _, o := range []struct {
		objects
		one, register string
	}{{objects{a, model.KindTable}, table, "/register"}, {objects{a, model.KindView}, view, "/register-view"}} {
		plural := "/" + string(o.kind) + "s"
		all = append(all,
			operation{endpoint: "GET " + namespace + plural, handle: o.list},
			operation{endpoint: "POST " + namespace + plural, handle: o.create, mutates: true, replay: o.replayCreate},
			operation{endpoint: "POST " + namespace + o.register, handle: o.objects.register, mutates: true, replay: o.replayCreate},
			operation{endpoint: "GET " + o.one, handle: o.load},
			operation{endpoint: "HEAD " + o.one, handle: o.exists},
			operation{endpoint: "POST " + o.one, handle: o.commit, mutates: true, commits: true, replay: o.replayCommit},
			operation{endpoint: "DELETE " + o.one, handle: o.drop, mutates: true},
			operation{endpoint: "POST /v1/{prefix}" + plural + "/rename", handle: o.rename, mutates: true},
		)
	}
	return all
}

// Routes lists every route that takes a token.
func (a *API) Routes() []api.Route {
	routes := []api.Route{
		{Method: http.MethodGet, Path: Base + "/v1/config", Handle: a.config(a.operations())},
		{Method: http.MethodPost, Path: Base + "/v1/aws/s3/sign", Handle: signByLocation},
	}
	for _, op := range a.operations() {
		method, path, _ := strings.Cut(op.endpoint, " ")
		route := api.Route{Method: method, Path: Base + path, Handle: op.handle, Commits: op.commits}
		if op.mutates {
			route.Handle = op.idempotently
		}
		routes = append(routes, route)
	}
	return routes
}

// Mount serves the API on mux, which PlusAsSpace must wrap.
func (a *API) Mount(mux *api.Mux, b *broker.Broker) {
	api.Mount(mux, b, a.Routes())
	mux.HandleFunc("POST "+Base+"/v1/oauth/tokens", func(w http.ResponseWriter, r *http.Request) { issueToken(b, w, r) })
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
		endpoints := make([]string, 0, len(operations)+len(a.Extra))
		for _, op := range operations {
			if config.Endpoints == nil || config.Endpoints[op.endpoint] {
				endpoints = append(endpoints, op.endpoint)
			}
		}
		return api.WriteJSON(x, http.StatusOK, map[string]any{
			"defaults":                 config.Defaults,
			"overrides":                map[string]string{"prefix": model.Escape(catalog), "namespace-separator": "%1F"},
			"endpoints":                append(endpoints, a.Extra...),
			"idempotency-key-lifetime": "PT" + strings.ToUpper(broker.IdempotencyLifetime.String()),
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
