package guard

import (
	"context"

	"icebroker/backends"
	"icebroker/internal/model"
)

var _ backends.Backend = (*Guarded)(nil)

// Capabilities implements backends.Backend. Once they are known, they are returned even while the upstream is down.
func (g *Guarded) Capabilities(ctx context.Context) (capabilities backends.Capabilities, err error) {
	if g.capabilitiesKnown.Load() {
		capabilities, err = g.inner.Capabilities(ctx)
	} else if capabilities, err = readShared(ctx, g, readKey{operation: "capabilities"}, g.inner.Capabilities); err == nil {
		g.capabilitiesKnown.Store(true)
	}
	if g.readOnly {
		capabilities.Endpoints = capabilities.Endpoints.ReadOnly()
	}
	return capabilities, err
}

// ListNamespaces implements backends.Backend.
func (g *Guarded) ListNamespaces(ctx context.Context, parent model.Namespace, page backends.Page) (backends.Listing, error) {
	return g.list(ctx, readKey{operation: "list-namespaces", name: parent.Key(), page: page}, func(ctx context.Context) (backends.Listing, error) {
		return g.inner.ListNamespaces(ctx, parent, page)
	})
}

// List implements backends.Backend.
func (g *Guarded) List(ctx context.Context, kind model.Kind, namespace model.Namespace, page backends.Page) (backends.Listing, error) {
	return g.list(ctx, readKey{operation: "list", kind: kind, name: namespace.Key(), page: page}, func(ctx context.Context) (backends.Listing, error) {
		return g.inner.List(ctx, kind, namespace, page)
	})
}

// list gives each caller its own copy of the shared names, which it may filter in place.
func (g *Guarded) list(ctx context.Context, key readKey, do func(context.Context) (backends.Listing, error)) (backends.Listing, error) {
	listing, err := readShared(ctx, g, key, do)
	listing.Names = append(listing.Names[:0:0], listing.Names...)
	return listing, err
}

// LoadNamespace implements backends.Backend.
func (g *Guarded) LoadNamespace(ctx context.Context, namespace model.Namespace) (map[string]string, error) {
	return readShared(ctx, g, readKey{operation: "load-namespace", name: namespace.Key()}, func(ctx context.Context) (map[string]string, error) {
		return g.inner.LoadNamespace(ctx, namespace)
	})
}

// CreateNamespace implements backends.Backend.
func (g *Guarded) CreateNamespace(ctx context.Context, namespace model.Namespace, properties map[string]string) (map[string]string, error) {
	return mutate(ctx, g, "create-namespace", func(ctx context.Context) (map[string]string, error) {
		return g.inner.CreateNamespace(ctx, namespace, properties)
	})
}

// UpdateNamespace implements backends.Backend.
func (g *Guarded) UpdateNamespace(ctx context.Context, namespace model.Namespace, change backends.PropertyChange) (backends.PropertyResult, error) {
	return mutate(ctx, g, "update-namespace", func(ctx context.Context) (backends.PropertyResult, error) {
		return g.inner.UpdateNamespace(ctx, namespace, change)
	})
}

// DropNamespace implements backends.Backend.
func (g *Guarded) DropNamespace(ctx context.Context, namespace model.Namespace) error {
	return g.mutateWithoutResult(ctx, "drop-namespace", func(ctx context.Context) error { return g.inner.DropNamespace(ctx, namespace) })
}

// Exists implements backends.Backend.
func (g *Guarded) Exists(ctx context.Context, kind model.Kind, id model.Ident) error {
	_, err := readShared(ctx, g, readKey{operation: "exists", kind: kind, name: id.Key()}, withEmptyResult(func(ctx context.Context) error {
		return g.inner.Exists(ctx, kind, id)
	}))
	return err
}

// Occupied implements backends.Backend.
func (g *Guarded) Occupied(ctx context.Context, id model.Ident) (bool, error) {
	return readShared(ctx, g, readKey{operation: "occupied", name: id.Key()}, func(ctx context.Context) (bool, error) {
		return g.inner.Occupied(ctx, id)
	})
}

// Load implements backends.Backend. A read-only catalog never relays a writer's credentials.
func (g *Guarded) Load(ctx context.Context, kind model.Kind, id model.Ident, options backends.LoadOptions) (*backends.Object, error) {
	if g.readOnly {
		options.Relay = min(options.Relay, backends.ReadAccess)
	}
	return readShared(ctx, g, readKey{operation: "load", kind: kind, name: id.Key(), options: options}, func(ctx context.Context) (*backends.Object, error) {
		return g.inner.Load(ctx, kind, id, options)
	})
}

// NewLocation implements backends.Backend.
func (g *Guarded) NewLocation(ctx context.Context, id model.Ident) (string, error) {
	return callOutsideBreaker(ctx, g, "new-location", func(ctx context.Context) (string, error) { return g.inner.NewLocation(ctx, id) })
}

// Create implements backends.Backend.
func (g *Guarded) Create(ctx context.Context, kind model.Kind, id model.Ident, request backends.CreateRequest) (*backends.Object, error) {
	return mutate(ctx, g, "create", func(ctx context.Context) (*backends.Object, error) { return g.inner.Create(ctx, kind, id, request) })
}

// Register implements backends.Backend.
func (g *Guarded) Register(ctx context.Context, kind model.Kind, id model.Ident, request backends.RegisterRequest) (*backends.Object, error) {
	return mutate(ctx, g, "register", func(ctx context.Context) (*backends.Object, error) { return g.inner.Register(ctx, kind, id, request) })
}

// Rename implements backends.Backend.
func (g *Guarded) Rename(ctx context.Context, kind model.Kind, from, to model.Ident) error {
	_, err := vacateInTurn(ctx, g, "rename", from, withEmptyResult(func(ctx context.Context) error { return g.inner.Rename(ctx, kind, from, to) }))
	return err
}

// Drop implements backends.Backend.
func (g *Guarded) Drop(ctx context.Context, kind model.Kind, id model.Ident, purge bool) error {
	_, err := vacateInTurn(ctx, g, "drop", id, withEmptyResult(func(ctx context.Context) error { return g.inner.Drop(ctx, kind, id, purge) }))
	return err
}

// Unregister implements backends.Backend.
func (g *Guarded) Unregister(ctx context.Context, id model.Ident) (*backends.Object, error) {
	return vacateInTurn(ctx, g, "unregister", id, func(ctx context.Context) (*backends.Object, error) { return g.inner.Unregister(ctx, id) })
}

// ReportMetrics implements backends.Backend. A read-only catalog accepts reports and sends none on.
func (g *Guarded) ReportMetrics(ctx context.Context, id model.Ident, report []byte) error {
	if g.readOnly {
		return nil
	}
	_, err := callOutsideBreaker(ctx, g, "report-metrics", withEmptyResult(func(ctx context.Context) error { return g.inner.ReportMetrics(ctx, id, report) }))
	return err
}

// Close implements backends.Backend.
func (g *Guarded) Close() error {
	g.breaker.stop()
	return g.inner.Close()
}
