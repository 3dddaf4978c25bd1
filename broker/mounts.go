package broker

import (
	"context"
	"errors"
	"maps"
	"slices"

	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// maxMountHops ends a cycle of mounts, should one ever get past validation.
const maxMountHops = 16

// Resolve follows mounts to the catalog that holds an object, and folds its name as that catalog does. The top of a
// catalog comes back as the catalog itself.
func Resolve(directory *model.Directory, on model.Securable) model.Securable {
	catalog := directory.Catalogs[on.Catalog]
	for hops := 0; catalog != nil && len(on.Namespace) > 0 && hops < maxMountHops; hops++ {
		mount, found := catalog.Mounts[on.Namespace[0]]
		if !found {
			break
		}
		on.Catalog, on.Namespace = mount.Catalog, slices.Concat(mount.Namespace, on.Namespace[1:])
		catalog = directory.Catalogs[on.Catalog]
	}
	if catalog != nil {
		on.Namespace, on.Name = catalog.Fold(on.Namespace), catalog.FoldName(on.Name)
	}
	if on.Kind == model.KindNamespace && len(on.Namespace) == 0 {
		on.Kind = model.KindCatalog
	}
	return on
}

// HasMounts reports whether a catalog is made of mounts.
func (s *Session) HasMounts(catalog string) bool {
	found := s.caller.Directory().Catalogs[catalog]
	return found != nil && len(found.Mounts) > 0
}

// authorize checks an operation on the object that a name resolved to. Only the target's grants count, so a mount
// never widens access; a mount into a catalog where the caller has no grant is absent.
func (s *Session) authorize(ctx context.Context, op *policy.Operation, named, on model.Securable) (policy.Permit, error) {
	if s.HasMounts(named.Catalog) {
		reachable, err := s.caller.Allows(ctx, policy.GetConfig, model.CatalogNamed(on.Catalog))
		if err != nil {
			return policy.Permit{}, err
		}
		if !reachable || s.HasMounts(on.Catalog) {
			return policy.Permit{}, s.authorizeThen(ctx, named.Catalog, unmounted(op, named))
		}
	}
	permit, err := s.caller.Authorize(ctx, op, on)
	if err == nil && on.Name != "" && len(on.Namespace) == 0 {
		return policy.Permit{}, absent(op, named)
	}
	return permit, err
}

// unmounted is the answer for a name in a catalog of mounts that leads nowhere.
func unmounted(op *policy.Operation, named model.Securable) error {
	if op == policy.CreateNamespace && len(named.Namespace) == 1 {
		return fault.BadRequest.New("The top-level namespaces of catalog %s are its mounts; create %s beneath one of them", named.Catalog, named.Namespace)
	}
	return absent(op, named)
}

// absent reports the object, or for an operation that does not need it to exist, its namespace.
func absent(op *policy.Operation, named model.Securable) error {
	if creates := operationsOn[named.Kind]; op == creates.create || op == creates.register || op == creates.renameInto {
		return model.MissingNamespace(named.Namespace)
	}
	return model.Missing(named.Kind, named.Ident())
}

// asNamed words absence by the caller's own name for the object, which is all that a caller who may not see it gets.
func (s *Session) asNamed(named model.Securable, err error) error {
	switch {
	case !fault.IsAbsent(err) || !s.HasMounts(named.Catalog):
		return err
	case errors.Is(err, fault.NoSuchNamespace):
		return model.MissingNamespace(named.Namespace)
	case errors.Is(err, fault.NoSuchTable), errors.Is(err, fault.NoSuchView):
		return model.Missing(named.Kind, named.Ident())
	}
	return err
}

// CheckEntry refuses a caller who has no grant in a catalog, nor in anything that it mounts.
func (s *Session) CheckEntry(ctx context.Context, catalog string) error {
	_, denial := s.caller.Authorize(ctx, policy.GetConfig, model.CatalogNamed(catalog))
	if !errors.Is(denial, fault.Forbidden) || !s.HasMounts(catalog) {
		return denial
	}
	visible, err := s.visibleMounts(ctx, catalog, maxMountHops)
	if err == nil && len(visible) == 0 {
		return denial
	}
	return err
}

// visibleMounts asks no backend, so a mount that is down affects no other.
func (s *Session) visibleMounts(ctx context.Context, catalog string, hops int) ([]string, error) {
	directory := s.caller.Directory()
	visible := []string{}
	for _, name := range slices.Sorted(maps.Keys(directory.Catalogs[catalog].Mounts)) {
		target := Resolve(directory, model.Securable{Kind: model.KindNamespace, Catalog: catalog, Namespace: model.Namespace{name}})
		allowed, err := s.caller.Allows(ctx, policy.NamespaceExists, target)
		if s.HasMounts(target.Catalog) && target.Kind == model.KindCatalog && hops > 0 {
			var inner []string
			inner, err = s.visibleMounts(ctx, target.Catalog, hops-1)
			allowed = len(inner) > 0
		}
		if err != nil {
			return nil, err
		}
		if allowed {
			visible = append(visible, name)
		}
	}
	return visible, nil
}

// MountsAt lists the mounts at a name that resolves to the top of a catalog of mounts. No backend holds such a
// place. It returns nil for any other name.
func (s *Session) MountsAt(ctx context.Context, op *policy.Operation, named model.Securable) (visible []string, err error) {
	if !s.HasMounts(named.Catalog) {
		return nil, nil
	}
	on := Resolve(s.caller.Directory(), named)
	if on.Kind != model.KindCatalog || !s.HasMounts(on.Catalog) {
		return nil, nil
	}
	err = s.Audit(ctx, op.Name, on.String(), func(*history.Entry) error {
		if err := s.CheckEntry(ctx, named.Catalog); err != nil {
			return err
		}
		visible, err = s.visibleMounts(ctx, on.Catalog, maxMountHops)
		if err == nil && len(visible) == 0 && len(named.Namespace) > 0 {
			return model.MissingNamespace(named.Namespace)
		}
		return err
	})
	return visible, err
}
