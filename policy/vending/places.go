package vending

import (
	"iter"
	"maps"
	"slices"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/storage"
)

// maxPlaces is the most directories for which a table gets credentials. A provider's policy may fill up sooner.
const maxPlaces = 64

// places are the directories that one credential opens. All of a reader's are read-only.
type places struct{ writable, readOnly location.Set }

func placesAt(write bool, dirs ...location.Location) places {
	if write {
		return places{writable: dirs}
	}
	return places{readOnly: dirs}
}

func (p places) all() location.Set { return slices.Concat(p.writable, p.readOnly) }

func (p places) writes() bool { return len(p.writable) > 0 }

// usable returns the directories in which a write, or else a read, is allowed.
func (p places) usable(write bool) location.Set {
	if write {
		return p.writable
	}
	return p.all()
}

func (p places) opens(dir location.Location, write bool) bool {
	return p.writable.Contains(dir) || !write && p.readOnly.Contains(dir)
}

// add drops the directories that the new one makes needless, which keeps policies short.
func (p *places) add(dir location.Location, write bool) {
	p.readOnly = slices.DeleteFunc(p.readOnly, dir.Contains)
	if write {
		p.writable = append(slices.DeleteFunc(p.writable, dir.Contains), dir)
	} else {
		p.readOnly = append(p.readOnly, dir)
	}
}

// byLevel yields the writable directories with true and the read-only ones with false, where there are any.
func (p places) byLevel() iter.Seq2[location.Set, bool] {
	return func(yield func(location.Set, bool) bool) {
		if p.writes() && !yield(p.writable, true) {
			return
		}
		if len(p.readOnly) > 0 {
			yield(p.readOnly, false)
		}
	}
}

// byBucket returns each bucket, in order, with the key prefixes of its directories.
func byBucket(dirs location.Set) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		prefixes := map[string][]string{}
		for _, dir := range dirs {
			prefixes[dir.Host] = append(prefixes[dir.Host], storage.KeyPrefix(dir))
		}
		for _, bucket := range slices.Sorted(maps.Keys(prefixes)) {
			if !yield(bucket, prefixes[bucket]) {
				return
			}
		}
	}
}

func tooManyPlaces(dirs location.Set) error {
	return fault.BadRequest.New("The table at %s has files in directories that are too many (%d) or too long for one credential. "+
		"On S3, use remote signing (X-Iceberg-Access-Delegation: remote-signing); "+
		"or rewrite the table's files into one shorter location and expire its old snapshots", dirs[0], len(dirs))
}
