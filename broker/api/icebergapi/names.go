package icebergapi

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"icebroker/backends"
	"icebroker/broker/api"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// defaultPageSize applies to a client that pages without saying how much.
const defaultPageSize = 10_000

// PlusAsSpace reads a bare plus in a path as the space that Java clients mean by it. Every other client escapes its
// pluses, except iceberg-go.
func PlusAsSpace(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "+") && strings.HasPrefix(r.URL.Path, Base+"/") && !strings.HasPrefix(r.UserAgent(), "GoIceberg") {
			r.URL.RawPath = strings.ReplaceAll(r.URL.EscapedPath(), "+", "%20")
			r.URL.Path, _ = url.PathUnescape(r.URL.RawPath) // EscapedPath is always valid
		}
		next.ServeHTTP(w, r)
	})
}

// Catalog is the catalog that a route's path names.
func Catalog(x *api.Exchange) string { return x.Request.PathValue("prefix") }

// Namespace is the namespace that a route's path names.
func Namespace(x *api.Exchange) model.Namespace {
	return model.NamespaceFromKey(x.Request.PathValue("namespace"))
}

// Member is an object in the namespace that a route's path names.
func Member(x *api.Exchange, kind model.Kind, name string) model.Securable {
	return model.Securable{Kind: kind, Catalog: Catalog(x), Namespace: Namespace(x), Name: name}
}

// Object is the object that a route's path names, in the wildcard that is named after its kind.
func Object(x *api.Exchange, kind model.Kind) model.Securable {
	return Member(x, kind, x.Request.PathValue(string(kind)))
}

// QueryNamespace undoes the second encoding that PyIceberg gives each level, and Java 1.7.0 the whole value.
func QueryNamespace(parent, userAgent string) model.Namespace {
	if strings.HasPrefix(userAgent, "PyIceberg") || !strings.Contains(parent, "\x1f") && strings.Contains(parent, "%1F") {
		if decoded, err := url.PathUnescape(parent); err == nil {
			parent = decoded
		}
	}
	return model.NamespaceFromKey(parent)
}

// Page reads a listing's paging parameters. A client that sends no pageToken gets everything.
func Page(query url.Values) (backends.Page, error) {
	page := backends.Page{Token: query.Get("pageToken"), Size: defaultPageSize}
	if text := query.Get("pageSize"); text != "" {
		size, err := strconv.ParseInt(text, 10, 32)
		if err != nil || size < 1 {
			return page, fault.BadRequest.New("Invalid pageSize %q: it must be a positive number", text)
		}
		page.Size = int(size)
	}
	if !query.Has("pageToken") {
		page.Size = 0
	}
	return page, nil
}

// Flag reads a boolean parameter, which PyIceberg capitalizes.
func Flag(query url.Values, name string) (bool, error) {
	switch text := query.Get(name); strings.ToLower(text) {
	case "true":
		return true, nil
	case "false", "":
		return false, nil
	default:
		return false, fault.BadRequest.New("Invalid %s %q: it must be true or false", name, text)
	}
}
