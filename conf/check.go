package conf

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

var ownerName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/-]{0,63}$`)

func sortedKeys[V any](entries map[string]V) []string { return slices.Sorted(maps.Keys(entries)) }

func (f *File) check() settings.Problems {
	problems := f.Check()
	problems.Nest(f.Server.Check(), "server")
	for _, name := range sortedKeys(f.Realms) {
		realm := f.Realms[name]
		inner := realm.Check()
		if err := model.CheckRealmName(name); err != nil {
			inner.Add("", "%v", err)
		} else if name == model.DefaultRealm {
			inner.Add("", "the top level of the file is the default realm; move these settings there")
		}
		problems.Nest(inner, "realms", name)
	}
	return problems
}

// Check finds every mistake that shows without knowing what else the realm holds.
func (r *Realm) Check() settings.Problems {
	problems := append(r.RealmSettings.Check(), r.CheckDeclaration()...)
	for _, name := range sortedKeys(r.Catalogs) {
		if catalog := r.Catalogs[name]; !catalog.IsReference() {
			problems.Nest(catalog.Check(), "catalogs", name)
		}
	}
	return problems
}

// CheckDeclaration is Check without the settings that may hold secrets, which a broker checks once it has filled in
// the stored ones.
func (r *Realm) CheckDeclaration() settings.Problems {
	var problems settings.Problems
	if !ownerName.MatchString(string(r.Owner)) || r.Owner == BuiltInOwner {
		problems.Add("owner", "an owner is up to 64 letters, digits and . _ / -, and not %q", BuiltInOwner)
	}
	for _, name := range sortedKeys(r.Principals) {
		problems.Nest(r.Principals[name].check(name), "principals", name)
	}
	catalogs := map[string]*model.CatalogSettings{}
	for _, name := range sortedKeys(r.Catalogs) {
		catalog := r.Catalogs[name]
		catalogs[name] = &catalog.CatalogSettings
		problems.Nest(catalog.checkRoles(name), "catalogs", name)
	}
	problems.Nest(r.checkMountTargets(), "catalogs")
	problems.Nest(model.CheckMountCycles(catalogs), "catalogs")
	return problems
}

func (r *Realm) checkMountTargets() settings.Problems {
	var problems settings.Problems
	names := sortedKeys(r.Catalogs)
	for _, name := range names {
		mounts := r.Catalogs[name].Mounts
		for _, point := range sortedKeys(mounts) {
			target := mounts[point].Catalog
			if _, known := r.Catalogs[target]; !known && target != "" {
				var inner settings.Problems
				inner.Add("catalog", "unknown catalog %q; to mount one that is declared elsewhere, add `%s: {}` to catalogs; otherwise, %s",
					target, target, suggest(target, names))
				problems.Nest(inner, name, "mounts", point)
			}
		}
	}
	return problems
}

func (p Principal) check(name string) settings.Problems {
	problems := checkName(name)
	if name == model.RootPrincipal {
		problems.Add("", "root is built in; its secret is root-secret")
	}
	if strings.Contains(name, ":") {
		problems.Add("", "a principal's name cannot hold a colon, which ends it in a credential; is a space missing after it?")
	}
	if p.PreviousSecret != "" && p.Secret == "" {
		problems.Add("previous-secret", "it needs the new secret beside it, as secret")
	}
	problems.Nest(checkNames(p.Roles), "roles")
	problems.Nest(checkNames(p.ActsFor), "acts-for")
	return problems
}

func (c *Catalog) checkRoles(name string) settings.Problems {
	problems := checkName(name)
	for _, roleName := range sortedKeys(c.Roles) {
		role := c.Roles[roleName]
		inner := checkName(roleName)
		inner.Nest(checkNames(role.Members), "members")
		for i := range role.Grants {
			inner.Nest(role.Grants[i].check(), "grants", strconv.Itoa(i))
		}
		problems.Nest(inner, "roles", roleName)
	}
	return problems
}

func (g *Grant) check() settings.Problems {
	var problems settings.Problems
	kind, name := g.Object()
	switch {
	case len(g.Table)+len(g.View)+len(g.Policy) > len(name):
		problems.Add("", "a grant is on one table, one view or one policy; split it")
	case name != "" && len(g.Namespace) == 0:
		problems.Add(string(kind), "a %s needs a namespace beside it, as in {namespace: [sales], %s: orders}", kind, kind)
	case strings.Contains(name, "*") || strings.Contains(g.Namespace.Key(), "*"):
		problems.Add("", "there are no wildcards; a grant on a catalog or namespace covers everything in it")
	default:
		if err := (model.Securable{Kind: kind, Namespace: g.Namespace, Name: name}).CheckShape(); err != nil {
			problems.Add("", "%v", err)
		}
	}
	if len(g.Privileges) == 0 {
		problems.Add("privileges", "name at least one, as in privileges: [TABLE_READ_DATA]")
	}
	for i, privilege := range g.Privileges {
		if !privilege.GrantableOn(kind) {
			problems.Nest(explainPrivilege(privilege, kind), "privileges", strconv.Itoa(i))
		}
	}
	return problems
}

func explainPrivilege(privilege model.Privilege, kind model.Kind) (problems settings.Problems) {
	if slices.ContainsFunc(model.PrivilegeRules, func(rule model.PrivilegeRule) bool { return rule.Name == privilege }) {
		problems.Add("", "%s cannot be granted on a %s; docs/reference/privileges.md shows where it can", privilege, kind)
	} else {
		problems.Add("", "unknown privilege %q; %s", privilege, suggest(string(privilege), model.Grantable(kind)))
	}
	return problems
}

func checkName(name string) (problems settings.Problems) {
	if err := model.CheckName(name); err != nil {
		problems.Add("", "%v", err)
	}
	return problems
}

func checkNames(names []string) (problems settings.Problems) {
	for i, name := range names {
		problems.Nest(checkName(name), strconv.Itoa(i))
	}
	return problems
}
