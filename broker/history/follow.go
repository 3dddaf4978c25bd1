package history

import (
	"context"
	"slices"
	"time"

	"icebroker/internal/model"
)

// A search follows an object through at most so many names, and looks at so many of each name's creates, renames and
// drops, and at so many of its latest entries for a UUID.
const maxNames, maxTenancyChanges, maxUUIDProbes = 64, 1000, 20

// names is all by which the objects that have had one path can be recognized.
type names struct {
	tenancies []tenancy
	// uuid is that of the latest object at the path. It also finds one that was renamed behind the broker's back.
	uuid string
}

// tenancy is a path during the time for which an object had it. Both ends count.
type tenancy struct {
	path        model.Namespace
	from, until time.Time
}

func (t tenancy) during(at time.Time) bool { return !at.Before(t.from) && !at.After(t.until) }

// tenancyChange says that an object took or left a path. other is where it came from or went, if it was renamed or moved.
type tenancyChange struct {
	at      time.Time
	arrives bool
	other   model.Namespace
}

// follow finds the earlier and later names of whatever has had a path. uuid may be empty.
func (r *reader) follow(ctx context.Context, realm string, path model.Namespace, uuid string) (*names, error) {
	known := &names{tenancies: []tenancy{{path: path, until: endOfTime}}, uuid: uuid}
	if len(path) < 3 { // only tables and views are renamed
		return known, nil
	}
	r.room = maxKeptJournal // several scans follow
	read := map[string][]tenancyChange{}
	changesOf := func(path model.Namespace) (changes []tenancyChange, err error) {
		changes, found := read[path.Key()]
		if !found {
			changes, err = r.tenancyChanges(ctx, realm, path)
			read[path.Key()] = changes
		}
		return changes, err
	}
	for i := 0; i < len(known.tenancies); i++ {
		held := known.tenancies[i]
		changes, err := changesOf(held.path)
		if err != nil {
			return nil, err
		}
		for _, change := range changes {
			if change.other == nil || !held.during(change.at) || len(known.tenancies) == maxNames {
				continue
			}
			there, err := changesOf(change.other)
			if err != nil {
				return nil, err
			}
			known.add(tenancyAround(change, there))
		}
	}
	if uuid != "" {
		return known, nil
	}
	probes := 0
	err := r.each(ctx, []term{{realm, byPath, path.Key()}}, time.Time{}, 1, func(e *Entry) bool {
		for _, subject := range e.Subjects {
			if subject.UUID != "" && slices.Equal(PathOf(subject.Securable), path) {
				known.uuid = subject.UUID
			}
		}
		probes++
		return known.uuid == "" && probes < maxUUIDProbes
	})
	return known, err
}

// tenancyAround returns the tenancy at the other end of a rename, given the changes there.
func tenancyAround(rename tenancyChange, there []tenancyChange) tenancy {
	if rename.arrives {
		before := tenancy{path: rename.other, until: rename.at}
		if i := slices.IndexFunc(there, func(c tenancyChange) bool { return c.at.Before(rename.at) }); i >= 0 {
			if before.from = there[i].at; !there[i].arrives {
				before.from = before.from.Add(1)
			}
		}
		return before
	}
	after := tenancy{path: rename.other, from: rename.at, until: endOfTime}
	for _, change := range there {
		if !change.at.After(rename.at) {
			break
		}
		if after.until = change.at; change.arrives {
			after.until = after.until.Add(-1)
		}
	}
	return after
}

// tenancyChanges returns the newest first.
func (r *reader) tenancyChanges(ctx context.Context, realm string, path model.Namespace) (changes []tenancyChange, _ error) {
	err := r.each(ctx, []term{{realm, byTenancy, path.Key()}}, time.Time{}, maxTenancyChanges, func(e *Entry) bool {
		for _, subject := range e.Subjects {
			from, to := PathOf(subject.Securable), model.Namespace(nil)
			if subject.To != nil {
				to = PathOf(*subject.To)
			}
			if slices.Equal(to, path) {
				changes = append(changes, tenancyChange{e.Time, true, from})
			} else if slices.Equal(from, path) && subject.Effect != "" && subject.Effect != Committed {
				changes = append(changes, tenancyChange{e.Time, subject.Effect == Created, to})
			}
		}
		return len(changes) < maxTenancyChanges
	})
	return changes, err
}

func (n *names) add(t tenancy) {
	if !slices.ContainsFunc(n.tenancies, func(known tenancy) bool {
		return slices.Equal(known.path, t.path) && known.during(t.from) && known.during(t.until)
	}) {
		n.tenancies = append(n.tenancies, t)
	}
}

func (n *names) terms(realm string) (terms []term) {
	for _, held := range n.tenancies {
		if t := (term{realm, byPath, held.path.Key()}); !slices.Contains(terms, t) {
			terms = append(terms, t)
		}
	}
	if n.uuid != "" {
		terms = append(terms, term{realm, byUUID, n.uuid})
	}
	return terms
}

func (n *names) includes(e *Entry) bool {
	return slices.ContainsFunc(e.Subjects, func(subject Subject) bool {
		return n.uuid != "" && subject.UUID == n.uuid || slices.ContainsFunc(n.tenancies, func(held tenancy) bool {
			return held.during(e.Time) && (held.path.Contains(PathOf(subject.Securable)) || subject.To != nil && held.path.Contains(PathOf(*subject.To)))
		})
	})
}
