package registry

import (
	"context"
	"errors"
	"iter"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy/locations"
)

// upstream shows a catalog to the inventory, which lies beneath the backends and cannot name their types.
type upstream struct {
	backends.Records
	catalog *Catalog
}

func (c *Catalog) forInventory() *locations.Catalog {
	return &locations.Catalog{
		Definition: locations.Definition{Realm: c.realm, Catalog: c.definition}, Files: c.Files, Upstream: upstream{c.Surveyor, c},
	}
}

// StateOf describes a table or view to the inventory.
func StateOf(kind model.Kind, id model.Ident, object *backends.Object) (*locations.State, error) {
	summary, err := object.Summary()
	if err != nil {
		return nil, err
	}
	return &locations.State{Kind: kind, Ident: id, Summary: summary, MetadataLocation: object.MetadataLocation, Metadata: object.Metadata}, nil
}

func (u upstream) Namespaces(ctx context.Context) iter.Seq2[model.Namespace, error] {
	return func(yield func(model.Namespace, error) bool) {
		for namespace, err := range backends.Namespaces(ctx, u.catalog.Backend) {
			if !yield(namespace, u.asRefusal(ctx, err)) {
				return
			}
		}
	}
}

func (u upstream) Survey(ctx context.Context, namespace model.Namespace) iter.Seq2[model.Sighting, error] {
	return func(yield func(model.Sighting, error) bool) {
		for sighting, err := range u.Records.Survey(ctx, namespace) {
			if !yield(sighting, u.asRefusal(ctx, err)) {
				return
			}
		}
	}
}

// asRefusal tells one object that is closed to the broker, which waiting will not change, from an identity that fails.
func (u upstream) asRefusal(ctx context.Context, err error) error {
	if !errors.Is(err, backends.ErrDenied) {
		return err
	}
	if _, failure := u.catalog.Backend.ListNamespaces(ctx, nil, backends.Page{Size: 1}); failure != nil {
		return err
	}
	return fault.Forbidden.New("%s", fault.From(err).Message)
}

func (u upstream) NamespaceLocation(ctx context.Context, namespace model.Namespace) (string, error) {
	properties, err := u.catalog.Backend.LoadNamespace(ctx, namespace)
	return properties["location"], err
}

func (u upstream) Examine(ctx context.Context, sighting model.Sighting, known string) (*locations.State, string, error) {
	object, fingerprint, err := u.catalog.Surveyor.Examine(ctx, sighting, known)
	if object == nil || err != nil {
		return nil, fingerprint, u.asRefusal(ctx, err)
	}
	state, err := StateOf(sighting.Kind, sighting.Ident, object)
	return state, fingerprint, err
}

func (u upstream) Load(ctx context.Context, kind model.Kind, id model.Ident) (*locations.State, error) {
	object, err := u.catalog.iceberg.Load(ctx, kind, id, backends.LoadOptions{})
	if err != nil {
		return nil, err
	}
	return StateOf(kind, id, object)
}

func (u upstream) InTurn(ctx context.Context, id model.Ident, do func(context.Context) error) error {
	return u.catalog.InTurn(ctx, []model.Ident{id}, do)
}
