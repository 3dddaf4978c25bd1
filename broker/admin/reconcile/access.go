package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"icebroker/internal/model"
)

// The directions of an AccessChange.
const (
	Gain = "gain"
	Lose = "lose"
)

// AccessChange says that some principals and principal roles gain or lose some privileges. One that they also hold
// in another way, through a wider grant or another role, is neither gained nor lost.
type AccessChange struct {
	Direction      string   `json:"direction"`
	Principals     []string `json:"principals"`
	PrincipalRoles []string `json:"principal-roles"`
	// Privileges read like "TABLE_READ_DATA on table lake.sales.orders".
	Privileges []string `json:"privileges"`
}

func accessChanges(base, next *model.Directory) []AccessChange {
	before, after := newAccessIndex(base), newAccessIndex(next)
	return append(after.accessNotIn(before, Gain), before.accessNotIn(after, Lose)...)
}

// subject is a principal or a principal role.
type subject struct {
	name   string
	isRole bool
}

// administrators stands for the privileges of service_admin, which no grant holds.
var administrators = model.Grant{Privilege: "SERVICE_MANAGE_ACCESS"}

// accessIndex indexes who holds what in one directory.
type accessIndex struct {
	grants  map[model.Grant]model.Owner
	holders map[model.RoleName][]subject
	roles   map[subject]map[model.RoleName]bool
	// grantees maps a grant, with its role left empty, to the roles that have it.
	grantees map[model.Grant][]string
	// sets numbers each distinct list of grantees, so that work on it is done once.
	sets  map[model.Grant]int
	setID map[string]int
}

func newAccessIndex(d *model.Directory) *accessIndex {
	r := &accessIndex{
		grants: d.Grants, holders: map[model.RoleName][]subject{}, roles: map[subject]map[model.RoleName]bool{},
		sets: map[model.Grant]int{}, setID: map[string]int{},
	}
	members := map[string][]subject{}
	for link := range d.Memberships {
		members[link.PrincipalRole] = append(members[link.PrincipalRole], subject{name: link.Principal})
	}
	assign := func(principalRole string, role model.RoleName) {
		for _, who := range append(slices.Clip(members[principalRole]), subject{principalRole, true}) {
			if r.roles[who] == nil {
				r.roles[who] = map[model.RoleName]bool{}
			}
			if !r.roles[who][role] {
				r.roles[who][role], r.holders[role] = true, append(r.holders[role], who)
			}
		}
	}
	assign(model.ServiceAdminRole, administrators.RoleName)
	for link := range d.Assignments {
		assign(link.PrincipalRole, link.RoleName)
	}
	return r
}

// accessNotIn lists the access that r gives and other does not.
func (r *accessIndex) accessNotIn(other *accessIndex, direction string) []AccessChange {
	hasNewHolders := map[model.RoleName]bool{}
	for role, holders := range r.holders {
		hasNewHolders[role] = slices.ContainsFunc(holders, func(who subject) bool { return !other.roles[who][role] })
	}
	byCoverage, byPeople := map[string]*AccessChange{}, map[string]*AccessChange{}
	consider := func(grant model.Grant) {
		covering, coverage := other.covering(grant)
		change, known := byCoverage[coverage]
		if !known {
			change = r.holdersWithout(grant.RoleName, other, covering, direction)
			people := fmt.Sprintf("%q %q", change.Principals, change.PrincipalRoles)
			if byPeople[people] == nil {
				byPeople[people] = change
			}
			change = byPeople[people]
			byCoverage[coverage] = change
		}
		change.Privileges = append(change.Privileges, describePrivilege(grant))
	}
	if hasNewHolders[administrators.RoleName] {
		consider(administrators)
	}
	for grant := range r.grants {
		if _, common := other.grants[grant]; !common || hasNewHolders[grant.RoleName] {
			consider(grant)
		}
	}
	changes := []AccessChange{}
	for _, people := range slices.Sorted(maps.Keys(byPeople)) {
		if change := byPeople[people]; len(change.Principals)+len(change.PrincipalRoles) > 0 {
			change.Privileges = model.SortedSet(change.Privileges)
			changes = append(changes, *change)
		}
	}
	return changes
}

// covering finds the roles that have a grant's privilege, by the same grant or a wider one, as several sorted lists.
// Two grants of one role get the same key if they get the same lists.
func (r *accessIndex) covering(grant model.Grant) (roles [][]string, key string) {
	if grant == administrators {
		return [][]string{{administrators.Role}}, ""
	}
	r.indexGrantees()
	coverage := []byte(grant.Catalog + "\x00" + grant.Role + "\x00")
	for _, wider := range enclosing(grant) {
		for _, wider.Privilege = range impliedBy[grant.Privilege] {
			if grantees := r.grantees[wider]; grantees != nil {
				roles, coverage = append(roles, grantees), fmt.Append(coverage, r.granteeSetID(wider), " ")
			}
		}
	}
	return roles, string(coverage)
}

// indexGrantees builds the index on first use, so that a plan without changes never pays for it.
func (r *accessIndex) indexGrantees() {
	if r.grantees != nil {
		return
	}
	r.grantees = make(map[model.Grant][]string, len(r.grants))
	for grant := range r.grants {
		role := grant.Role
		grant.Role = ""
		r.grantees[grant] = append(r.grantees[grant], role)
	}
}

func (r *accessIndex) granteeSetID(grant model.Grant) int {
	if r.sets[grant] == 0 {
		slices.Sort(r.grantees[grant])
		content := strings.Join(r.grantees[grant], "\x00")
		if r.setID[content] == 0 {
			r.setID[content] = len(r.setID) + 1
		}
		r.sets[grant] = r.setID[content]
	}
	return r.sets[grant]
}

// holdersWithout names the holders of a role who have none of the covering roles in other.
func (r *accessIndex) holdersWithout(role model.RoleName, other *accessIndex, covering [][]string, direction string) *AccessChange {
	change := &AccessChange{Direction: direction, Principals: []string{}, PrincipalRoles: []string{}}
	for _, who := range r.holders[role] {
		switch {
		case slices.ContainsFunc(covering, func(roles []string) bool { return other.holdsAny(who, role.Catalog, roles) }):
		case who.isRole:
			change.PrincipalRoles = append(change.PrincipalRoles, who.name)
		default:
			change.Principals = append(change.Principals, who.name)
		}
	}
	slices.Sort(change.Principals)
	slices.Sort(change.PrincipalRoles)
	return change
}

// holdsAny reports whether a subject holds one of some roles in a catalog. It walks the shorter of the two lists.
func (r *accessIndex) holdsAny(who subject, catalog string, sorted []string) bool {
	held := r.roles[who]
	if len(sorted) <= len(held) {
		return slices.ContainsFunc(sorted, func(role string) bool { return held[model.RoleName{Catalog: catalog, Role: role}] })
	}
	for role := range held {
		if _, found := slices.BinarySearch(sorted, role.Role); found && role.Catalog == catalog {
			return true
		}
	}
	return false
}

// enclosing lists a grant's object and those above it, as grants to no role.
func enclosing(grant model.Grant) []model.Grant {
	on := grant.On()
	all := []model.Grant{model.NewGrant("", "", model.Securable{Kind: model.KindCatalog, Catalog: on.Catalog})}
	for depth := range on.Namespace {
		all = append(all, model.NewGrant("", "", model.Securable{Kind: model.KindNamespace, Catalog: on.Catalog, Namespace: on.Namespace[:depth+1]}))
	}
	if on.Name != "" {
		all = append(all, model.NewGrant("", "", on))
	}
	return all
}

func describePrivilege(grant model.Grant) string {
	if grant == administrators {
		return string(grant.Privilege) + " on the realm"
	}
	return string(grant.Privilege) + " on " + string(grant.Kind) + " " + grant.On().String()
}

// impliedBy maps each privilege to all that imply it, directly or not, and to itself.
var impliedBy = func() map[model.Privilege][]model.Privilege {
	implies := map[model.Privilege]string{}
	for _, rule := range model.PrivilegeRules {
		implies[rule.Name] = rule.Implies
	}
	all := map[model.Privilege][]model.Privilege{}
	var spread func(giver, given model.Privilege)
	spread = func(giver, given model.Privilege) {
		if !slices.Contains(all[given], giver) {
			all[given] = append(all[given], giver)
			for name := range strings.FieldsSeq(implies[given]) {
				spread(giver, model.Privilege(name))
			}
		}
	}
	for _, rule := range model.PrivilegeRules {
		spread(rule.Name, rule.Name)
	}
	return all
}()
