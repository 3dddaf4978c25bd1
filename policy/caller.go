package policy

import (
	"context"
	"slices"
	"time"

	"icebroker/internal/model"
)

// Caller is an authenticated identity, as of one version of its realm. It serves one request, and never changes.
type Caller struct {
	authority *Authority
	state     *snapshot
	name      string
	actor     string
	roles     []string
	trees     []*grantNode
	service   privileges
	// actsFor holds the trees of the roles in which the caller could act for a user.
	actsFor []*grantNode
	// self says that the token was issued to the principal itself, with no limit on its roles.
	self               bool
	usesPreviousSecret bool
	verified, expires  time.Time
	// whyNoGroups is added to refusals, if an outside token lacks the claim for groups.
	whyNoGroups string
	// system marks the broker itself.
	system bool
	// alias is set for a request that came through a forward.
	alias *alias
}

func (a *Authority) newCaller(state *snapshot, name string, roles []string) *Caller {
	caller := &Caller{authority: a, state: state, name: name, roles: model.SortedSet(roles), verified: time.Now()}
	for _, role := range caller.roles {
		caller.trees = append(caller.trees, state.tree(role))
		if role == model.ServiceAdminRole {
			caller.service = servicePrivileges
		}
	}
	return caller
}

// Realm is the name of the caller's realm.
func (c *Caller) Realm() string { return c.state.realm }

// Name is the principal's name, or provider:user for an external identity.
func (c *Caller) Name() string { return c.name }

// Actor is the principal that acts for the caller, if one does.
func (c *Caller) Actor() string { return c.actor }

// Roles lists the principal roles in effect, sorted. The list is shared.
func (c *Caller) Roles() []string { return c.roles }

// Expires is when the caller's token does.
func (c *Caller) Expires() time.Time { return c.expires }

// Directory is the realm as the request sees it. It is shared, and holds secrets.
func (c *Caller) Directory() *model.Directory { return c.state.directory }

// Is reports whether the caller is that principal itself: it signed in with its newest secret and did not limit its roles.
func (c *Caller) Is(principal string) bool {
	return c.self && !c.usesPreviousSecret && c.name == principal
}

// UsesPreviousSecret reports whether the caller's token came from a secret that has been rotated out.
func (c *Caller) UsesPreviousSecret() bool { return c.usesPreviousSecret }

func (c *Caller) loadActedRoles(principal *model.Principal) {
	if !principal.MustRotate {
		for _, role := range actedRoles(principal, principal.ActsFor) {
			c.actsFor = append(c.actsFor, c.state.tree(role))
		}
	}
}

// servesUsersOf reports whether a role that the caller acts for has a grant in a catalog, or in one that it mounts.
// An engine reads a catalog's configuration as itself, before it knows any user. Mounts have no cycles.
func (c *Caller) servesUsersOf(catalog string) bool {
	found := c.state.directory.Catalogs[catalog]
	if len(c.actsFor) == 0 || found == nil {
		return false
	}
	for _, mount := range found.Mounts {
		if c.servesUsersOf(mount.Catalog) {
			return true
		}
	}
	return slices.ContainsFunc(c.actsFor, func(tree *grantNode) bool { return tree.child(model.KindCatalog, catalog) != nil })
}

func (c *Caller) accessTo(on model.Securable) (s grantedAccess) {
	for _, tree := range c.trees {
		s.walk(tree, on)
	}
	return s
}

// Filter keeps the names, of objects of one kind in parent, that the caller may see. It never changes names, and
// returns that very slice when all are visible. For model.KindCatalog, catalog and parent are ignored.
func (c *Caller) Filter(ctx context.Context, kind model.Kind, catalog string, parent model.Namespace, names []string) ([]string, error) {
	opa := c.opaFor(visibilityOperation[kind])
	if opa == nil || opa.Mode != model.OPAAlternative {
		names = c.granted(kind, catalog, parent, names)
	}
	if opa == nil || len(names) == 0 {
		return names, nil
	}
	checks := make([]opaCheck, len(names))
	for i, name := range names {
		checks[i] = newOPACheck(visibilityOperation[kind], member(kind, catalog, parent, name))
	}
	allowed, err := c.askOPA(ctx, opa, checks)
	if err != nil {
		return nil, err
	}
	return keep(names, func(i int) bool { return allowed[i] }), nil
}

func (c *Caller) granted(kind model.Kind, catalog string, parent model.Namespace, names []string) []string {
	parents := c.trees
	if kind != model.KindCatalog {
		var s grantedAccess
		parents = nil
		for _, tree := range c.trees {
			if at := s.walk(tree, container(catalog, parent)); at != nil {
				parents = append(parents, at)
			}
		}
		if s.held.hasAny(revealingPrivileges(kind)) {
			return names
		}
	}
	return keep(names, func(i int) bool {
		return slices.ContainsFunc(parents, func(at *grantNode) bool { return at.child(kind, names[i]) != nil })
	})
}

func keep(names []string, visible func(index int) bool) []string {
	kept := make([]string, 0, len(names))
	for i, name := range names {
		if visible(i) {
			kept = append(kept, name)
		}
	}
	if len(kept) == len(names) {
		return names
	}
	return kept
}

func member(kind model.Kind, catalog string, parent model.Namespace, name string) model.Securable {
	switch kind {
	case model.KindCatalog:
		return container(name, nil)
	case model.KindNamespace:
		return container(catalog, parent.Child(name))
	default:
		return model.Securable{Kind: kind, Catalog: catalog, Namespace: parent, Name: name}
	}
}
