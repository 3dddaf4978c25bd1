package directory

import (
	"slices"

	"icebroker/internal/model"
	"icebroker/internal/store"
)

// The head holds the latest changes, so that a replica that is only a little behind need not read the whole realm.
const (
	maxRecentChanges = 32
	maxRecentBytes   = 16 << 10
)

// recentChange is what one edit wrote and deleted, without what a later one has replaced.
type recentChange struct {
	// Base is the version of the head before the edit.
	Base    store.Version `json:"base"`
	Written []entry       `json:"written,omitempty"`
	Deleted []entry       `json:"deleted,omitempty"`
}

// recentAfter returns the latest changes, oldest first, once the snapshot has been edited. An edit that is too large
// leaves none. A replaced entry is left out, so that no former secret stays in the store.
func (s *Snapshot) recentAfter(differences []difference) (recent []recentChange) {
	latest := recentChange{Base: s.version}
	for _, changed := range differences {
		if changed.Value == nil {
			latest.Deleted = append(latest.Deleted, changed.entry)
		} else {
			latest.Written = append(latest.Written, changed.entry)
		}
	}
	size := latest.size()
	if size > maxRecentBytes {
		return nil
	}
	isReplaced := func(old entry) bool {
		return slices.ContainsFunc(differences, func(d difference) bool { return d.Kind == old.Kind && string(d.Key) == string(old.Key) })
	}
	recent = []recentChange{latest}
	for _, earlier := range slices.Backward(s.recent) {
		earlier.Written = slices.DeleteFunc(slices.Clone(earlier.Written), isReplaced)
		if size += earlier.size(); size > maxRecentBytes || len(recent) == maxRecentChanges {
			break
		}
		recent = append(recent, earlier)
	}
	slices.Reverse(recent)
	return recent
}

func (c recentChange) size() (bytes int) {
	for _, element := range slices.Concat(c.Written, c.Deleted) {
		bytes += len(element.Key) + len(element.Value)
	}
	return bytes
}

// catchUp returns the snapshot that a head stands for, or nil if the head's changes do not reach back to this one.
func (s *Snapshot) catchUp(version store.Version, latest head) (*Snapshot, error) {
	first := slices.IndexFunc(latest.Recent, func(change recentChange) bool { return change.Base == s.version })
	if first < 0 {
		return nil, nil
	}
	next, copied := *s.Directory, map[string]bool{}
	for _, change := range latest.Recent[first:] {
		for index, element := range slices.Concat(change.Written, change.Deleted) {
			section, err := sectionNamed(s.Realm, element.Kind)
			if err != nil {
				return nil, err
			}
			if !copied[element.Kind] {
				section.unshare(&next)
				copied[element.Kind] = true
			}
			if err := applyEntry(section, &next, element, index >= len(change.Written)); err != nil {
				return nil, err
			}
		}
	}
	return newSnapshot(s.Realm, version, latest, &next), nil
}

func applyEntry(to section, directory *model.Directory, element entry, isDeleted bool) error {
	if isDeleted {
		return to.remove(directory, element)
	}
	return to.load(directory, element)
}
