// Package rest serves a catalog from a remote Iceberg REST catalog. It forwards metadata and commits as bytes, and
// rewrites only what surrounds them.
//
// New returns the backend. Each of its methods describes an operation, the upstream's config turns that into an
// upstreamRequest, and a session sends it as one of the connection's identities. errors.go decides what each
// unsuccessful reply means.
//
// It may import backends, backends/polling, backends/turns and internal.
package rest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"time"

	"icebroker/backends"
	"icebroker/internal/model"
)

type backend struct {
	catalog *model.Catalog
	// instance is random, and keeps this backend's entries apart from others' in the shared cache of loads.
	instance string
	base     string
	hop      backends.Hop
	timeout  time.Duration

	// writer is the connection's identity. reader is nil without reader-auth.
	writer, reader *session
	network        *network
	config         renewable[*config]
}

// New returns the backend of a catalog with a checked REST connection. It does not use the network. Deadlines come
// from the caller, which is guard.Guarded.
func New(catalog *model.Catalog) (backends.Backend, error) {
	connection := catalog.Connection
	base, err := url.Parse(connection.URI)
	if err != nil {
		return nil, err
	}
	b := &backend{
		catalog:  catalog,
		instance: rand.Text(),
		base:     trimBase(base.String()),
		hop:      backends.HopOf(catalog),
		timeout:  connection.Timeout.Or(backends.DefaultTimeout),
	}
	b.config = renewable[*config]{fetch: b.fetchConfig, timeout: b.timeout}

	if b.network, err = newNetwork(connection, base.Host); err != nil {
		return nil, fmt.Errorf("catalog %q: %w", catalog.Name, err)
	}
	if b.writer, err = b.newSession("auth", connection.Auth); err == nil && connection.ReaderAuth != nil {
		b.reader, err = b.newSession("reader-auth", connection.ReaderAuth)
	}
	if err != nil {
		return nil, fmt.Errorf("catalog %q: %w", catalog.Name, err)
	}
	return b, nil
}

func (b *backend) Capabilities(ctx context.Context) (backends.Capabilities, error) {
	config, err := b.loadConfig(ctx)
	if err != nil {
		return backends.Capabilities{}, err
	}
	return backends.Capabilities{Endpoints: config.served, Purges: true, OwnsHistory: config.isNessie, Relays: true, Restrictions: config.restrictions}, nil
}

func (b *backend) Close() error {
	b.network.upstream.CloseIdleConnections()
	b.network.others.CloseIdleConnections()
	return nil
}
