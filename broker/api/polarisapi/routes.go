// Package polarisapi serves what Polaris adds to the catalog API: policies, generic tables and notifications.
//
// Routes lists the handlers, and Endpoints names them for a config response.
//
// It may import broker/api, broker/api/icebergapi and whatever they may.
package polarisapi

import (
	"net/http"
	"strings"

	"icebroker/backends"
	"icebroker/broker"
	"icebroker/broker/api"
	"icebroker/broker/api/icebergapi"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

const (
	catalog   = icebergapi.Base + "/polaris/v1/{prefix}"
	namespace = catalog + "/namespaces/{namespace}"
)

// Routes lists the API.
func Routes() []api.Route {
	return []api.Route{
		{Method: http.MethodGet, Path: namespace + "/policies", Handle: listPolicies},
		{Method: http.MethodPost, Path: namespace + "/policies", Handle: createPolicy},
		{Method: http.MethodGet, Path: namespace + "/policies/{policy}", Handle: loadPolicy},
		{Method: http.MethodPut, Path: namespace + "/policies/{policy}", Handle: updatePolicy},
		{Method: http.MethodDelete, Path: namespace + "/policies/{policy}", Handle: dropPolicy},
		{Method: http.MethodPut, Path: namespace + "/policies/{policy}/mappings", Handle: attachPolicy},
		{Method: http.MethodPost, Path: namespace + "/policies/{policy}/mappings", Handle: detachPolicy},
		{Method: http.MethodGet, Path: catalog + "/applicable-policies", Handle: applicablePolicies},

		{Method: http.MethodGet, Path: namespace + "/generic-tables", Handle: listGeneric},
		{Method: http.MethodPost, Path: namespace + "/generic-tables", Handle: createGeneric},
		{Method: http.MethodGet, Path: namespace + "/generic-tables/{table}", Handle: loadGeneric},
		{Method: http.MethodDelete, Path: namespace + "/generic-tables/{table}", Handle: dropGeneric},

		{Method: http.MethodPost, Path: icebergapi.Base + "/v1/{prefix}/namespaces/{namespace}/tables/{table}/notifications", Handle: notify},
	}
}

// Endpoints spells the routes as Polaris's clients look for them in a config response.
func Endpoints() []string {
	spelling := strings.NewReplacer(icebergapi.Base+"/", "", "{policy}", "{policy-name}", "{table}", "{generic-table}")
	var endpoints []string
	for _, route := range Routes() {
		if strings.HasPrefix(route.Path, catalog) {
			path := spelling.Replace(route.Path)
			// Polaris gives only the policy routes a leading slash, and its clients compare literally.
			if !strings.Contains(path, "generic-tables") {
				path = "/" + path
			}
			endpoints = append(endpoints, route.Method+" "+path)
		}
	}
	return endpoints
}

func listGeneric(x *api.Exchange) error {
	page, err := icebergapi.Page(x.Request.URL.Query())
	if err != nil {
		return err
	}
	listing, err := x.Session.ListGeneric(x.Context(), icebergapi.Catalog(x), icebergapi.Namespace(x), page)
	return icebergapi.WriteIdentifiers(x, listing, err)
}

func createGeneric(x *api.Exchange) error {
	var table backends.GenericTable
	if err := x.Decode(&table); err != nil {
		return err
	}
	created, err := x.Session.CreateGeneric(x.Context(), icebergapi.Member(x, model.KindTable, table.Name), &table)
	return x.Reply(http.StatusOK, map[string]any{"table": created}, err)
}

func loadGeneric(x *api.Exchange) error {
	table, err := x.Session.LoadGeneric(x.Context(), icebergapi.Object(x, model.KindTable))
	return x.Reply(http.StatusOK, map[string]any{"table": table}, err)
}

func dropGeneric(x *api.Exchange) error {
	return x.Done(http.StatusNoContent, x.Session.DropGeneric(x.Context(), icebergapi.Object(x, model.KindTable)))
}

func notify(x *api.Exchange) error {
	var body struct {
		Type    string `json:"notification-type"`
		Payload struct {
			Timestamp        *int64 `json:"timestamp"`
			MetadataLocation string `json:"metadata-location"`
		} `json:"payload"`
	}
	if err := x.Decode(&body); err != nil {
		return err
	}
	if body.Payload.Timestamp == nil {
		return fault.BadRequest.New("Invalid notification: payload.timestamp is missing")
	}
	notification := broker.Notification{Type: body.Type, Timestamp: *body.Payload.Timestamp, MetadataLocation: body.Payload.MetadataLocation}
	return x.Done(http.StatusNoContent, x.Session.Notify(x.Context(), icebergapi.Object(x, model.KindTable), notification))
}
