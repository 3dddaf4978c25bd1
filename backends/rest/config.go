package rest

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

const configRefresh = time.Minute

// defaultEndpoints is what the specification assumes of an upstream that lists none.
var defaultEndpoints = backends.NewEndpointSet(
	backends.EndpointListNamespaces, backends.EndpointCreateNamespace, backends.EndpointLoadNamespace,
	backends.EndpointDropNamespace, backends.EndpointUpdateNamespace, backends.EndpointListTables, backends.EndpointCreateTable,
	backends.EndpointLoadTable, backends.EndpointCommitTable, backends.EndpointDropTable, backends.EndpointRegisterTable,
	backends.EndpointMetrics, backends.EndpointRenameTable, backends.EndpointTransaction,
)

// defaultViewEndpoints join them if the upstream sets view-endpoints-supported, as in Iceberg Java, or is Nessie.
var defaultViewEndpoints = []backends.Endpoint{
	backends.EndpointListViews, backends.EndpointCreateView, backends.EndpointLoadView, backends.EndpointCommitView,
	backends.EndpointDropView, backends.EndpointRenameView,
}

// upstreamEndpointFor maps each endpoint that the broker can serve by itself to the upstream's endpoint that it then
// uses.
var upstreamEndpointFor = map[backends.Endpoint]backends.Endpoint{
	backends.EndpointNamespaceExists: backends.EndpointLoadNamespace,
	backends.EndpointTableExists:     backends.EndpointLoadTable,
	backends.EndpointViewExists:      backends.EndpointLoadView,
	backends.EndpointCredentials:     backends.EndpointLoadTable,
	backends.EndpointSign:            backends.EndpointLoadTable,
}

// config is what the upstream's config route says.
type config struct {
	paths
	// offered holds the upstream's routes, and served the ones that work through the broker.
	offered, served backends.EndpointSet
	// base is the URL of every route but the configuration's and the tokens'.
	base string
	// settings holds all that the upstream sent. Of those, storage (such as the S3 endpoint) and restrictions are passed
	// on with every table.
	settings, storage, restrictions map[string]string
	// needsDelegation holds the endpoints at which the upstream has demanded the delegation header.
	needsDelegation sync.Map
}

type configReply struct {
	Defaults  properties `json:"defaults"`
	Overrides properties `json:"overrides"`
	Endpoints []string   `json:"endpoints"`
}

func (b *backend) loadConfig(ctx context.Context) (*config, error) {
	config, err := b.config.get(ctx)
	if err != nil && ctx.Err() != nil {
		return nil, b.transportError(err, false)
	}
	return config, err
}

func (b *backend) fetchConfig(ctx context.Context) (*lease[*config], error) {
	outgoing := &upstreamRequest{method: backends.EndpointConfig.Method(), url: b.base + backends.EndpointConfig.Path(), limit: maxErrorReply}
	if warehouse := b.catalog.Connection.RemoteCatalog; warehouse != "" {
		outgoing.url += "?warehouse=" + model.Escape(warehouse)
	}
	reply, err := b.writer.send(ctx, outgoing)
	if err != nil {
		return nil, b.transportError(err, false)
	}
	if reply.status != http.StatusOK {
		// Whatever the status, the fault is the connection's, and no mutation has been sent.
		cause := fault.From(b.replyError(&operation{endpoint: backends.EndpointConfig}, reply))
		if cause.Kind != fault.LoopDetected && cause.Kind != fault.Unavailable {
			return nil, fault.Unavailable.New("The upstream of catalog %q would not give its configuration: %s", b.catalog.Name, cause.Message)
		}
		return nil, cause
	}
	var announced configReply
	if err := decodeAnswer(backends.EndpointConfig, reply.body, &announced); err != nil {
		return nil, b.malformed(err, false)
	}
	now := time.Now()
	return &lease[*config]{b.newConfig(announced), now.Add(configRefresh), now.Add(neverExpires)}, nil
}

func (b *backend) newConfig(announced configReply) *config {
	settings := map[string]string{}
	maps.Copy(settings, announced.Defaults)
	maps.Copy(settings, announced.Overrides)
	prefix := cmp.Or(announced.Overrides["prefix"], b.catalog.Connection.Prefix, announced.Defaults["prefix"])
	isNessie := settings["nessie.is-nessie-catalog"] == "true"
	base := b.base
	// Nessie's URI for a branch serves only the configuration.
	if override := announced.Overrides["uri"]; b.isOwnURL(override) {
		base = trimBase(override)
	}

	known := backends.AllEndpoints | backends.PlanningEndpoints | backends.FunctionEndpoints
	offered := known.Where(func(endpoint backends.Endpoint) bool { return slices.Contains(announced.Endpoints, endpoint.String()) })
	if len(announced.Endpoints) == 0 {
		offered = defaultEndpoints
		if isNessie || strings.EqualFold(settings["view-endpoints-supported"], "true") {
			offered = offered.With(defaultViewEndpoints...)
		}
	}
	served := known.Where(func(endpoint backends.Endpoint) bool {
		if needed, found := upstreamEndpointFor[endpoint]; found {
			return offered.Has(needed)
		}
		return offered.Has(endpoint)
	})
	return &config{
		paths:        newPaths(base, prefix, settings["namespace-separator"], isNessie),
		base:         base,
		settings:     settings,
		restrictions: only(settings, restrictionKeys),
		offered:      offered,
		served:       served,
		storage:      forwardable(settings, backends.NoAccess),
	}
}

// isOwnURL reports whether a URL that the upstream names is plain, and has the connection's scheme, host and port.
// Credentials go only where they were configured to.
func (b *backend) isOwnURL(text string) bool {
	named, err := url.Parse(text)
	if err != nil || named.User != nil || strings.ContainsAny(text, "?#") {
		return false
	}
	own, _ := url.Parse(b.base) // New has parsed it
	return originOf(named) == originOf(own)
}

func originOf(address *url.URL) string {
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	return address.Scheme + "://" + net.JoinHostPort(strings.ToLower(address.Hostname()), port)
}

func (c *config) supportsKind(kind model.Kind) bool {
	return kind != model.KindView || c.offered.Has(backends.EndpointLoadView)
}
