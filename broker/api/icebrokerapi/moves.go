package icebrokerapi

import (
	"net/http"
	"slices"
	"strings"

	"icebroker/broker/api"
	"icebroker/broker/moving"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// Move is the body of a request to move a table, a view, a namespace or a catalog. Each path begins with a catalog's name.
type Move struct {
	Source      []string `json:"source"`
	Destination []string `json:"destination"`
	DryRun      bool     `json:"dry-run,omitempty"`
}

// ForwardList answers a request to list or remove forwards.
type ForwardList struct {
	Forwards []Forward `json:"forwards"`
}

// Forward leads from an old name to a new one.
type Forward struct {
	From model.Securable `json:"from"`
	To   model.Securable `json:"to"`
	// Annotations are what only a metastore or Glue held when the table left it.
	Annotations *model.Annotations `json:"annotations,omitempty"`
}

var moveRoutes = []api.Route{
	route(http.MethodPost, "/moves", withBody(func(x *api.Exchange, body *Move) (any, error) {
		if len(body.Source) == 0 || len(body.Destination) == 0 {
			return nil, x.Admin().RefuseInput(x.Context(), policy.ManageService, "", fault.BadRequest.New("A move needs a source and a destination"))
		}
		from, to := model.NamespaceNamed(body.Source[0], body.Source[1:]), model.NamespaceNamed(body.Destination[0], body.Destination[1:])
		return x.Session.Move(x.Context(), from, to, body.DryRun)
	})),
	route(http.MethodGet, "/catalogs/{prefix}/moves/{id}", func(x *api.Exchange) (any, error) {
		return x.Session.MoveReport(x.Context(), x.Request.PathValue("prefix"), x.Request.PathValue("id"))
	}),
	route(http.MethodGet, "/catalogs/{prefix}/forwards", forwards),
	route(http.MethodDelete, "/catalogs/{prefix}/forwards", forwards),
}

func forwards(x *api.Exchange) (any, error) {
	path := model.NamespaceNamed(x.Request.PathValue("prefix"), x.Request.URL.Query()["level"])
	found, err := x.Session.Forwards(x.Context(), path, x.Request.Method == http.MethodDelete)
	slices.SortFunc(found, func(a, b *moving.Forward) int { return strings.Compare(a.From.Ident().Key(), b.From.Ident().Key()) })
	list := ForwardList{Forwards: []Forward{}}
	for _, f := range found {
		list.Forwards = append(list.Forwards, Forward{f.From, f.To, f.Annotations.Masked()})
	}
	return list, err
}
