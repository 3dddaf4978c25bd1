package rest

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// paths builds the upstream's URLs.
type paths struct {
	// root ends with the prefix. Like separator, it is already percent-encoded.
	root, separator string
	isNessie        bool
}

// trimBase accepts a catalog's URL with its /v1, because people paste that as often as not.
func trimBase(uri string) string { return strings.TrimSuffix(strings.TrimRight(uri, "/"), "/v1") }

// notURLText matches existing percent-escapes, and the characters that need one.
var notURLText = regexp.MustCompile(`%[0-9A-Fa-f]{2}|[^A-Za-z0-9/._~:@!$&'()*+,;=-]`)

func urlText(text string) string {
	return notURLText.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '%' && len(match) > 1 {
			return match
		}
		return model.Escape(match)
	})
}

func newPaths(base, prefix, separator string, isNessie bool) paths {
	root := strings.TrimSuffix(base+"/v1/"+urlText(strings.Trim(prefix, "/")), "/")
	return paths{root, urlText(cmp.Or(separator, "%1F")), isNessie}
}

func (p paths) namespace(namespace model.Namespace) string {
	levels := make([]string, len(namespace))
	for i, level := range namespace {
		levels[i] = model.Escape(level)
	}
	return strings.Join(levels, p.separator)
}

// expand fills in the path of an endpoint. Escaped names hold no braces.
func (p paths) expand(endpoint backends.Endpoint, id model.Ident) string {
	_, path, _ := strings.Cut(endpoint.Path(), "{prefix}")
	path = strings.Replace(path, "{namespace}", p.namespace(id.Namespace), 1)
	path = strings.Replace(path, "{table}", model.Escape(id.Name), 1)
	path = strings.Replace(path, "{function}", model.Escape(id.Name), 1)
	return p.root + strings.Replace(path, "{view}", model.Escape(id.Name), 1)
}

// parent spells a namespace for a query. There the separator is decoded before the split, so no escape protects it.
func (p paths) parent(namespace model.Namespace) (string, error) {
	separator, _ := url.PathUnescape(p.separator) // urlText made it valid
	if slices.ContainsFunc(namespace, func(level string) bool { return strings.Contains(level, separator) }) {
		return "", fault.BadRequest.New("The upstream separates levels by %q, so it cannot list the namespaces beneath %q", separator, []string(namespace))
	}
	return model.Escape(strings.Join(namespace, separator)), nil
}

// routeWords follow a name in the specification's paths.
var routeWords = []string{
	"tables", "views", "functions", "properties", "register", "register-view", "unregister", "credentials", "sign", "metrics", "plan", "tasks",
}

// checkAddressable refuses names that the upstream could take for another object's path. Many servers and proxies
// decode a path, and resolve its dots, before they route it.
func (p paths) checkAddressable(id model.Ident) error {
	for _, level := range id.Namespace {
		if strings.Contains(model.Escape(level), p.separator) || readsAsPath(level) {
			return unaddressable(level)
		}
	}
	if readsAsPath(id.Name) {
		return unaddressable(id.Name)
	}
	// A name such as t@dev would escape the connection's branch, and the grants and policies of the table's own name.
	if p.isNessie && strings.ContainsAny(id.Name, "@#`") {
		return fault.BadRequest.New("Invalid name %q: Nessie reads @, # and ` as a reference to another table, and a catalog serves one branch", id.Name)
	}
	return nil
}

func readsAsPath(name string) bool {
	if !strings.ContainsAny(name, `/\`) {
		return name == "." || name == ".."
	}
	for i, part := range strings.Split(strings.ReplaceAll(name, `\`, "/"), "/") {
		part, _, _ = strings.Cut(part, ";") // a servlet drops what follows
		if strings.Trim(part, ".") == "" || i > 0 && slices.Contains(routeWords, strings.ToLower(part)) {
			return true
		}
	}
	return false
}

func unaddressable(name string) error {
	return fault.BadRequest.New("Invalid name %q: a remote catalog could read it as the path of another object", name)
}
