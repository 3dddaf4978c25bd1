package rest

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

const (
	endpointConfig = "GET /v1/config"
	configRefresh  = time.Minute
)

// defaultEndpoints is what the specification assumes of an upstream that lists none.
var defaultEndpoints = []string{
	backends.EndpointListNamespaces, backends.EndpointCreateNamespace, backends.EndpointLoadNamespace,
	backends.EndpointDropNamespace, backends.EndpointUpdateNamespace, backends.EndpointListTables, backends.EndpointCreateTable,
	backends.EndpointLoadTable, backends.EndpointCommitTable, backends.EndpointDropTable, backends.EndpointRegisterTable,
	backends.EndpointMetrics, backends.EndpointRenameTable, backends.EndpointTransaction,
}

// defaultViewEndpoints join them if the upstream sets view-endpoints-supported, as in Iceberg Java.
var defaultViewEndpoints = []string{
	backends.EndpointListViews, backends.EndpointCreateView, backends.EndpointLoadView, backends.EndpointCommitView,
	backends.EndpointDropView, backends.EndpointRenameView,
}

// builtOn gives, for each route that the broker can serve by itself, the upstream's route that it needs.
var builtOn = map[string]string{
	backends.EndpointNamespaceExists: backends.EndpointLoadNamespace,
	backends.EndpointTableExists:     backends.EndpointLoadTable,
	backends.EndpointViewExists:      backends.EndpointLoadView,
	backends.EndpointCredentials:     backends.EndpointLoadTable,
	backends.EndpointSign:            backends.EndpointLoadTable,
}

// config is what the upstream's config route says. Its uri is ignored: credentials go only where they were configured to.
type config struct {
	paths
	// offered holds the upstream's routes, and served the ones that work through the broker.
	offered, served map[string]bool
	// storage holds the settings, such as the S3 endpoint, that apply to every table.
	storage map[string]string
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
	e := &exchange{method: http.MethodGet, url: b.base + "/v1/config", limit: maxErrorReply}
	if warehouse := b.catalog.Connection.RemoteCatalog; warehouse != "" {
		e.url += "?warehouse=" + model.Escape(warehouse)
	}
	reply, err := b.writer.send(ctx, e)
	if err != nil {
		return nil, b.transportError(err, false)
	}
	if reply.status != http.StatusOK {
		// Whatever the status, the fault is the connection's, and no mutation has been sent.
		cause := fault.From(b.replyError(&call{endpoint: endpointConfig}, reply))
		if cause.Kind != fault.LoopDetected && cause.Kind != fault.Unavailable {
			return nil, fault.Unavailable.New("The upstream of catalog %q would not give its configuration: %s", b.catalog.Name, cause.Message)
		}
		return nil, cause
	}
	var announced configReply
	if err := decodeAnswer(endpointConfig, reply.body, &announced); err != nil {
		return nil, b.malformed(err, false)
	}
	now := time.Now()
	return &lease[*config]{b.newConfig(announced), now.Add(configRefresh), now.Add(forever)}, nil
}

func (b *backend) newConfig(announced configReply) *config {
	settings := map[string]string{}
	maps.Copy(settings, announced.Defaults)
	maps.Copy(settings, announced.Overrides)
	prefix := cmp.Or(announced.Overrides["prefix"], b.catalog.Connection.Prefix, announced.Defaults["prefix"])

	listed := announced.Endpoints
	if len(listed) == 0 {
		listed = defaultEndpoints
		if strings.EqualFold(settings["view-endpoints-supported"], "true") {
			listed = slices.Concat(listed, defaultViewEndpoints)
		}
	}
	c := &config{
		paths:   newPaths(b.base, prefix, settings["namespace-separator"]),
		offered: backends.EndpointsWhere(func(endpoint string) bool { return slices.Contains(listed, endpoint) }),
		storage: passable(settings, backends.NoAccess),
	}
	c.served = backends.EndpointsWhere(func(endpoint string) bool { return c.offered[cmp.Or(builtOn[endpoint], endpoint)] })
	return c
}

func (c *config) holds(kind model.Kind) bool {
	return kind != model.KindView || c.offered[backends.EndpointLoadView]
}
