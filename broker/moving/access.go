package moving

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"icebroker/internal/model"
	"icebroker/policy"
)

// AccessChange is how someone's grants on the new names differ from those on the old. Privileges are gained at once, and
// lost when the forwards are removed.
type AccessChange struct {
	// Who is a principal, or provider:group.
	Who        string   `json:"who"`
	Gains      bool     `json:"gains"`
	Privileges []string `json:"privileges"`
	// Objects counts those on which this is so, and Example is the new name of one.
	Objects int             `json:"objects"`
	Example model.Securable `json:"example"`
}

type accessTally struct {
	system *policy.Caller
	// granted holds the objects with grants of their own. All others of a kind in one namespace have the same holders.
	granted map[model.ObjectKey]bool

	mu    sync.Mutex
	held  map[model.ObjectKey]map[string][]string
	found map[string]*AccessChange
}

func newAccessTally(system *policy.Caller) *accessTally {
	a := &accessTally{system: system, granted: map[model.ObjectKey]bool{}, held: map[model.ObjectKey]map[string][]string{}, found: map[string]*AccessChange{}}
	for grant := range system.Directory().Grants {
		a.granted[grant.On().Key()] = true
	}
	return a
}

func (a *accessTally) privileges(on model.Securable) map[string][]string {
	key := on.Key()
	if !a.granted[key] {
		key.Name = ""
	}
	if a.held[key] == nil {
		a.held[key] = map[string][]string{}
		for _, holder := range a.system.Who(on).Holders {
			a.held[key][cmp.Or(holder.Principal, holder.Group)] = holder.Privileges
		}
	}
	return a.held[key]
}

func (a *accessTally) add(from, to model.Securable) {
	a.mu.Lock()
	defer a.mu.Unlock()
	tally := func(more, less map[string][]string, gains bool) {
		for who, privileges := range more {
			privileges = slices.DeleteFunc(slices.Clone(privileges), func(name string) bool { return slices.Contains(less[who], name) })
			if len(privileges) == 0 {
				continue
			}
			key := strings.Join(append([]string{who, strconv.FormatBool(gains)}, privileges...), "\x00")
			a.found[key] = cmp.Or(a.found[key], &AccessChange{Who: who, Gains: gains, Privileges: withoutImplied(privileges), Example: to})
			a.found[key].Objects++
		}
	}
	before, after := a.privileges(from), a.privileges(to)
	tally(after, before, true)
	tally(before, after, false)
}

// withoutImplied keeps the privileges that none of the others gives.
func withoutImplied(privileges []string) []string {
	var implied []string
	for _, rule := range model.PrivilegeRules {
		if slices.Contains(privileges, string(rule.Name)) {
			implied = append(implied, strings.Fields(rule.Implies)...)
		}
	}
	return slices.DeleteFunc(slices.Clone(privileges), func(name string) bool { return slices.Contains(implied, name) })
}

// changes returns nil for a nil tally.
func (a *accessTally) changes() (all []AccessChange) {
	if a == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(a.found)) {
		all = append(all, *a.found[key])
	}
	return all
}
