// Package reconcile works out what a realm's directory becomes under one owner's file, and describes the difference.
//
// Reconcile returns the new directory and a Plan, which lists each Change and who gains or loses access. Export goes the
// other way, from a directory to a file. A Version is the digest of a file, by which replicas agree on whose file is in
// force. The package touches no store, and Reconcile changes none of its arguments.
//
// It may import conf, policy and internal.
package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"icebroker/conf"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy/directory"
)

// Options say how far a file may go.
type Options struct {
	// Prune removes the owner's catalogs that the file no longer has. Otherwise they stay, without its grants.
	Prune bool
	// TakeOver lets the file have what it declares, whoever owns it and however it differs.
	TakeOver bool
	// WithoutSecrets is for a plan whose file has settings.Masked for every secret. One that is not stored is taken
	// to come with the real file.
	WithoutSecrets bool
	// Admit fills in a catalog's stored secrets and may refuse its settings. old is nil for a new catalog. Without
	// it, the file is trusted like the server's own.
	Admit func(old, next *model.CatalogSettings) (*model.CatalogSettings, settings.Problems)
}

// reconciliation is one call of Reconcile. It edits next, which starts as a copy of base.
type reconciliation struct {
	Options
	base, next *model.Directory
	declared   *conf.Realm
	owner      model.Owner
	plan       *Plan
	conflicts  []string
}

// Reconcile returns the directory that base becomes, and the plan that leads there. It fails, with every reason, if
// the file contradicts what others own. declared must have passed its Check.
func Reconcile(base *model.Directory, declared *conf.Realm, options Options) (*model.Directory, *Plan, error) {
	r := &reconciliation{Options: options, base: base, next: base.Clone(), declared: declared, owner: declared.Owner}
	r.plan = &Plan{Owner: r.owner}
	if r.Admit == nil {
		r.Admit = admitTrusted
	}
	r.settings()
	r.principals()
	r.catalogs()
	r.checkMounts()
	if len(r.conflicts) == 0 {
		r.links()
	}
	if len(r.conflicts) > 0 {
		slices.Sort(r.conflicts)
		return nil, nil, fault.Validation.New("%s", strings.Join(slices.Compact(r.conflicts), "\n"))
	}
	if err := directory.Complete(base, r.next); err != nil {
		return nil, nil, err
	}
	r.describe()
	return r.next, r.plan, nil
}

func (r *reconciliation) conflict(format string, args ...any) {
	r.conflicts = append(r.conflicts, fmt.Sprintf(format, args...))
}

// takeOwnership reports whether the file gets an existing object that it declares, and notes the outcome in the plan.
func (r *reconciliation) takeOwnership(kind string, name any, holder model.Owner, differs bool) bool {
	switch {
	case holder == r.owner:
		return true
	case r.owner == conf.BuiltInOwner:
		return false
	case r.TakeOver || holder == conf.BuiltInOwner || holder == "" && !differs:
		r.plan.TakenOver = append(r.plan.TakenOver, Object{kind, fmt.Sprint(name), holder})
		return true
	case differs:
		r.conflict("%s %v was %s, with other settings; use another name, or take it with `icebroker apply --take-over`", kind, name, origin(holder))
	default:
		r.plan.LeftAlone = append(r.plan.LeftAlone, Object{kind, fmt.Sprint(name), holder})
	}
	return false
}

func origin(owner model.Owner) string {
	if owner == "" {
		return "made through the API"
	}
	return "declared by the owner " + string(owner)
}

func (r *reconciliation) settings() {
	old := r.base.Settings
	if len(fieldChanges(nil, withoutOwner(&r.declared.RealmSettings))) == 0 {
		if old != nil && old.Owner == r.owner {
			r.next.Settings = nil
		}
		return
	}
	const name = "of the realm"
	next, problems := r.declared.WithStoredSecrets(old)
	if !r.awaitsSecrets(kindSettings, name, problems) && (!r.requireValid(kindSettings, name, problems) || !r.requireValid(kindSettings, name, next.Check())) {
		return
	}
	if old == nil || r.takeOwnership(kindSettings, name, old.Owner, len(fieldChanges(withoutOwner(old), withoutOwner(next))) > 0) {
		r.next.Settings = next
	}
}

func withoutOwner(realm *model.RealmSettings) model.RealmSettings {
	if realm == nil {
		return model.RealmSettings{}
	}
	bare := *realm
	bare.Owner = ""
	return bare
}

// requireValid turns each problem into a conflict, and reports whether there was none.
func (r *reconciliation) requireValid(kind, name string, problems settings.Problems) bool {
	for _, problem := range problems {
		r.conflict("%s %s: %s: %s", kind, name, strings.Join(problem.Path, "."), problem.Message)
	}
	return len(problems) == 0
}

func (r *reconciliation) principals() {
	maps.DeleteFunc(r.next.Principals, func(name string, principal *model.Principal) bool {
		_, declared := r.declared.Principals[name]
		return principal.Owner == r.owner && !declared
	})
	for name, declared := range r.declared.Principals {
		old, next := r.base.Principals[name], model.Principal{}
		if old != nil {
			next = *old
		}
		if declared.Secret == "" && len(declared.ActsFor) == 0 && old != nil && old.Owner != r.owner && !r.TakeOver {
			continue // the file only gives roles to someone else's principal
		}
		r.setSecrets(name, &next, declared)
		next.Owner, next.ActsFor = r.owner, model.SortedSet(declared.ActsFor)
		if old == nil || r.takeOwnership(kindPrincipal, name, old.Owner, len(fieldChanges(principalView(old), principalView(&next))) > 0) {
			r.next.Principals[name] = &next
		}
	}
}

func (r *reconciliation) catalogs() {
	for name, declared := range r.declared.Catalogs {
		switch old := r.base.Catalogs[name]; {
		case !declared.IsReference():
			r.declareCatalog(name, old, &declared)
		case old == nil:
			r.conflict("catalog %s does not exist; to create it, give it storage, a connection or mounts", name)
		case old.Owner == r.owner && len(fieldChanges(nil, catalogView(old))) > 0:
			r.conflict("catalog %s belongs to this owner, and the file has no settings for it; is one of its files missing?", name)
		}
	}
	for name, old := range r.base.Catalogs {
		if _, declared := r.declared.Catalogs[name]; declared || old.Owner != r.owner {
			continue
		}
		if r.Prune {
			delete(r.next.Catalogs, name)
		} else {
			r.plan.Unpruned = append(r.plan.Unpruned, name)
		}
	}
}

func (r *reconciliation) declareCatalog(name string, old *model.Catalog, declared *conf.Catalog) {
	var before *model.CatalogSettings
	if old != nil {
		before = &old.CatalogSettings
	}
	admitted, problems := declared.WithStoredSecrets(before)
	if !r.awaitsSecrets(kindCatalog, name, problems) {
		if admitted, problems = r.Admit(before, &declared.CatalogSettings); !r.requireValid(kindCatalog, name, problems) {
			return
		}
	}
	next := &model.Catalog{Entity: model.Entity{Owner: r.owner, Properties: maps.Clone(declared.Properties)}, CatalogSettings: *admitted}
	for key, value := range next.Properties {
		// An export masks the properties that look like secrets.
		if value != settings.Masked {
			continue
		}
		if old != nil && old.Properties[key] != "" {
			next.Properties[key] = old.Properties[key]
		} else if !r.WithoutSecrets {
			r.conflict("catalog %s: properties.%s: give the value again; none is stored", name, key)
			return
		}
	}
	if old == nil || r.takeOwnership(kindCatalog, name, old.Owner, len(fieldChanges(catalogView(old), catalogView(next))) > 0) {
		r.next.Catalogs[name] = next
	}
}

func admitTrusted(old, next *model.CatalogSettings) (*model.CatalogSettings, settings.Problems) {
	next, problems := next.WithStoredSecrets(old)
	if len(problems) == 0 {
		problems = next.Check()
	}
	return next, problems
}

// checkMounts checks the mounts of all owners' catalogs together. A file's own check sees only its own.
func (r *reconciliation) checkMounts() {
	catalogs := map[string]*model.CatalogSettings{}
	for name, catalog := range r.next.Catalogs {
		catalogs[name] = &catalog.CatalogSettings
	}
	if err := directory.CheckMountedCatalogs(r.base, r.next); err != nil {
		r.conflict("%s", fault.From(err).Message)
	}
	for _, problem := range model.CheckMountCycles(catalogs) {
		r.conflict("catalog %s: %s", problem.Path[0], problem.Message)
	}
}
