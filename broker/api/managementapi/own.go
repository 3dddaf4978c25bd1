package managementapi

import (
	"cmp"
	"net/url"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/broker/admin"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy"
	"icebroker/policy/directory"
)

var ownRoutes = []route{
	{"GET /catalogs", policy.ListCatalogs, ok, func(r request) (any, error) {
		return many("catalogs", func(summary admin.CatalogSummary) any { return summary })(r.Admin().VisibleCatalogs(r.Context()))
	}},
	{"POST /catalogs", policy.CreateCatalog, created, func(r request) (any, error) {
		var given model.Catalog
		if err := r.Decode(&given, json.RejectUnknownMembers(true)); err != nil {
			return nil, err
		}
		return asStored(r.Admin().CreateCatalog(r.Context(), given))
	}},
	{"GET " + catalogPath, policy.GetCatalog, ok, func(r request) (any, error) {
		return asStored(r.Admin().GetCatalog(r.Context(), r.catalog))
	}},
	{"PUT " + catalogPath, policy.UpdateCatalog, ok, putCatalog},
	{"GET /explain", policy.ManageService, ok, explain},
	{"GET /who", policy.ManageService, ok, func(r request) (any, error) {
		on, err := objectOf(r.Request.URL.Query(), nil)
		if err != nil {
			return nil, refuseAccessQuery(r, err)
		}
		return asStored(r.Admin().Who(r.Context(), on))
	}},
	{"GET /changes", policy.ListChanges, ok, listChanges},
	{"GET /audit", policy.ReadHistory, ok, searchHistory},
	{"GET /audit/unused", policy.ReadHistory, ok, findUnused},
}

// asStored encodes a result in the form that the store has, which omits what is unset.
func asStored(value any, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return jsontext.Value(settings.Encode(value)), nil
}

func putCatalog(r request) (any, error) {
	var given model.Catalog
	if err := r.Decode(&given, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	if cmp.Or(given.Name, r.catalog) != r.catalog {
		return nil, fault.BadRequest.New("A catalog cannot be renamed")
	}
	return asStored(r.Admin().UpdateCatalog(r.Context(), r.catalog, given.Version, r.strandsTables(), func(catalog *model.Catalog) error {
		catalog.Properties, catalog.CatalogSettings = given.Properties, given.CatalogSettings
		return nil
	}))
}

func (r request) strandsTables() bool { return r.Request.URL.Query().Get("strand-tables") == "true" }

func explain(r request) (any, error) {
	query := r.Request.URL.Query()
	op := policy.OperationNamed(query.Get("operation"))
	if op == nil {
		return nil, refuseAccessQuery(r, fault.BadRequest.New("Unknown operation %.100q: use a name such as LOAD_TABLE", query.Get("operation")))
	}
	on, err := objectOf(query, op)
	if err != nil {
		return nil, refuseAccessQuery(r, err)
	}
	return asStored(r.Admin().Explain(r.Context(), cmp.Or(query.Get("principal"), r.Session.Principal()), op, on))
}

// refuseAccessQuery tells anyone with a grant in the catalog what is wrong with their question.
func refuseAccessQuery(r request, err error) error {
	if path := r.Request.URL.Query()["path"]; len(path) > 0 {
		return r.Session.Refuse(r.Context(), path[0], err)
	}
	return err
}

// objectOf reads path, which is repeated for the catalog, each level of a namespace and a name; and type, if given.
func objectOf(query url.Values, op *policy.Operation) (model.Securable, error) {
	return policy.ObjectAt(op, model.Kind(query.Get("type")), query["path"])
}

func listChanges(r request) (any, error) {
	values := r.Request.URL.Query()
	query := directory.ChangeQuery{
		Actor: values.Get("actor"), Operation: values.Get("operation"), RequestID: values.Get("request-id"), Object: values.Get("object"),
	}
	const number = "a whole number"
	if err := cmp.Or(
		parameter(values, "limit", number, &query.Limit, strconv.Atoi),
		parameter(values, "before", number, &query.Before, func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }),
		timeParameter(values, "since", &query.Since),
		timeParameter(values, "until", &query.Until),
	); err != nil {
		return nil, err
	}
	return asStored(r.Admin().ListChanges(r.Context(), query))
}

func parameter[T any](values url.Values, name, form string, into *T, parse func(string) (T, error)) (err error) {
	if text := values.Get(name); text != "" {
		if *into, err = parse(text); err != nil {
			return fault.BadRequest.New("%s must be %s", name, form)
		}
	}
	return nil
}
