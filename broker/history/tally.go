package history

import (
	"crypto/rand"
	"fmt"
	"hash/fnv"
	"strings"

	"icebroker/internal/model"
)

// In each minute, a replica keeps so many of one principal's unsuccessful requests singly, and counts further ones
// under so many different objects. Past both it counts them by operation and catalog. Strangers share one allowance.
const (
	singleFailures   = 100
	distinctFailures = 1000
)

// countedPrefix starts the ID of an entry that stands for all its likes in a minute.
const countedPrefix = "+"

func (e *Entry) isCounted() bool { return strings.HasPrefix(e.ID, countedPrefix) }

// likeness is what entries that are counted together have in common.
type likeness struct {
	minute                                           int64
	realm, principal, actor, clientID, address       string
	operation, object, uuid, catalog, outcome, error string
	roles                                            uint64
	credential, write                                bool
}

func likenessOf(e *Entry) likeness {
	like := likeness{
		minute: e.Time.Unix() / 60, realm: e.Realm, principal: e.Principal, actor: e.Actor, clientID: e.ClientID, address: e.Address,
		operation: e.Operation, object: e.Object, catalog: e.Catalog, outcome: e.Outcome, error: e.Error,
		credential: e.Credential != nil, write: e.Credential != nil && e.Credential.Write,
	}
	if len(e.Subjects) > 0 {
		like.uuid = e.Subjects[0].UUID
	}
	if len(e.Roles) > 0 {
		hash := fnv.New64a()
		for _, role := range e.Roles {
			_, _ = hash.Write([]byte(role))
			_, _ = hash.Write([]byte{0})
		}
		like.roles = hash.Sum64()
	}
	return like
}

// tally holds the entries that are not stored yet, and decides which are kept singly.
type tally struct {
	singles []*Entry
	counted map[likeness]*Entry
	// realms are those in which someone has been authenticated. A stranger can make up any other.
	realms map[string]bool
	// allowances are for the minute allowancesMinute.
	allowances       map[[2]string]*allowance
	allowancesMinute int64
}

type allowance struct {
	singles  int
	distinct map[likeness]bool
}

func newTally() *tally {
	return &tally{counted: map[likeness]*Entry{}, realms: map[string]bool{}, allowances: map[[2]string]*allowance{}}
}

// add reports whether the entry may be of a change.
func (t *tally) add(e *Entry) (changes bool) {
	switch reads := Reads(e.Operation); {
	case reads && e.Outcome == Allowed:
		t.count(likenessOf(e), e)
	case e.Outcome == Allowed || e.Outcome == Failed && !reads && e.Principal != "":
		t.singles = append(t.singles, single(e))
		return true
	default:
		t.addFailure(e, reads)
	}
	return false
}

func (t *tally) addFailure(e *Entry, reads bool) {
	like, who := likenessOf(e), [2]string{}
	if e.Principal != "" {
		who = [2]string{e.Realm, e.Principal}
	}
	if like.minute > t.allowancesMinute {
		t.allowances, t.allowancesMinute = map[[2]string]*allowance{}, like.minute
	}
	used := t.allowances[who]
	if used == nil {
		used = &allowance{distinct: map[likeness]bool{}}
		t.allowances[who] = used
	}
	switch {
	case (e.Outcome == Denied || !reads) && used.singles < singleFailures:
		used.singles++
		t.singles = append(t.singles, single(e))
	case used.distinct[like] || len(used.distinct) < distinctFailures:
		used.distinct[like] = true
		t.count(like, e)
	default:
		rest := &Entry{Time: e.Time, Realm: e.Realm, Principal: e.Principal, Operation: e.Operation, Catalog: e.Catalog, Outcome: e.Outcome}
		if e.Catalog != "" {
			rest.Subjects = []Subject{{Securable: model.CatalogNamed(e.Catalog)}}
		}
		if e.Principal == "" && !t.realms[e.Realm] {
			rest.Realm = model.DefaultRealm
		}
		t.count(likenessOf(rest), rest)
	}
}

func (t *tally) count(like likeness, e *Entry) {
	if known := t.counted[like]; known != nil {
		known.Count++
		return
	}
	if e.Principal != "" {
		t.realms[e.Realm] = true
	}
	first := *e
	first.Time, first.Count = e.Time.UTC(), 1
	t.counted[like] = &first
}

func single(e *Entry) *Entry {
	kept := *e
	kept.ID, kept.Time, kept.Count = rand.Text()[:16], e.Time.UTC(), 1
	return &kept
}

// take hands over the entries. Those that are counted still need their IDs.
func (t *tally) take() (singles []*Entry, counted map[likeness]*Entry) {
	singles, counted = t.singles, t.counted
	t.singles, t.counted = nil, map[likeness]*Entry{}
	return singles, counted
}

// id is the same on every replica, so that their counts add up.
func (l likeness) id() string { return countedPrefix + digest(fmt.Appendf(nil, "%#v", l)) }
