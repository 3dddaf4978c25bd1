// Package engines writes the settings with which a query engine reaches one catalog of a broker.
//
// For turns a Target, which is a Catalog and the client that connects to it, into one engine's Settings. The console and
// the command line both call it.
//
// It may import internal.
package engines

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// Names lists the engines.
var Names = []string{"spark", "trino", "flink", "pyiceberg", "duckdb"}

// Catalog is what an engine's settings depend on. It holds nothing secret.
type Catalog struct {
	Name string `json:"name"`
	// Mounts says that tables are in nested namespaces.
	Mounts bool `json:"mounts,omitempty"`
	// Stores holds the storage of the catalog, or of those that it mounts.
	Stores []Store `json:"stores"`
}

// Store is one place that holds tables.
type Store struct {
	// Scheme is canonical, or empty if only an upstream knows it.
	Scheme string `json:"scheme,omitempty"`
	// Provider is empty if a request for credentials would be refused.
	Provider  string `json:"provider,omitempty"`
	Endpoint  string `json:"endpoint,omitempty"`
	Region    string `json:"region,omitempty"`
	PathStyle bool   `json:"path-style,omitempty"`
	// AzureDomain is set outside Azure's public cloud, as in core.usgovcloudapi.net.
	AzureDomain string `json:"azure-domain,omitempty"`
	// Unconfirmed is set if access is relayed from an upstream that was not seen to give any.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// MayRefuseWrites is set if an upstream signs for a store on which a signature may not confine a writer.
	MayRefuseWrites bool `json:"may-refuse-writes,omitempty"`
}

// Target is a catalog, and who connects to it from where.
type Target struct {
	Catalog
	// URL is the broker's, without /api/catalog.
	URL                    string
	Realm                  string
	ClientID, ClientSecret string
	// Alias is the catalog's name in the engine. The default is its own, made plain.
	Alias string
	// TrinoVersion is a release number, or 0 for the latest.
	TrinoVersion int
	// PlanOnServer makes the engine ask the broker to plan its scans.
	PlanOnServer bool
}

// Settings are an engine's, as text to paste and as data.
type Settings struct {
	// Text includes the notes, as comments.
	Text       string            `json:"text"`
	Properties map[string]string `json:"properties"`
	// SQL holds the statements for an engine that is set up in SQL, each on one line and without a semicolon.
	SQL []string `json:"sql,omitempty"`
	// Packages are the Maven artifacts that Spark needs.
	Packages []string `json:"packages,omitempty"`
	Notes    []string `json:"notes,omitempty"`
}

var notPlain = regexp.MustCompile(`\W`)

// For returns the settings of one of Names.
func For(engine string, target Target) (*Settings, error) {
	target.URL = strings.TrimRight(target.URL, "/")
	target.Alias = notPlain.ReplaceAllString(cmp.Or(target.Alias, target.Name), "_")
	if target.Realm == model.DefaultRealm {
		target.Realm = ""
	}
	if engine = strings.ToLower(engine); target.PlanOnServer && (engine == "trino" || engine == "duckdb") {
		return nil, fault.BadRequest.New("Engine %s always plans its own scans", engine)
	}
	switch engine {
	case "spark":
		return target.spark(), nil
	case "trino":
		return target.trino()
	case "flink":
		return target.flink(), nil
	case "pyiceberg":
		return target.pyiceberg(), nil
	case "duckdb":
		return target.duckdb(), nil
	}
	return nil, fault.BadRequest.New("Unknown engine %q; use %s", engine, strings.Join(Names, ", "))
}

func (t Target) uri() string      { return t.URL + "/api/catalog" }
func (t Target) tokenURI() string { return t.uri() + "/v1/oauth/tokens" }

func (t Target) hasProvider(providers ...string) bool {
	return slices.ContainsFunc(t.Stores, func(s Store) bool { return slices.Contains(providers, s.Provider) })
}

func (t Target) storesOn(schemes ...string) []Store {
	return slices.DeleteFunc(slices.Clone(t.Stores), func(s Store) bool { return !slices.Contains(schemes, s.Scheme) })
}

// vends reports whether the store hands out credentials, as opposed to signatures or nothing.
func (s Store) vends() bool {
	return s.Provider != "" && s.Provider != settings.ProviderNone && s.Provider != settings.ProviderSign
}

func (t Target) vends() bool { return slices.ContainsFunc(t.Stores, Store.vends) }

func (t Target) vendsOn(schemes ...string) bool {
	return slices.ContainsFunc(t.storesOn(schemes...), Store.vends)
}

// storageNotes says where the engine needs storage credentials of its own.
func (t Target) storageNotes(canSign bool) (notes []string) {
	bringsOwn := func(s Store) bool {
		return settings.IsCloud(s.Scheme) && (s.Provider == "" || s.Provider == settings.ProviderNone || s.Provider == settings.ProviderSign && !canSign)
	}
	if slices.ContainsFunc(t.Stores, bringsOwn) {
		notes = append(notes, "The broker gives this engine no credentials for some or all of the storage: add the engine's own.")
	}
	if slices.ContainsFunc(t.Stores, func(s Store) bool { return s.Unconfirmed }) {
		notes = append(notes, "The upstream was not seen to vend credentials. If it has no table yet, ask again once it has; otherwise add the engine's own.")
	}
	if canSign && slices.ContainsFunc(t.Stores, func(s Store) bool { return s.MayRefuseWrites }) {
		notes = append(notes, "The upstream only signs. On stores such as MinIO a signed write is refused: to write there, use the engine's own credentials in place of remote-signing.")
	}
	if t.hasProvider("") && (t.vends() || canSign && t.hasProvider(settings.ProviderSign)) {
		notes = append(notes, "Tables in storage without a vending provider will be refused; set vending: {provider: none} there.")
	}
	return notes
}
