package backends

import (
	"iter"
	"net/http"

	"icebroker/internal/model"
)

// Endpoint is a route of the Iceberg REST protocol. The server's routes, its config response and the REST backend's
// requests all take their spelling from here.
type Endpoint uint8

// The endpoints. All but EndpointConfig and EndpointTokens act on a catalog, and can be listed in its config response.
const (
	EndpointListNamespaces Endpoint = iota
	EndpointCreateNamespace
	EndpointLoadNamespace
	EndpointNamespaceExists
	EndpointDropNamespace
	EndpointUpdateNamespace

	EndpointListTables
	EndpointCreateTable
	EndpointLoadTable
	EndpointTableExists
	EndpointCommitTable
	EndpointDropTable
	EndpointRenameTable
	EndpointRegisterTable
	EndpointUnregisterTable
	EndpointCredentials
	EndpointSign
	EndpointMetrics
	EndpointTransaction

	EndpointListViews
	EndpointCreateView
	EndpointLoadView
	EndpointViewExists
	EndpointCommitView
	EndpointDropView
	EndpointRenameView
	EndpointRegisterView

	EndpointConfig
	EndpointTokens

	EndpointPlanScan
	EndpointFetchPlan
	EndpointCancelPlan
	EndpointFetchTasks
	EndpointListFunctions
	EndpointLoadFunction
)

const (
	catalogPath   = "/v1/{prefix}"
	namespacePath = catalogPath + "/namespaces/{namespace}"
	tablePath     = namespacePath + "/tables/{table}"
	viewPath      = namespacePath + "/views/{view}"
)

var routes = [...]struct{ method, path string }{
	EndpointListNamespaces:  {http.MethodGet, catalogPath + "/namespaces"},
	EndpointCreateNamespace: {http.MethodPost, catalogPath + "/namespaces"},
	EndpointLoadNamespace:   {http.MethodGet, namespacePath},
	EndpointNamespaceExists: {http.MethodHead, namespacePath},
	EndpointDropNamespace:   {http.MethodDelete, namespacePath},
	EndpointUpdateNamespace: {http.MethodPost, namespacePath + "/properties"},

	EndpointListTables:      {http.MethodGet, namespacePath + "/tables"},
	EndpointCreateTable:     {http.MethodPost, namespacePath + "/tables"},
	EndpointLoadTable:       {http.MethodGet, tablePath},
	EndpointTableExists:     {http.MethodHead, tablePath},
	EndpointCommitTable:     {http.MethodPost, tablePath},
	EndpointDropTable:       {http.MethodDelete, tablePath},
	EndpointRenameTable:     {http.MethodPost, catalogPath + "/tables/rename"},
	EndpointRegisterTable:   {http.MethodPost, namespacePath + "/register"},
	EndpointUnregisterTable: {http.MethodPost, tablePath + "/unregister"},
	EndpointCredentials:     {http.MethodGet, tablePath + "/credentials"},
	EndpointSign:            {http.MethodPost, tablePath + "/sign"},
	EndpointMetrics:         {http.MethodPost, tablePath + "/metrics"},
	EndpointTransaction:     {http.MethodPost, catalogPath + "/transactions/commit"},

	EndpointListViews:    {http.MethodGet, namespacePath + "/views"},
	EndpointCreateView:   {http.MethodPost, namespacePath + "/views"},
	EndpointLoadView:     {http.MethodGet, viewPath},
	EndpointViewExists:   {http.MethodHead, viewPath},
	EndpointCommitView:   {http.MethodPost, viewPath},
	EndpointDropView:     {http.MethodDelete, viewPath},
	EndpointRenameView:   {http.MethodPost, catalogPath + "/views/rename"},
	EndpointRegisterView: {http.MethodPost, namespacePath + "/register-view"},

	EndpointConfig: {http.MethodGet, "/v1/config"},
	EndpointTokens: {http.MethodPost, "/v1/oauth/tokens"},

	EndpointPlanScan:      {http.MethodPost, tablePath + "/plan"},
	EndpointFetchPlan:     {http.MethodGet, tablePath + "/plan/{plan-id}"},
	EndpointCancelPlan:    {http.MethodDelete, tablePath + "/plan/{plan-id}"},
	EndpointFetchTasks:    {http.MethodPost, tablePath + "/tasks"},
	EndpointListFunctions: {http.MethodGet, namespacePath + "/functions"},
	EndpointLoadFunction:  {http.MethodGet, namespacePath + "/functions/{function}"},
}

// Method returns the endpoint's HTTP method.
func (e Endpoint) Method() string { return routes[e].method }

// Path returns the endpoint's path, with its parameters in braces.
func (e Endpoint) Path() string { return routes[e].path }

// String spells the endpoint as a config response does, such as "GET /v1/{prefix}/namespaces".
func (e Endpoint) String() string { return e.Method() + " " + e.Path() }

// Mutates reports whether the endpoint can change a catalog.
func (e Endpoint) Mutates() bool {
	return e.Method() != http.MethodGet && e.Method() != http.MethodHead &&
		e != EndpointSign && e != EndpointMetrics && e != EndpointTokens && !PlanningEndpoints.Has(e)
}

// ObjectEndpoints are the endpoints that tables and views have in common.
type ObjectEndpoints struct{ List, Create, Load, Exists, Commit, Drop, Rename, Register Endpoint }

// EndpointsOf returns the endpoints of model.KindTable or model.KindView.
func EndpointsOf(kind model.Kind) ObjectEndpoints {
	if kind == model.KindView {
		return ObjectEndpoints{
			EndpointListViews, EndpointCreateView, EndpointLoadView, EndpointViewExists,
			EndpointCommitView, EndpointDropView, EndpointRenameView, EndpointRegisterView,
		}
	}
	return ObjectEndpoints{
		EndpointListTables, EndpointCreateTable, EndpointLoadTable, EndpointTableExists,
		EndpointCommitTable, EndpointDropTable, EndpointRenameTable, EndpointRegisterTable,
	}
}

// All lists the endpoints.
func (e ObjectEndpoints) All() []Endpoint {
	return []Endpoint{e.List, e.Create, e.Load, e.Exists, e.Commit, e.Drop, e.Rename, e.Register}
}

// EndpointSet is a set of endpoints. The zero value is empty.
type EndpointSet uint64

// AllEndpoints holds every endpoint that a Backend can serve.
const AllEndpoints EndpointSet = 1<<EndpointConfig - 1

// NewEndpointSet returns the set of the given endpoints.
func NewEndpointSet(endpoints ...Endpoint) EndpointSet { return EndpointSet(0).With(endpoints...) }

// Has reports whether the endpoint is in the set.
func (s EndpointSet) Has(endpoint Endpoint) bool { return s&(1<<endpoint) != 0 }

// With returns the set with these endpoints added.
func (s EndpointSet) With(endpoints ...Endpoint) EndpointSet {
	for _, endpoint := range endpoints {
		s |= 1 << endpoint
	}
	return s
}

// Without returns the set with these endpoints removed.
func (s EndpointSet) Without(endpoints ...Endpoint) EndpointSet {
	return s &^ NewEndpointSet(endpoints...)
}

// Where returns the endpoints of the set that keep accepts.
func (s EndpointSet) Where(keep func(Endpoint) bool) (kept EndpointSet) {
	for endpoint := range s.All() {
		if keep(endpoint) {
			kept = kept.With(endpoint)
		}
	}
	return kept
}

// ReadOnly returns the endpoints of the set that cannot change a catalog.
func (s EndpointSet) ReadOnly() EndpointSet {
	return s.Where(func(endpoint Endpoint) bool { return !endpoint.Mutates() })
}

// All yields the endpoints in the order of their constants.
func (s EndpointSet) All() iter.Seq[Endpoint] {
	return func(yield func(Endpoint) bool) {
		for endpoint := range Endpoint(len(routes)) {
			if s.Has(endpoint) && !yield(endpoint) {
				return
			}
		}
	}
}
