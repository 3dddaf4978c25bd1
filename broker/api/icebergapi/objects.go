package icebergapi

import (
	"net/http"

	"icebroker/backends"
	"icebroker/broker"
	"icebroker/broker/api"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

// objects handles the routes that tables and views have in common.
type objects struct {
	*API
	kind model.Kind
}

func (o objects) list(x *api.Exchange) error {
	page, err := Page(x.Request.URL.Query())
	if err != nil {
		return err
	}
	listing, err := x.Session.List(x.Context(), o.kind, Catalog(x), Namespace(x), page)
	return WriteIdentifiers(x, listing, err)
}

// WriteIdentifiers answers with a page of the names in the route's namespace, or passes on the listing's error.
func WriteIdentifiers(x *api.Exchange, listing backends.Listing, err error) error {
	if err != nil {
		return err
	}
	namespace, identifiers := Namespace(x), make([]model.Ident, len(listing.Names))
	for i, name := range listing.Names {
		identifiers[i] = model.Ident{Namespace: namespace, Name: name}
	}
	return writeListing(x, "identifiers", identifiers, listing.Next)
}

func (o objects) load(x *api.Exchange) error {
	options := broker.LoadOptions{Access: o.delegation(x)}
	if x.Request.URL.RawQuery != "" && o.kind == model.KindTable {
		mode := x.Request.URL.Query().Get("snapshots")
		if options.RefsOnly = mode == "refs"; !options.RefsOnly && mode != "all" && mode != "" {
			return fault.BadRequest.New("Invalid snapshots %q: it must be all or refs", mode)
		}
	}
	loaded, err := x.Session.Load(x.Context(), Object(x, o.kind), options)
	if err != nil {
		return err
	}
	if tag := setETag(x, loaded); matches(x.Request.Header.Get("If-None-Match"), tag) {
		return x.Done(http.StatusNotModified, nil)
	}
	return o.writeCompressed(x, loaded)
}

func (o objects) exists(x *api.Exchange) error {
	return x.Done(http.StatusNoContent, x.Session.Exists(x.Context(), Object(x, o.kind)))
}

func (o objects) create(x *api.Exchange) error {
	body, err := x.Body()
	if err != nil {
		return err
	}
	request, err := metadata.ParseCreate(body)
	if err != nil {
		return err
	}
	if request.Stage && o.kind == model.KindView {
		return fault.BadRequest.New("The creation of a view cannot be staged")
	}
	loaded, err := x.Session.Create(x.Context(), Member(x, o.kind, request.Name), request, o.delegation(x))
	return writeLoaded(x, loaded, err)
}

func (o objects) register(x *api.Exchange) error {
	var body struct {
		Name             string `json:"name"`
		MetadataLocation string `json:"metadata-location"`
		Overwrite        bool   `json:"overwrite"`
	}
	if err := x.Decode(&body); err != nil {
		return err
	}
	overwrite := body.Overwrite && o.kind == model.KindTable
	loaded, err := x.Session.Register(x.Context(), Member(x, o.kind, body.Name), body.MetadataLocation, overwrite, o.delegation(x))
	return writeLoaded(x, loaded, err)
}

func (o objects) drop(x *api.Exchange) error {
	purge, err := Flag(x.Request.URL.Query(), "purgeRequested")
	if err != nil {
		return err
	}
	return x.Done(http.StatusNoContent, x.Session.Drop(x.Context(), Object(x, o.kind), purge))
}

func (o objects) rename(x *api.Exchange) error {
	var body struct {
		Source      model.Ident `json:"source"`
		Destination model.Ident `json:"destination"`
	}
	if err := x.Decode(&body); err != nil {
		return err
	}
	from := model.Securable{Kind: o.kind, Catalog: Catalog(x), Namespace: body.Source.Namespace, Name: body.Source.Name}
	return x.Done(http.StatusNoContent, x.Session.Rename(x.Context(), from, body.Destination))
}

func unregisterTable(x *api.Exchange) error {
	loaded, err := x.Session.Unregister(x.Context(), Object(x, model.KindTable))
	return writeLoaded(x, loaded, err)
}

func reportMetrics(x *api.Exchange) error {
	var report struct {
		Type string `json:"report-type"`
	}
	if err := x.Decode(&report); err != nil {
		return err
	}
	if report.Type == "" {
		return fault.BadRequest.New("Invalid metrics report: report-type is missing")
	}
	body, err := x.Body()
	if err != nil {
		return err
	}
	return x.Done(http.StatusNoContent, x.Session.ReportMetrics(x.Context(), Object(x, model.KindTable), report.Type == "commit-report", body))
}
