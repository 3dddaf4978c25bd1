// Package managementapi serves Polaris's management API, and the administrative routes that Polaris lacks.
//
// Routes lists both. Each route decodes a request, calls admin.Session and encodes the result. The types entity,
// catalog, storageInfo and connectionInfo are Polaris's forms, which are translated to and from the model.
//
// It may import broker/api, broker/admin and the layers beneath them.
package managementapi

import (
	"net/http"
	"strings"

	"icebroker/broker/api"
	"icebroker/internal/model"
	"icebroker/policy"
)

// The bases of the two APIs.
const (
	PolarisBase = "/api/management/v1"
	OwnBase     = "/api/icebroker/v1"
)

type route struct {
	pattern string
	// op is what a caller must be allowed before they are told that their input is wrong.
	op     *policy.Operation
	status int
	// handle returns the response, or nil for one with no body.
	handle func(request) (any, error)
}

// request is an exchange with the names in its path.
type request struct {
	*api.Exchange
	catalog, principal, principalRole string
	catalogRole                       model.RoleName
}

// Routes lists every route of both APIs.
func Routes() []api.Route {
	var all []api.Route
	add := func(base string, routes []route) {
		for _, r := range routes {
			method, path, _ := strings.Cut(r.pattern, " ")
			all = append(all, api.Route{Method: method, Path: base + path, Handle: r.serve, MaySend: r.maySend})
		}
	}
	add(PolarisBase, catalogRoutes)
	add(PolarisBase, principalRoutes)
	add(PolarisBase, principalRoleRoutes)
	add(PolarisBase, catalogRoleRoutes)
	add(OwnBase, ownRoutes)
	return all
}

func (r route) maySend(x *api.Exchange) error {
	return x.MayAdminister(r.op, x.Request.PathValue("catalogName"))
}

func (r route) serve(x *api.Exchange) error {
	path := x.Request.PathValue
	x.Header().Set("Cache-Control", "no-store")
	response, err := r.handle(request{
		x, path("catalogName"), path("principalName"), path("principalRoleName"),
		model.RoleName{Catalog: path("catalogName"), Role: path("catalogRoleName")},
	})
	switch {
	case err != nil:
		return x.Admin().RefuseInput(x.Context(), r.op, path("catalogName"), err)
	case response == nil:
		return x.Done(r.status, nil)
	}
	return api.WriteJSON(x, r.status, response)
}

// withBody decodes and checks a request's body before its handler runs.
func withBody[B any](handle func(request, B) (any, error)) func(request) (any, error) {
	return func(r request) (any, error) {
		var body B
		err := r.Decode(&body)
		if checked, has := any(body).(interface{ check() error }); has && err == nil {
			err = checked.check()
		}
		if err != nil {
			return nil, err
		}
		return handle(r, body)
	}
}

const (
	ok        = http.StatusOK
	created   = http.StatusCreated
	noContent = http.StatusNoContent
)
