package cli

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"icebroker/broker/admin"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// path is a catalog, then the levels of a namespace, then perhaps the name of a table or view.
type path []string

func parsePath(text string) (path, error) {
	levels, err := model.ParsePath(text)
	return path(levels), err
}

func (p path) String() string { return model.Namespace(p).Quoted() }

func (p path) child(name string) path { return path(model.Namespace(p).Child(name)) }

// route is that of the namespace p in the Iceberg API.
func (p path) route() string {
	return icebergAPI + "/" + model.Escape(p[0]) + "/namespaces/" + model.Escape(model.Namespace(p[1:]).Key())
}

// entry is a catalog, a namespace, a table or a view.
type entry struct {
	Kind model.Kind `json:"kind"`
	Name string     `json:"name"`
	Path string     `json:"path"`
	// Type is a catalog's kind of backend, or "generic" for a table that is not Iceberg's.
	Type string `json:"type,omitempty"`
	// NotServed says why a generic table is not served as an Iceberg table.
	NotServed string `json:"not-served,omitempty"`
}

func (c *client) catalogs(ctx context.Context) ([]entry, error) {
	var listed struct {
		Catalogs []admin.CatalogSummary `json:"catalogs"`
	}
	err := c.get(ctx, ownAPI+"/catalogs", &listed)
	entries := []entry{}
	for _, catalog := range listed.Catalogs {
		entries = append(entries, entry{Kind: model.KindCatalog, Name: catalog.Name, Path: path{catalog.Name}.String(), Type: catalog.Type})
	}
	return entries, err
}

// children lists what lies directly in a path. A request without a page token gets the whole list.
func (c *client) children(ctx context.Context, in path) ([]entry, error) {
	if len(in) == 0 {
		return c.catalogs(ctx)
	}
	route := icebergAPI + "/" + model.Escape(in[0]) + "/namespaces"
	if len(in) > 1 {
		route += "?" + url.Values{"parent": {model.Namespace(in[1:]).Key()}}.Encode()
	}
	var listed struct {
		Namespaces []model.Namespace `json:"namespaces"`
	}
	if err := c.get(ctx, route, &listed); err != nil {
		return nil, err
	}
	entries := []entry{}
	add := func(kind model.Kind, name string) {
		entries = append(entries, entry{Kind: kind, Name: name, Path: in.child(name).String()})
	}
	for _, namespace := range listed.Namespaces {
		add(model.KindNamespace, namespace[len(namespace)-1])
	}
	if len(in) == 1 {
		return entries, nil
	}
	for _, kind := range []model.Kind{model.KindTable, model.KindView} {
		var listed struct {
			Identifiers []model.Ident `json:"identifiers"`
		}
		if err := c.get(ctx, in.route()+"/"+string(kind)+"s", &listed); err != nil && !errors.Is(err, fault.Unsupported) {
			return nil, err
		}
		for _, id := range listed.Identifiers {
			add(kind, id.Name)
		}
	}
	return entries, nil
}

// complete offers the paths that continue what has been typed, up to a depth.
func (c *client) complete(cmd *cobra.Command, typed string, depth int) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
	defer cancel()
	var parent path
	if dot := strings.LastIndexByte(typed, '.'); dot > 0 && depth > 1 {
		parent, _ = parsePath(typed[:dot])
	}
	entries, _ := c.children(ctx, parent) // a broker that does not answer offers nothing
	var offers []cobra.Completion
	for _, entry := range entries {
		if strings.HasPrefix(entry.Path, typed) {
			offers = append(offers, cobra.CompletionWithDesc(entry.Path, string(entry.Kind)))
		}
	}
	if depth > 1 {
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}

func (c *client) completePath(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return c.complete(cmd, typed, model.MaxNamespaceDepth)
}

func (c *client) completeCatalog(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return c.complete(cmd, typed, 1)
}
