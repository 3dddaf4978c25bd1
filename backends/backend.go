// Package backends is the contract between the broker and the systems that hold tables. The packages beneath it
// implement the contract.
//
// A Backend holds one catalog's namespaces, tables and views, and returns a table or view as an Object. Its
// Capabilities say which Endpoints of the Iceberg REST protocol work on it. GenericTables and Mirror are optional.
//
// It may import internal.
package backends

import (
	"context"
	"crypto/rand"
	"regexp"
	"strings"
	"time"

	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

// The defaults of a connection's settings.
const (
	DefaultTimeout     = 30 * time.Second
	DefaultConcurrency = 64
)

// Backend holds the namespaces, tables and views of one catalog. Kind is model.KindTable or model.KindView.
//
// The caller has authorized the call, checked and folded the names, and vetted every location that the request names.
// Errors are fault kinds, and an absent object is model.Missing. A failed mutation is a 4xx or fault.Unavailable
// only if it is certainly not applied; otherwise it is fault.StateUnknown. A failure never looks like absence.
type Backend interface {
	Capabilities(ctx context.Context) (Capabilities, error)

	// ListNamespaces returns the last level of each namespace directly beneath parent.
	ListNamespaces(ctx context.Context, parent model.Namespace, page Page) (Listing, error)
	// LoadNamespace returns properties that the caller must not change.
	LoadNamespace(ctx context.Context, namespace model.Namespace) (map[string]string, error)
	CreateNamespace(ctx context.Context, namespace model.Namespace, properties map[string]string) (map[string]string, error)
	UpdateNamespace(ctx context.Context, namespace model.Namespace, change PropertyChange) (PropertyResult, error)
	DropNamespace(ctx context.Context, namespace model.Namespace) error

	List(ctx context.Context, kind model.Kind, namespace model.Namespace, page Page) (Listing, error)
	// Exists returns nil or model.Missing.
	Exists(ctx context.Context, kind model.Kind, id model.Ident) error
	// Occupied reports whether anything has the name, including tables that are not Iceberg's.
	Occupied(ctx context.Context, id model.Ident) (bool, error)
	Load(ctx context.Context, kind model.Kind, id model.Ident, options LoadOptions) (*Object, error)

	// NewLocation proposes a location for a new table or view, or returns "" if the upstream chooses at creation.
	NewLocation(ctx context.Context, id model.Ident) (string, error)
	Create(ctx context.Context, kind model.Kind, id model.Ident, request CreateRequest) (*Object, error)
	Register(ctx context.Context, kind model.Kind, id model.Ident, request RegisterRequest) (*Object, error)
	// Commit also finishes a staged create. A resent commit that already landed succeeds.
	Commit(ctx context.Context, kind model.Kind, id model.Ident, commit *metadata.Commit) (*Object, error)
	// CommitAll commits to several different tables, all or nothing.
	CommitAll(ctx context.Context, changes []TableChange) error
	// Rename returns a DestinationTakenError if a table or view has the new name.
	Rename(ctx context.Context, kind model.Kind, from, to model.Ident) error
	// Drop forgets a table or view. It is asked to purge only if Capabilities.Purges.
	Drop(ctx context.Context, kind model.Kind, id model.Ident, purge bool) error
	// Unregister forgets a table, and returns exactly the state in which it was left.
	Unregister(ctx context.Context, id model.Ident) (*Object, error)
	ReportMetrics(ctx context.Context, id model.Ident, report []byte) error

	// Surveyor returns the inventory's view of the catalog, which makes each call to the upstream through gate.
	Surveyor(gate Gate) Surveyor

	// Close releases connections. Calls in flight may finish.
	Close() error
}

// FreshLocation returns a location for a new table or view inside its namespace's location. It has a random suffix,
// because a renamed or dropped table leaves its files behind.
func FreshLocation(base, name string) string { return WithRandomSuffix(location.Join(base, name)) }

// WithRandomSuffix returns an unused sibling of a directory.
func WithRandomSuffix(directory string) string {
	return directory + "-" + strings.ToLower(rand.Text()[:12])
}

// IsFresh reports whether a location that NewLocation proposed has a random suffix. Otherwise the name decided it.
func IsFresh(proposed, name string) bool {
	return !strings.HasSuffix(proposed, "/"+name) && randomSuffix.MatchString(proposed)
}

var randomSuffix = regexp.MustCompile(`-[a-z2-7]{12}$`)

// Mirror is implemented by a backend that only the catalog it follows may change, by sending notifications.
type Mirror interface {
	// Notified returns a Backend for applying one notification about a table. That Backend refuses the change unless
	// timestamp is later than that of every notification applied to the table before.
	Notified(id model.Ident, timestamp int64) Backend
}

// Capabilities says what works on a backend.
type Capabilities struct {
	// Endpoints holds the routes of the Iceberg REST protocol that work.
	Endpoints EndpointSet
	// Purges is set if the upstream deletes a purged table's files itself. Otherwise the broker does.
	Purges bool
	// OwnsHistory is set if the upstream keeps snapshots outside the metadata files, and deletes files by its own count.
	OwnsHistory bool
	// Relays is set if the backend can pass on to clients the storage credentials that its upstream vends.
	Relays bool
	// Restrictions are the upstream's settings that limit what a client may do in any table. They never change.
	Restrictions map[string]string
}

// Page selects part of a listing. A Size of 0 asks for everything after Token.
type Page struct {
	Token string
	Size  int
}

// Listing is one page of names. Next is the token of the following page, or "" after the last.
type Listing struct {
	Names []string
	Next  string
}

// PropertyChange edits a namespace's properties.
type PropertyChange struct {
	Updates  map[string]string `json:"updates,omitempty"`
	Removals []string          `json:"removals,omitempty"`
}

// PropertyResult reports a PropertyChange.
type PropertyResult struct {
	Updated []string `json:"updated"`
	Removed []string `json:"removed"`
	Missing []string `json:"missing"`
}

// Access is the level of a storage credential.
type Access int

// The levels, in rising order.
const (
	NoAccess Access = iota
	ReadAccess
	WriteAccess
)

// Mechanism is the form in which a caller asks for relayed storage access. The upstream may answer in another.
type Mechanism int

// The mechanisms.
const (
	Credentials Mechanism = iota
	Signing
	CredentialsOrSigning
)

// LoadOptions shape a load.
type LoadOptions struct {
	// RefsOnly omits the snapshots that no branch or tag points to.
	RefsOnly bool
	// Relay asks for the upstream's storage credentials, at no more than this level.
	Relay     Access
	Mechanism Mechanism
	// CredentialsOnly, with Relay, lets the backend leave out Metadata, so that it also works for a staged table.
	CredentialsOnly bool
}

// CreateRequest makes a table or view.
type CreateRequest struct {
	// Body is the client's CreateTableRequest or CreateViewRequest.
	Body []byte
	// Location is the one that Body names, or else the one from NewLocation.
	Location string
	// UUID is the one to give the object, unless an upstream assigns its own.
	UUID string
	// Stage returns the metadata without storing anything.
	Stage     bool
	Relay     Access
	Mechanism Mechanism
}

// RegisterRequest adopts an existing metadata file.
type RegisterRequest struct {
	MetadataLocation string
	Overwrite        bool
	Relay            Access
	Mechanism        Mechanism
	// Metadata is the file's JSON as the caller vetted it, or nil in a catalog without storage settings.
	Metadata []byte
	// Annotations are those that the table had. An upstream that has no place for them ignores them.
	Annotations *model.Annotations
}

// TableChange is one table's part of a transaction.
type TableChange struct {
	Ident  model.Ident
	Commit *metadata.Commit
}

// Object is one state of a table or view. It is shared between requests and never changes.
type Object struct {
	// MetadataLocation is empty for a staged table.
	MetadataLocation string
	// Metadata is valid JSON, as stored.
	Metadata []byte
	// ETag is unquoted, and differs whenever anything but a credential does. It is empty for a staged table.
	ETag string
	// Summary describes Metadata. It is computed at most once.
	Summary func() (metadata.Summary, error)
	// Config and Credentials are what an upstream sent that is safe to pass on at the level asked for.
	Config      map[string]string
	Credentials []StorageCredential
	// Vended is set if Config or Credentials holds a key.
	Vended bool
	// Sign is set if the upstream signs S3 requests in place of vending a key. It takes and returns the protocol's
	// JSON. The upstream may sign whatever the connection's identity may do, so the caller must vet the request.
	Sign func(ctx context.Context, request []byte) ([]byte, error)

	// Restrictions are the upstream's settings that limit what a client may do. They apply whoever gives it access.
	Restrictions map[string]string
	// ReadRestrictions and Labels are the JSON objects of those names that an upstream sent, or nil.
	ReadRestrictions, Labels []byte
	// Derived is set for a table that is not Iceberg's, whose Metadata the broker has made.
	Derived *Derivation
}

// StorageCredential opens the locations that start with Prefix.
type StorageCredential struct {
	Prefix string            `json:"prefix"`
	Config map[string]string `json:"config"`
}
