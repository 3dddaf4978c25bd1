package console

import (
	"net/url"
	"strconv"

	"icebroker/broker/inspect"
	"icebroker/internal/model"
)

// pageSize is how many rows a list shows at once.
const pageSize = 100

// pairs makes parameters of names and values, and leaves out those that are empty.
func pairs(namesAndValues ...string) url.Values {
	values := url.Values{}
	for i := 0; i < len(namesAndValues); i += 2 {
		if namesAndValues[i+1] != "" {
			values.Add(namesAndValues[i], namesAndValues[i+1])
		}
	}
	return values
}

// link is the address of a page. Names go in the query, where no proxy or browser normalizes them.
func link(path string, namesAndValues ...string) string {
	return linkWith(path, pairs(namesAndValues...))
}

func linkWith(path string, query url.Values) string {
	return (&url.URL{Path: Base + path, RawQuery: query.Encode()}).String()
}

func objectQuery(on model.Securable, more ...string) url.Values {
	query := pairs(append(more, "catalog", on.Catalog, string(on.Kind), on.Name)...)
	query["namespace"] = on.Namespace
	return query
}

func objectLink(on model.Securable, more ...string) string {
	return linkWith("browse", objectQuery(on, more...))
}

// objectIn is the inverse of objectQuery.
func objectIn(query url.Values) model.Securable {
	on := model.Securable{Kind: model.KindCatalog, Catalog: query.Get("catalog"), Namespace: query["namespace"]}
	if len(on.Namespace) > 0 {
		on.Kind = model.KindNamespace
	}
	for _, kind := range inspect.BrowsedKinds {
		if kind != model.KindNamespace && query.Has(string(kind)) {
			on.Kind, on.Name = kind, query.Get(string(kind))
		}
	}
	return on
}

// securable gives a generic table the kind that its grants have.
func securable(on model.Securable) model.Securable {
	if on.Kind == inspect.KindGeneric {
		on.Kind = model.KindTable
	}
	return on
}

// pager says which part of a list a page shows.
type pager struct {
	From, To, Total int
	Previous, Next  string
}

// paged returns the part of a list that the address asks for, and gives the page its pager.
func paged[T any](p *page, all []T) []T {
	from, _ := strconv.Atoi(p.Value("from"))
	if from < 0 || from >= len(all) {
		from = 0
	}
	shown := pager{From: from + 1, To: min(from+pageSize, len(all)), Total: len(all)}
	if from > 0 {
		shown.Previous = p.With("from", strconv.Itoa(max(0, from-pageSize)))
	}
	if shown.To < len(all) {
		shown.Next = p.With("from", strconv.Itoa(shown.To))
	}
	p.Data["Pager"] = shown
	return all[from:shown.To]
}
