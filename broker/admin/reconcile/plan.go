package reconcile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"icebroker/conf"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// The kinds of object in a plan.
const (
	kindSettings      = "settings"
	kindCatalog       = "catalog"
	kindPrincipal     = "principal"
	kindPrincipalRole = "principal role"
	kindCatalogRole   = "catalog role"
	kindMembership    = "membership"
	kindAssignment    = "assignment"
	kindGrant         = "grant"
)

// The actions of a Change.
const (
	Add    = "add"
	Update = "change"
	Remove = "remove"
)

// Plan describes what a file does to a realm. It holds no secret.
type Plan struct {
	Owner   model.Owner    `json:"owner"`
	Changes []Change       `json:"changes"`
	Access  []AccessChange `json:"access"`
	// Unpruned lists the owner's catalogs that the file no longer has, and that stay because Options.Prune is not set.
	Unpruned []string `json:"unpruned,omitempty"`
	// TakenOver lists what becomes the owner's. LeftAlone lists what another owner declares identically, and keeps.
	TakenOver []Object `json:"taken-over,omitempty"`
	LeftAlone []Object `json:"left-alone,omitempty"`
	// MadeThroughAPI is what the API has added beside the declared objects.
	MadeThroughAPI []Object `json:"made-through-api,omitempty"`
	// Stranded lists the tables that would have files outside their catalog's allowed locations.
	Stranded []Stranding `json:"stranded,omitempty"`
	// Warnings are about declarations that do not do what they seem to.
	Warnings []string `json:"warnings,omitempty"`
}

// Stranding counts one catalog's stranded tables, and names the first of them.
type Stranding struct {
	Catalog string        `json:"catalog"`
	Count   int           `json:"count"`
	Tables  []model.Ident `json:"tables"`
}

// Object is an entity or a link, with its owner before the plan.
type Object struct {
	Kind  string      `json:"kind"`
	Name  string      `json:"name"`
	Owner model.Owner `json:"owner,omitempty"`
}

// Change adds, changes or removes one object.
type Change struct {
	Action string        `json:"action"`
	Kind   string        `json:"kind"`
	Name   string        `json:"name"`
	Fields []FieldChange `json:"fields,omitempty"`
}

// FieldChange is one setting before and after. An absent one is nil, and a secret is settings.Masked.
type FieldChange struct {
	Key    string  `json:"key"`
	Before *string `json:"before,omitempty"`
	After  *string `json:"after,omitempty"`
}

// Masked hides both values.
func (f FieldChange) Masked() FieldChange {
	secret := settings.Setting{Secret: true}
	return FieldChange{f.Key, shown(secret, f.Before != nil), shown(secret, f.After != nil)}
}

// Differs reports whether the realm differs from the file in anything but who owns what.
func (p *Plan) Differs() bool { return len(p.Changes)+len(p.Unpruned) > 0 }

func (r *reconciliation) describe() {
	base, next, plan := r.base, r.next, r.plan
	if fields := fieldChanges(withoutOwner(base.Settings), withoutOwner(next.Settings)); len(fields) > 0 {
		plan.Changes = append(plan.Changes, Change{Update, kindSettings, "of the realm", fields})
	}
	// The plan leaves out the built-in links of a catalog that it adds or removes.
	implied := func(catalog string, builtIn bool) bool {
		return builtIn && (base.Catalogs[catalog] == nil || next.Catalogs[catalog] == nil)
	}
	plan.Changes = slices.Concat(plan.Changes,
		entityChanges(kindCatalog, base.Catalogs, next.Catalogs, catalogView),
		entityChanges(kindPrincipal, base.Principals, next.Principals, principalView),
		keyChanges(kindPrincipalRole, base.PrincipalRoles, next.PrincipalRoles, func(string) bool { return false }),
		keyChanges(kindMembership, base.Memberships, next.Memberships, model.Membership.BuiltIn),
		keyChanges(kindCatalogRole, base.CatalogRoles, next.CatalogRoles, func(n model.RoleName) bool { return n.Role == model.CatalogAdminRole }),
		keyChanges(kindAssignment, base.Assignments, next.Assignments, func(a model.Assignment) bool { return implied(a.Catalog, a.BuiltIn()) }),
		keyChanges(kindGrant, base.Grants, next.Grants, func(g model.Grant) bool { return implied(g.Catalog, g.BuiltIn()) }),
	)
	if plan.Changes == nil {
		plan.Changes = []Change{}
	}
	plan.Access = accessChanges(base, next)
	slices.Sort(plan.Unpruned)
	r.warnOfOtherOwners()
	plan.Warnings = model.SortedSet(plan.Warnings)
	for _, objects := range [][]Object{plan.TakenOver, plan.LeftAlone, plan.MadeThroughAPI} {
		slices.SortFunc(objects, func(a, b Object) int { return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name)) })
	}
}

// catalogView and principalView hold what a file can say about an entity.
func catalogView(catalog *model.Catalog) any {
	return conf.Catalog{CatalogSettings: catalog.CatalogSettings, Properties: catalog.Properties}
}

func principalView(principal *model.Principal) any {
	return conf.Principal{
		Secret: settings.Secret(principal.SecretHash), PreviousSecret: settings.Secret(principal.PreviousSecretHash),
		ActsFor: model.SortedSet(principal.ActsFor),
	}
}

func entityChanges[T any](kind string, base, next map[string]*T, view func(*T) any) []Change {
	var changes []Change
	for name, entity := range next {
		if old := base[name]; old == nil {
			changes = append(changes, Change{Add, kind, name, fieldChanges(nil, view(entity))})
		} else if old != entity {
			if fields := fieldChanges(view(old), view(entity)); len(fields) > 0 {
				changes = append(changes, Change{Update, kind, name, fields})
			}
		}
	}
	for name := range base {
		if next[name] == nil {
			changes = append(changes, Change{Action: Remove, Kind: kind, Name: name})
		}
	}
	return byName(changes)
}

func keyChanges[K comparable, V any](kind string, base, next map[K]V, hidden func(K) bool) []Change {
	var changes []Change
	collect := func(action string, in, notIn map[K]V) {
		for key := range in {
			if _, found := notIn[key]; !found && !hidden(key) {
				changes = append(changes, Change{Action: action, Kind: kind, Name: fmt.Sprint(key)})
			}
		}
	}
	collect(Add, next, base)
	collect(Remove, base, next)
	return byName(changes)
}

func byName(changes []Change) []Change {
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Name, b.Name) })
	return changes
}

func fieldChanges(before, after any) []FieldChange {
	old, next := settings.Flatten(before), settings.Flatten(after)
	all := maps.Clone(old)
	maps.Copy(all, next)
	var changes []FieldChange
	for _, key := range slices.Sorted(maps.Keys(all)) {
		was, had := old[key]
		is, has := next[key]
		if had != has || was != is {
			changes = append(changes, FieldChange{key, shown(was, had), shown(is, has)})
		}
	}
	return changes
}

func shown(setting settings.Setting, present bool) *string {
	switch {
	case !present:
		return nil
	case setting.Secret:
		return new(settings.Masked)
	}
	return &setting.Text
}
