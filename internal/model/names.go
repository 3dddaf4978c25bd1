package model

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"icebroker/internal/fault"
)

// Limits on names.
const (
	MaxNameLength     = 768 // bytes: 255 characters of any script in the basic plane
	MaxNamespaceDepth = 32
)

// Kind is the kind of a securable object. The values are the grant types of Polaris's management API.
type Kind string

// The kinds of object in a catalog.
const (
	KindCatalog   Kind = "catalog"
	KindNamespace Kind = "namespace"
	KindTable     Kind = "table"
	KindView      Kind = "view"
	KindPolicy    Kind = "policy"
)

// Namespace is a list of levels. The empty namespace is the top of a catalog.
type Namespace []string

// separator cannot occur in a valid name.
const separator = "\x1f"

// NamespaceFromKey is the inverse of Key.
func NamespaceFromKey(key string) Namespace {
	if key == "" {
		return nil
	}
	return strings.Split(key, separator)
}

// Key is an unambiguous, comparable form of a valid namespace.
func (n Namespace) Key() string { return strings.Join(n, separator) }

// String is the form for messages.
func (n Namespace) String() string { return strings.Join(n, ".") }

// Quoted is String in a form that can be read back: as in SQL, a level with a dot or a quote stands in double quotes.
func (n Namespace) Quoted() string {
	levels := slices.Clone(n)
	for i, level := range n {
		if strings.ContainsAny(level, ".\"`") {
			levels[i] = `"` + strings.ReplaceAll(level, `"`, `""`) + `"`
		}
	}
	return levels.String()
}

// Parent drops the last level of a namespace that has one.
func (n Namespace) Parent() Namespace { return slices.Clip(n[:len(n)-1]) }

// Child adds a level.
func (n Namespace) Child(level string) Namespace { return append(slices.Clip(n), level) }

// Contains reports whether other is n or lies beneath it.
func (n Namespace) Contains(other Namespace) bool {
	return len(n) <= len(other) && slices.Equal(n, other[:len(n)])
}

// Check refuses a namespace that is too deep or has an invalid level.
func (n Namespace) Check() error {
	if len(n) > MaxNamespaceDepth {
		return fault.BadRequest.New("A namespace may have at most %d levels", MaxNamespaceDepth)
	}
	for _, level := range n {
		if err := CheckName(level); err != nil {
			return err
		}
	}
	return nil
}

// CheckName refuses a name that could not be stored, or sent upstream as one path segment.
func CheckName(name string) error {
	switch {
	case len(name) > MaxNameLength:
		return fault.BadRequest.New("A name may have at most %d bytes", MaxNameLength)
	case name == "" || name == "." || name == "..":
		return fault.BadRequest.New(`Invalid name %q: it must not be empty, "." or ".."`, name)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fault.BadRequest.New("Invalid name %q: it holds a control character or invalid UTF-8", name)
	}
	return nil
}

// Ident names a table, a view or a policy.
type Ident struct {
	Namespace Namespace `json:"namespace"`
	Name      string    `json:"name"`
}

// Key is an unambiguous, comparable form of a valid identifier.
func (i Ident) Key() string { return i.Namespace.Key() + separator + i.Name }

func (i Ident) String() string { return i.Namespace.Child(i.Name).String() }

// Securable is a catalog or an object in one: what a grant is on, and what a request is for.
type Securable struct {
	Kind      Kind      `json:"type"`
	Catalog   string    `json:"catalog"`
	Namespace Namespace `json:"namespace,omitempty"`
	Name      string    `json:"name,omitempty"`
}

// Ident is the name of a table, view or policy within its catalog.
func (s Securable) Ident() Ident { return Ident{s.Namespace, s.Name} }

// CatalogNamed is the Securable of a catalog.
func CatalogNamed(name string) Securable { return Securable{Kind: KindCatalog, Catalog: name} }

// NamespaceNamed is the Securable of a namespace.
func NamespaceNamed(catalog string, namespace Namespace) Securable {
	return Securable{Kind: KindNamespace, Catalog: catalog, Namespace: namespace}
}

func (s Securable) String() string {
	levels := append(Namespace{s.Catalog}, s.Namespace...)
	if s.Name != "" {
		levels = append(levels, s.Name)
	}
	return levels.String()
}

// Missing is the one error for an object that does not exist or that the caller may not see, so that the two cannot
// be told apart. The words are Iceberg Java's.
func Missing(kind Kind, id Ident) error {
	switch kind {
	case KindTable:
		return fault.NoSuchTable.New("Table does not exist: %s", id)
	case KindView:
		return fault.NoSuchView.New("View does not exist: %s", id)
	case KindPolicy:
		return fault.Kind{Status: fault.NotFound.Status, Type: "NoSuchPolicyException"}.New("Policy does not exist: %s", id)
	default:
		return MissingNamespace(id.Namespace)
	}
}

// MissingNamespace is Missing for a namespace.
func MissingNamespace(namespace Namespace) error {
	return fault.NoSuchNamespace.New("Namespace does not exist: %s", namespace)
}

// Taken is the error for creating an object of one kind where one of the holder's kind exists, in Iceberg Java's words.
func Taken(kind, holder Kind, id Ident) error {
	title := "Table"
	if holder == KindView {
		title = "View"
	}
	if kind != holder {
		return fault.AlreadyExists.New("%s with same name already exists: %s", title, id)
	}
	return fault.AlreadyExists.New("%s already exists: %s", title, id)
}

// Escape puts a name in a URL. It leaves only unreserved characters, which read the same whether a path is decoded as
// a form, as Java does, or by RFC 3986.
func Escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

// PropertiesSize counts the bytes of all keys and values.
func PropertiesSize(properties map[string]string) (size int) {
	for key, value := range properties {
		size += len(key) + len(value)
	}
	return size
}

// SortedSet returns a new list of the names, in order and without repeats.
func SortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// Intersect returns a new list of the names in some that others has too.
func Intersect(some, others []string) []string {
	return slices.DeleteFunc(slices.Clone(some), func(name string) bool { return !slices.Contains(others, name) })
}
