package policy

import "icebroker/internal/model"

// grantNode is one object in a tree of a role's grants. The tree holds only objects with a grant on or beneath them, so
// a nil node means that there is no such grant.
type grantNode struct {
	granted  privileges
	children map[childKey]*grantNode
}

type childKey struct {
	kind model.Kind
	name string
}

func (n *grantNode) add(grant model.Grant) {
	n = n.ensureChild(childKey{model.KindCatalog, grant.Catalog})
	for _, level := range model.NamespaceFromKey(grant.Namespace) {
		n = n.ensureChild(childKey{model.KindNamespace, level})
	}
	if grant.Name != "" {
		n = n.ensureChild(childKey{grant.Kind, grant.Name})
	}
	n.granted = n.granted.with(implied[grant.Privilege])
}

func (n *grantNode) ensureChild(to childKey) *grantNode {
	if n.children == nil {
		n.children = map[childKey]*grantNode{}
	}
	if n.children[to] == nil {
		n.children[to] = &grantNode{}
	}
	return n.children[to]
}

func (n *grantNode) child(kind model.Kind, name string) *grantNode {
	if n == nil {
		return nil
	}
	return n.children[childKey{kind, name}]
}

// grantedAccess is what grants give a caller on one object.
type grantedAccess struct {
	// held comes from grants on the object and above it, and catalogWide from grants on the catalog.
	held, catalogWide privileges
	inCatalog         bool
	hasGrantAtOrBelow bool
}

// walk adds what one tree gives on an object, and returns the object's node.
func (a *grantedAccess) walk(root *grantNode, on model.Securable) *grantNode {
	at := a.inherit(root.child(model.KindCatalog, on.Catalog))
	if at == nil {
		return nil
	}
	a.inCatalog, a.catalogWide = true, a.catalogWide.with(at.granted)
	for _, level := range on.Namespace {
		at = a.inherit(at.child(model.KindNamespace, level))
	}
	if on.Name != "" {
		at = a.inherit(at.child(on.Kind, on.Name))
	}
	a.hasGrantAtOrBelow = a.hasGrantAtOrBelow || at != nil
	return at
}

func (a *grantedAccess) inherit(at *grantNode) *grantNode {
	if at != nil {
		a.held = a.held.with(at.granted)
	}
	return at
}

// sees reports whether the caller may know that the object exists.
func (a *grantedAccess) sees(kind model.Kind) bool {
	return a.hasGrantAtOrBelow || a.held.hasAny(revealingPrivileges(kind))
}

// container is the namespace at a path, or the catalog if the path is empty.
func container(catalog string, namespace model.Namespace) model.Securable {
	if len(namespace) == 0 {
		return model.Securable{Kind: model.KindCatalog, Catalog: catalog}
	}
	return model.Securable{Kind: model.KindNamespace, Catalog: catalog, Namespace: namespace}
}

// anchor returns the object whose grants decide an operation, and which the caller must be able to see. It is the
// operation's own object or one that contains it: a create is decided by the namespace, for example.
func (o *Operation) anchor(on model.Securable) model.Securable {
	switch {
	case on.Name != "" && o.rule != onParent && o.rule != onCatalog:
		return on
	case on.Kind == model.KindNamespace && len(on.Namespace) > 0 && o.rule == onParent:
		return container(on.Catalog, on.Namespace.Parent())
	default:
		return container(on.Catalog, on.Namespace)
	}
}
