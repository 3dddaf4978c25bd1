package icebrokerapi

import (
	"cmp"
	"net/http"

	"github.com/go-json-experiment/json"

	"icebroker/broker/api"
	"icebroker/broker/trash"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// DroppedList answers a request for what can be undropped.
type DroppedList struct {
	Dropped []trash.Item `json:"dropped"`
}

// Dropped is the body of a request to undrop or purge. Type is table unless it is set.
type Dropped struct {
	Kind model.Kind `json:"type,omitempty"`
	model.Ident
	// UUID is needed if the name was dropped more than once.
	UUID string `json:"uuid,omitempty"`
	// As is the name to undrop under, if not the old one.
	As *model.Ident `json:"as,omitempty"`
}

var droppedRoutes = []api.Route{
	{Method: http.MethodGet, Path: base + "/catalogs/{prefix}/dropped", Handle: func(x *api.Exchange) error {
		query := x.Request.URL.Query()
		items, err := x.Session.ListDropped(x.Context(), model.Securable{Catalog: x.Request.PathValue("prefix"), Namespace: query["namespace"], Name: query.Get("name")})
		return x.Reply(http.StatusOK, DroppedList{items}, err)
	}},
	{Method: http.MethodPost, Path: base + "/catalogs/{prefix}/undrop", Handle: withDropped(func(x *api.Exchange, on model.Securable, body Dropped) error {
		return x.Session.Undrop(x.Context(), on, body.UUID, *cmp.Or(body.As, &body.Ident))
	})},
	{Method: http.MethodPost, Path: base + "/catalogs/{prefix}/purge", Handle: withDropped(func(x *api.Exchange, on model.Securable, body Dropped) error {
		return x.Session.Erase(x.Context(), on, body.UUID)
	})},
}

func withDropped(do func(*api.Exchange, model.Securable, Dropped) error) func(*api.Exchange) error {
	return func(x *api.Exchange) error {
		var body Dropped
		if err := x.Decode(&body, json.RejectUnknownMembers(true)); err != nil {
			return err
		}
		if body.Kind = cmp.Or(body.Kind, model.KindTable); body.Kind != model.KindTable && body.Kind != model.KindView {
			return fault.BadRequest.New("The type is table or view, not %q", body.Kind)
		}
		on := model.Securable{Kind: body.Kind, Catalog: x.Request.PathValue("prefix"), Namespace: body.Namespace, Name: body.Name}
		return x.Reply(http.StatusOK, body, do(x, on, body))
	}
}
