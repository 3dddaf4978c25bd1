package backends

import (
	"context"
	"net/http"

	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// The endpoints that no Backend serves. The broker plans scans itself, or passes the request on to a Forwarder.
var (
	PlanningEndpoints = NewEndpointSet(EndpointPlanScan, EndpointFetchPlan, EndpointCancelPlan, EndpointFetchTasks)
	FunctionEndpoints = NewEndpointSet(EndpointListFunctions, EndpointLoadFunction)
)

// What those endpoints report as absent.
var (
	NoSuchPlan     = fault.Kind{Status: http.StatusNotFound, Type: "NoSuchPlanIdException"}
	NoSuchPlanTask = fault.Kind{Status: http.StatusNotFound, Type: "NoSuchPlanTaskException"}
	NoSuchFunction = fault.Kind{Status: http.StatusNotFound, Type: "NoSuchFunctionException"}
)

// Forwarder is implemented by a backend whose upstream may plan scans and hold functions. Its Capabilities list the
// endpoints that the upstream has.
type Forwarder interface {
	// Forward returns the JSON of the upstream's answer, which may hold credentials that are not for the caller.
	Forward(ctx context.Context, call Call) ([]byte, error)
}

// Call is a request to one of PlanningEndpoints or FunctionEndpoints.
type Call struct {
	Endpoint Endpoint
	// Ident names the table or the function. To list functions, it has only a namespace.
	Ident  model.Ident
	PlanID string
	Page   Page
	Body   []byte
}
