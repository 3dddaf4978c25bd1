package policy

import (
	"strings"

	"icebroker/internal/model"
)

// privileges is a set, with one bit for each of model.PrivilegeRules.
type privileges [2]uint64

func (p privileges) with(other privileges) privileges {
	return privileges{p[0] | other[0], p[1] | other[1]}
}

func (p privileges) without(other privileges) privileges {
	return privileges{p[0] &^ other[0], p[1] &^ other[1]}
}

func (p privileges) empty() bool { return p == privileges{} }

func (p privileges) hasAll(other privileges) bool { return other.without(p).empty() }

func (p privileges) hasAny(other privileges) bool { return p.without(other) != p }

func (p privileges) names() []string {
	names := []string{}
	for i, rule := range model.PrivilegeRules {
		if p.hasAny(bit(i)) {
			names = append(names, string(rule.Name))
		}
	}
	return names
}

func bit(index int) (set privileges) {
	set[index/64] = 1 << (index % 64)
	return set
}

// named is the set of the privileges in a list with spaces between the names.
func named(list string) (set privileges) {
	for name := range strings.FieldsSeq(list) {
		one := matching(func(candidate string) bool { return candidate == name })
		if one.empty() {
			panic("unknown privilege " + name)
		}
		set = set.with(one)
	}
	return set
}

func prefixed(prefix string) privileges {
	return matching(func(name string) bool { return strings.HasPrefix(name, prefix) })
}

func matching(match func(name string) bool) (set privileges) {
	for i, rule := range model.PrivilegeRules {
		if match(string(rule.Name)) {
			set = set.with(bit(i))
		}
	}
	return set
}

// implied maps each privilege to itself and all that it implies.
var implied = func() map[model.Privilege]privileges {
	all := map[model.Privilege]privileges{}
	for i, rule := range model.PrivilegeRules {
		all[rule.Name] = closure(i)
	}
	return all
}()

func closure(index int) privileges {
	set, direct := bit(index), named(model.PrivilegeRules[index].Implies)
	for i := range model.PrivilegeRules {
		if direct.hasAny(bit(i)) {
			set = set.with(closure(i))
		}
	}
	return set
}

var (
	servicePrivileges   = implied["SERVICE_MANAGE_ACCESS"]
	tablePrivileges     = prefixed("TABLE_")
	viewPrivileges      = prefixed("VIEW_")
	policyPrivileges    = prefixed("POLICY_")
	namespacePrivileges = prefixed("NAMESPACE_").with(tablePrivileges).with(viewPrivileges).with(policyPrivileges)
)

// revealingPrivileges returns the privileges that make an object of a kind visible. Holding any one is enough.
func revealingPrivileges(kind model.Kind) privileges {
	switch kind {
	case model.KindTable:
		return tablePrivileges
	case model.KindView:
		return viewPrivileges
	case model.KindPolicy:
		return policyPrivileges
	default:
		return namespacePrivileges
	}
}

// privilegesOn returns the privileges that allow something on an object of a kind, or on what it holds.
func privilegesOn(kind model.Kind) privileges {
	if kind == model.KindCatalog {
		return namespacePrivileges.with(prefixed("CATALOG_"))
	}
	return revealingPrivileges(kind)
}

// Effects lists all that a privilege allows on an object of a kind, with what it implies.
func Effects(privilege model.Privilege, kind model.Kind) []string {
	return implied[privilege].without(implied[privilege].without(privilegesOn(kind))).names()
}
