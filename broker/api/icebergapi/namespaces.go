package icebergapi

import (
	"net/http"

	"icebroker/backends"
	"icebroker/broker/api"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

type namespaceBody struct {
	Namespace  model.Namespace   `json:"namespace"`
	Properties map[string]string `json:"properties"`
}

func listNamespaces(x *api.Exchange) error {
	query := x.Request.URL.Query()
	page, err := Page(query)
	if err != nil {
		return err
	}
	parent := QueryNamespace(query.Get("parent"), x.Request.UserAgent())
	listing, err := x.Session.List(x.Context(), model.KindNamespace, Catalog(x), parent, page)
	if err != nil {
		return err
	}
	namespaces := make([]model.Namespace, len(listing.Names))
	for i, level := range listing.Names {
		namespaces[i] = parent.Child(level)
	}
	return writeListing(x, "namespaces", namespaces, listing.Next)
}

func createNamespace(x *api.Exchange) error {
	var body namespaceBody
	if err := x.Decode(&body); err != nil {
		return err
	}
	if len(body.Namespace) == 0 {
		return fault.BadRequest.New("Invalid namespace: it must have at least one level")
	}
	var err error
	body.Properties, err = x.Session.CreateNamespace(x.Context(), Catalog(x), body.Namespace, body.Properties)
	return x.Reply(http.StatusOK, body, err)
}

func loadNamespace(x *api.Exchange) error {
	properties, err := x.Session.LoadNamespace(x.Context(), Catalog(x), Namespace(x))
	return x.Reply(http.StatusOK, namespaceBody{Namespace(x), properties}, err)
}

func namespaceExists(x *api.Exchange) error {
	return x.Done(http.StatusNoContent, x.Session.NamespaceExists(x.Context(), Catalog(x), Namespace(x)))
}

func dropNamespace(x *api.Exchange) error {
	return x.Done(http.StatusNoContent, x.Session.DropNamespace(x.Context(), Catalog(x), Namespace(x)))
}

func updateNamespace(x *api.Exchange) error {
	var change backends.PropertyChange
	if err := x.Decode(&change); err != nil {
		return err
	}
	result, err := x.Session.UpdateNamespace(x.Context(), Catalog(x), Namespace(x), change)
	return x.Reply(http.StatusOK, result, err)
}
