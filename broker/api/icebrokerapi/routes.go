// Package icebrokerapi serves the routes behind the commands plan, apply, export, check, adopt, convert and connect.
//
// Mount adds them. Each decodes a request, calls the session, and answers in the JSON form of settings.Encode.
//
// It may import broker, its packages admin, api and inspect, and the layers beneath them.
package icebrokerapi

import (
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/broker"
	"icebroker/broker/admin"
	"icebroker/broker/api"
	"icebroker/broker/api/icebergapi"
	"icebroker/broker/planning"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy"
)

const base = "/api/icebroker/v1"

// Mount serves the routes on mux, which also has the Iceberg API.
func Mount(mux *api.Mux, b *broker.Broker, planner *planning.Planner) {
	api.Mount(mux, b, []api.Route{route(http.MethodGet, "/catalogs/{prefix}/namespaces/{namespace}/tables/{table}/files", func(x *api.Exchange) (any, error) {
		return planner.Health(x.Context(), x.Session, icebergapi.Object(x, model.KindTable))
	})})
	api.Mount(mux, b, routes())
	api.Mount(mux, b, droppedRoutes)
	api.Mount(mux, b, moveRoutes)
	// DuckDB sends neither its extra headers nor a query to a token endpoint, so this one has the realm in its path.
	mux.HandleFunc("POST "+base+"/realms/{realm}/tokens", func(w http.ResponseWriter, r *http.Request) {
		usual := r.Clone(r.Context())
		usual.Header.Set(api.RealmHeader, r.PathValue("realm"))
		usual.URL.Path, usual.URL.RawPath = icebergapi.Base+"/v1/oauth/tokens", ""
		mux.ServeHTTP(w, usual)
	})
}

func routes() []api.Route {
	return []api.Route{
		planRoute(),
		route(http.MethodPost, "/apply", withBody(func(x *api.Exchange, file *admin.Declaration) (any, error) {
			return x.Admin().Apply(x.Context(), file)
		})),
		route(http.MethodGet, "/export", func(x *api.Exchange) (any, error) {
			return x.Admin().Export(x.Context(), model.Owner(x.Request.URL.Query().Get("owner")))
		}),
		route(http.MethodGet, "/whoami", func(x *api.Exchange) (any, error) { return x.Admin().WhoAmI(x.Context()) }),
		route(http.MethodPost, "/catalogs/{prefix}/check", check),
		route(http.MethodGet, "/catalogs/{prefix}/table-report", func(x *api.Exchange) (any, error) {
			return x.Session.CheckTables(x.Context(), x.Request.PathValue("prefix"), x.Request.URL.Query().Get("page"))
		}),
		route(http.MethodGet, "/catalogs/{prefix}/unowned-places", func(x *api.Exchange) (any, error) {
			query := x.Request.URL.Query()
			return x.Session.UnownedPlaces(x.Context(), tableIn(x, query["namespace"], query.Get("name")))
		}),
		{Method: http.MethodPost, Path: base + "/catalogs/{prefix}/adopt", Handle: adopt},
		{Method: http.MethodPost, Path: base + "/catalogs/{prefix}/convert", Handle: convert},
		route(http.MethodGet, "/catalogs/{prefix}/engines", func(x *api.Exchange) (any, error) {
			return x.Inspect().EngineCatalog(x.Context(), x.Request.PathValue("prefix"))
		}),
	}
}

// planRoute also takes a body from a reviewer.
func planRoute() api.Route {
	plan := route(http.MethodPost, "/plan", func(x *api.Exchange) (any, error) {
		var file admin.Declaration
		if err := decode(x, x.Admin().ReviewOperation(x.Context()), &file); err != nil {
			return nil, err
		}
		return x.Admin().Plan(x.Context(), &file)
	})
	plan.MaySend = func(x *api.Exchange) error { return x.MayAdminister(x.Admin().ReviewOperation(x.Context()), "") }
	return plan
}

type handler func(*api.Exchange) (any, error)

func route(method, path string, handle handler) api.Route {
	return api.Route{Method: method, Path: base + path, MaySend: managesService, Handle: func(x *api.Exchange) error {
		answer, err := handle(x)
		if err != nil {
			return err
		}
		x.Header().Set("Cache-Control", "no-store")
		return api.WriteJSON(x, http.StatusOK, jsontext.Value(settings.Encode(answer)))
	}}
}

func managesService(x *api.Exchange) error { return x.MayAdminister(policy.ManageService, "") }

// decode refuses unknown members: a broker that ignored a newer client's setting would apply another file.
func decode(x *api.Exchange, op *policy.Operation, into any) error {
	if err := x.Decode(into, json.RejectUnknownMembers(true)); err != nil {
		return x.Admin().RefuseInput(x.Context(), op, "", err)
	}
	return nil
}

func withBody[B any](handle func(*api.Exchange, *B) (any, error)) handler {
	return func(x *api.Exchange) (any, error) {
		body := new(B)
		if err := decode(x, policy.ManageService, body); err != nil {
			return nil, err
		}
		return handle(x, body)
	}
}

// check tries the settings in the body or, without one, the stored catalog.
func check(x *api.Exchange) (any, error) {
	name := x.Request.PathValue("prefix")
	if body, err := x.Body(); err == nil && len(body) == 0 {
		return x.Inspect().CheckCatalog(x.Context(), name)
	}
	return withBody(func(x *api.Exchange, unsaved *model.CatalogSettings) (any, error) {
		return x.Inspect().CheckSettings(x.Context(), name, unsaved)
	})(x)
}

// Adoption is the body of a request to adopt places.
type Adoption struct {
	Namespace model.Namespace `json:"namespace"`
	Name      string          `json:"name"`
	UUID      string          `json:"uuid"`
	Places    []string        `json:"places"`
}

func adopt(x *api.Exchange) error {
	var body Adoption
	if err := x.Decode(&body, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	return x.Reply(http.StatusOK, body, x.Session.Adopt(x.Context(), tableIn(x, body.Namespace, body.Name), body.UUID, body.Places))
}

// ConversionRequest is the body of a request to make a plain table an Iceberg table.
type ConversionRequest struct {
	Namespace model.Namespace `json:"namespace"`
	Name      string          `json:"name"`
	DryRun    bool            `json:"dry-run"`
	Undo      bool            `json:"undo,omitzero"`
}

func convert(x *api.Exchange) error {
	var body ConversionRequest
	if err := x.Decode(&body, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	if body.Undo && body.DryRun {
		return fault.BadRequest.New("An undo has no dry run")
	}
	if body.Undo {
		conversion, err := x.Session.UndoConversion(x.Context(), tableIn(x, body.Namespace, body.Name))
		return x.Reply(http.StatusOK, conversion, err)
	}
	conversion, err := x.Session.Convert(x.Context(), tableIn(x, body.Namespace, body.Name), body.DryRun)
	return x.Reply(http.StatusOK, conversion, err)
}

func tableIn(x *api.Exchange, namespace model.Namespace, name string) model.Securable {
	return model.Securable{Kind: model.KindTable, Catalog: x.Request.PathValue("prefix"), Namespace: namespace, Name: name}
}
