package policy

import (
	"sync"

	"github.com/maypok86/otter/v2"

	"icebroker/cache"
	"icebroker/internal/model"
)

// maxCallers bounds the verified tokens that are remembered for a realm.
const maxCallers = 20_000

// snapshot is one version of a realm's directory, with all that is derived from it. Nothing derived outlives it, so
// nothing needs to be invalidated.
type snapshot struct {
	realm     string
	directory *model.Directory
	index     func() *index
	callers   func() cache.Bounded[string, *Caller]
	trees     sync.Map // principal role → *node
}

func newSnapshot(realm string, directory *model.Directory) *snapshot {
	return &snapshot{
		realm: realm, directory: directory,
		index: sync.OnceValue(func() *index { return newIndex(directory) }),
		callers: sync.OnceValue(func() cache.Bounded[string, *Caller] {
			return otter.Must(&otter.Options[string, *Caller]{MaximumSize: maxCallers})
		}),
	}
}

// index inverts a directory's records, to find a principal by client id, then its roles, and then their grants.
type index struct {
	clients      map[string]*model.Principal
	roles        map[string][]string
	catalogRoles map[string][]model.RoleName
	grants       map[model.RoleName][]model.Grant
}

func newIndex(directory *model.Directory) *index {
	x := &index{
		map[string]*model.Principal{}, map[string][]string{}, map[string][]model.RoleName{}, map[model.RoleName][]model.Grant{},
	}
	for _, principal := range directory.Principals {
		x.clients[principal.ClientID] = principal
	}
	for membership := range directory.Memberships {
		x.roles[membership.Principal] = append(x.roles[membership.Principal], membership.PrincipalRole)
	}
	for assignment := range directory.Assignments {
		x.catalogRoles[assignment.PrincipalRole] = append(x.catalogRoles[assignment.PrincipalRole], assignment.RoleName)
	}
	for grant := range directory.Grants {
		x.grants[grant.RoleName] = append(x.grants[grant.RoleName], grant)
	}
	return x
}

// tree returns all that a principal role may do, with a branch for each catalog.
func (s *snapshot) tree(role string) *grantNode {
	if known, ok := s.trees.Load(role); ok {
		return known.(*grantNode)
	}
	root, x := &grantNode{}, s.index()
	for _, catalogRole := range x.catalogRoles[role] {
		for _, grant := range x.grants[catalogRole] {
			root.add(grant)
		}
	}
	known, _ := s.trees.LoadOrStore(role, root)
	return known.(*grantNode)
}
