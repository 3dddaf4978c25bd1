package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/directory"
)

// Limits on what the API stores. Every replica holds a realm's directory in memory.
const (
	maxEntityName       = 256 // characters, as in Polaris's API
	maxEntityProperties = 64 << 10
)

// PropertyUpdate replaces the properties of a principal or a role.
type PropertyUpdate struct {
	// Version is the one that the caller last saw.
	Version int
	// Properties are left alone if nil.
	Properties map[string]string
}

type entity[T any] interface {
	*T
	Common() *model.Entity
}

// entities is one of a directory's maps of named objects, with the rules that all of them share.
type entities[K comparable, T any, P entity[T]] struct {
	noun string
	in   func(*model.Directory) map[K]P
	// shown removes what a caller must not see from a copy.
	shown func(T) T
}

var (
	principals = entities[string, model.Principal, *model.Principal]{
		"principal", func(d *model.Directory) map[string]*model.Principal { return d.Principals },
		func(p model.Principal) model.Principal { p.SecretHash, p.PreviousSecretHash = "", ""; return p },
	}
	principalRoles = entities[string, model.PrincipalRole, *model.PrincipalRole]{
		"principal role", func(d *model.Directory) map[string]*model.PrincipalRole { return d.PrincipalRoles },
		func(r model.PrincipalRole) model.PrincipalRole { return r },
	}
	catalogRoles = entities[model.RoleName, model.CatalogRole, *model.CatalogRole]{
		"catalog role", func(d *model.Directory) map[model.RoleName]*model.CatalogRole { return d.CatalogRoles },
		func(r model.CatalogRole) model.CatalogRole { return r },
	}
	catalogEntities = entities[string, model.Catalog, *model.Catalog]{
		"catalog", func(d *model.Directory) map[string]*model.Catalog { return d.Catalogs }, MaskCatalog,
	}
)

func (e entities[K, T, P]) find(realm *model.Directory, key K) (P, error) {
	if found := e.in(realm)[key]; found != nil {
		return found, nil
	}
	return nil, fault.NotFound.New("The %s %v does not exist", e.noun, key)
}

func (e entities[K, T, P]) exists(realm *model.Directory, key K) error {
	_, err := e.find(realm, key)
	return err
}

func (e entities[K, T, P]) show(realm *model.Directory, key K) (shown T, err error) {
	found, err := e.find(realm, key)
	if err == nil {
		shown = e.shown(*found)
	}
	return shown, err
}

func (e entities[K, T, P]) get(ctx context.Context, s Session, t Task, key K) (T, error) {
	return Run(ctx, s, t, func(realm *model.Directory) (T, error) { return e.show(realm, key) })
}

// where lists the entities whose keys are wanted, by name.
func (e entities[K, T, P]) where(realm *model.Directory, wanted func(K) bool) []T {
	found := []T{}
	for key, one := range e.in(realm) {
		if wanted(key) {
			found = append(found, e.shown(*one))
		}
	}
	slices.SortFunc(found, func(a, b T) int { return strings.Compare(P(&a).Common().Name, P(&b).Common().Name) })
	return found
}

func (e entities[K, T, P]) list(ctx context.Context, s Session, op *policy.Operation) ([]T, error) {
	return Run(ctx, s, InRealm(op), func(realm *model.Directory) ([]T, error) {
		return e.where(realm, func(K) bool { return true }), nil
	})
}

// save runs an edit of one entity, and returns the entity as stored.
func (e entities[K, T, P]) save(ctx context.Context, s Session, t Task, key K, edit func(*model.Directory) error) (saved T, err error) {
	realm, err := s.runEdit(ctx, t, edit)
	if err != nil {
		return saved, err
	}
	return e.show(realm, key)
}

func (e entities[K, T, P]) create(ctx context.Context, s Session, t Task, key K, made T) (T, error) {
	return e.save(ctx, s, t, key, func(realm *model.Directory) error { return e.add(realm, key, made) })
}

func (e entities[K, T, P]) add(realm *model.Directory, key K, made T) error {
	common := P(&made).Common()
	if e.in(realm)[key] != nil {
		return fault.AlreadyExists.New("The %s %v already exists", e.noun, key)
	}
	if err := CheckEntityName(common.Name); err != nil {
		return err
	}
	common.Owner = ""
	e.in(realm)[key] = &made
	return checkProperties(common.Properties)
}

// CheckEntityName refuses a name that no new principal, role or catalog may have.
func CheckEntityName(name string) error {
	if utf8.RuneCountInString(name) > maxEntityName || strings.HasPrefix(strings.ToLower(strings.TrimSpace(name)), "system$") {
		return fault.BadRequest.New("A name has at most %d characters, and does not start with system$", maxEntityName)
	}
	return model.CheckName(name)
}

// replace changes a copy of an entity that no file owns. A version of 0 matches any.
func (e entities[K, T, P]) replace(realm *model.Directory, key K, version int, change func(P) error) error {
	old, err := e.find(realm, key)
	if err != nil {
		return err
	}
	if err := refuseOwned(old.Common().Owner, e.noun, key); err != nil {
		return err
	}
	if current := old.Common().Version; version != 0 && version != current {
		return fault.CommitFailed.New("The %s %v is at version %d, not %d; read it again", e.noun, key, current, version)
	}
	changed := P(new(*old))
	if err := change(changed); err != nil {
		return err
	}
	e.in(realm)[key] = changed
	return checkProperties(changed.Common().Properties)
}

func (e entities[K, T, P]) update(ctx context.Context, s Session, t Task, key K, update PropertyUpdate) (T, error) {
	return e.save(ctx, s, t, key, func(realm *model.Directory) error {
		return e.replace(realm, key, update.Version, func(changed P) error {
			if update.Properties != nil {
				changed.Common().Properties = update.Properties
			}
			return nil
		})
	})
}

// remove deletes an entity with its links and grants, unless it is built in or a file declares any of that.
func (e entities[K, T, P]) remove(realm *model.Directory, key K) error {
	old, err := e.find(realm, key)
	if err != nil {
		return err
	}
	before := realm.Clone()
	delete(e.in(realm), key)
	if err := directory.Complete(before, realm); err != nil {
		return err
	}
	if e.in(realm)[key] != nil {
		return fault.BadRequest.New("The %s %v is built in, and cannot be deleted", e.noun, key)
	}
	owner := func(owner model.Owner) model.Owner { return owner }
	return cmp.Or(
		refuseOwned(old.Common().Owner, e.noun, key),
		refuseOwnedRemovals("catalog role", before.CatalogRoles, realm.CatalogRoles, func(r *model.CatalogRole) model.Owner { return r.Owner }),
		refuseOwnedRemovals("membership", before.Memberships, realm.Memberships, owner),
		refuseOwnedRemovals("assignment", before.Assignments, realm.Assignments, owner),
		refuseOwnedRemovals("grant", before.Grants, realm.Grants, owner),
	)
}

func (e entities[K, T, P]) delete(ctx context.Context, s Session, t Task, key K) error {
	return s.runEditWithoutResult(ctx, t, func(realm *model.Directory) error { return e.remove(realm, key) })
}

// refuseOwnedRemovals fails if something that a file declares is in before and not in after.
func refuseOwnedRemovals[K comparable, V any](noun string, before, after map[K]V, ownerOf func(V) model.Owner) error {
	for key, value := range before {
		if _, kept := after[key]; !kept && ownerOf(value) != "" {
			return refuseOwned(ownerOf(value), noun, key)
		}
	}
	return nil
}

// link adds a membership, an assignment or a grant. One that is there keeps its owner.
func link[K comparable](links map[K]model.Owner, key K) {
	if _, present := links[key]; !present {
		links[key] = ""
	}
}

func unlink[K comparable](noun string, links map[K]model.Owner, key K) error {
	owner, present := links[key]
	if !present {
		return fault.NotFound.New("The %s %v does not exist", noun, key)
	}
	delete(links, key)
	return refuseOwned(owner, noun, key)
}

func linked[K comparable](links map[K]model.Owner, key K) bool {
	_, present := links[key]
	return present
}

func checkProperties(properties map[string]string) error {
	if model.PropertiesSize(properties) > maxEntityProperties {
		return fault.BadRequest.New("The properties of a catalog, principal or role may have at most %d bytes", maxEntityProperties)
	}
	return nil
}
