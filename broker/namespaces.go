package broker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// NamespaceExists returns nil, or the error for a missing namespace.
func (s *Session) NamespaceExists(ctx context.Context, catalog string, namespace model.Namespace) error {
	_, err := s.loadNamespace(ctx, policy.NamespaceExists, model.NamespaceNamed(catalog, namespace))
	return err
}

// LoadNamespace returns properties that the caller must not change. One who may only browse through the namespace to
// something beneath it gets none.
func (s *Session) LoadNamespace(ctx context.Context, catalog string, namespace model.Namespace) (map[string]string, error) {
	return s.loadNamespace(ctx, policy.LoadNamespace, model.NamespaceNamed(catalog, namespace))
}

func (s *Session) loadNamespace(ctx context.Context, op *policy.Operation, named model.Securable) (map[string]string, error) {
	if mounts, err := s.MountsAt(ctx, op, named); err != nil || mounts != nil {
		return nil, err
	}
	return Dispatch(ctx, s, op, named, func(t *Target) (map[string]string, error) {
		if t.On.Kind == model.KindCatalog {
			return nil, nil
		}
		properties, err := t.Backend.LoadNamespace(ctx, t.On.Namespace)
		if t.permit.BrowsesOnly() {
			return nil, err
		}
		return properties, err
	})
}

// CreateNamespace returns the properties as stored.
func (s *Session) CreateNamespace(ctx context.Context, catalog string, namespace model.Namespace, properties map[string]string) (map[string]string, error) {
	return Dispatch(ctx, s, policy.CreateNamespace, model.NamespaceNamed(catalog, namespace), func(t *Target) (map[string]string, error) {
		if t.On.Kind == model.KindCatalog {
			return nil, fault.AlreadyExists.New("Namespace already exists: %s", namespace)
		}
		if err := t.vetNamespaceLocation(ctx, backends.PropertyChange{Updates: properties}); err != nil {
			return nil, err
		}
		return t.Backend.CreateNamespace(ctx, t.On.Namespace, properties)
	})
}

// UpdateNamespace sets and removes properties.
func (s *Session) UpdateNamespace(ctx context.Context, catalog string, namespace model.Namespace, change backends.PropertyChange) (backends.PropertyResult, error) {
	return Dispatch(ctx, s, policy.UpdateNamespace, model.NamespaceNamed(catalog, namespace), func(t *Target) (none backends.PropertyResult, _ error) {
		if t.On.Kind == model.KindCatalog {
			return none, wholeCatalog(namespace)
		}
		for _, key := range change.Removals {
			if _, both := change.Updates[key]; both {
				return none, fault.Unprocessable.New("Invalid simultaneous update and removal of property %q", key)
			}
		}
		if err := t.vetNamespaceLocation(ctx, change); err != nil {
			return none, err
		}
		return t.Backend.UpdateNamespace(ctx, t.On.Namespace, change)
	})
}

// DropNamespace drops an empty namespace.
func (s *Session) DropNamespace(ctx context.Context, catalog string, namespace model.Namespace) error {
	return Perform(ctx, s, policy.DropNamespace, model.NamespaceNamed(catalog, namespace), func(t *Target) error {
		if t.On.Kind == model.KindCatalog {
			return wholeCatalog(namespace)
		}
		if len(t.caller.Directory().PoliciesIn(t.On, "")) > 0 {
			return fault.NamespaceNotEmpty.New("Namespace %s is not empty: it holds policies", namespace)
		}
		for _, kind := range []model.Kind{model.KindTable, model.KindView} {
			if moved, err := t.withForwards(ctx, kind, backends.Listing{}); err != nil || len(moved.Names) > 0 {
				return cmp.Or(err, fault.NamespaceNotEmpty.New("Namespace %s is not empty: it holds the old names of moved tables", namespace))
			}
		}
		return t.move(ctx, nil, func(ctx context.Context) error { return t.Backend.DropNamespace(ctx, t.On.Namespace) })
	})
}

func wholeCatalog(namespace model.Namespace) error {
	return fault.BadRequest.New("Namespace %s is the mount of a whole catalog; only an administrator can change it, in the catalog's settings", namespace)
}

// vetNamespaceLocation guards the location under which callers may later choose their own.
func (t *Target) vetNamespaceLocation(ctx context.Context, change backends.PropertyChange) error {
	for _, key := range slices.AppendSeq(slices.Clone(change.Removals), maps.Keys(change.Updates)) {
		// Glue spells the property locationUri or location_uri.
		if name := strings.ToLower(key); name != "location" && name != "locationuri" && name != "location_uri" {
			continue
		}
		// Whoever manages the catalog's grants could give themselves the right, and is who sets up its first namespaces.
		catalog := model.CatalogNamed(t.On.Catalog)
		if _, err := t.caller.Authorize(ctx, policy.ChooseLocation, catalog); err != nil {
			if manages, _ := t.caller.Allows(ctx, policy.GrantOn[model.KindCatalog], catalog); !manages {
				return err
			}
		}
		if text, set := change.Updates[key]; set {
			if err := t.broker.inventory.CheckNamespace(ctx, t.Inventoried, t.caller, t.On.Namespace, text); err != nil {
				return err
			}
		}
	}
	return nil
}
