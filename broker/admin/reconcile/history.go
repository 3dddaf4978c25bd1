package reconcile

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// maxVersions is how many versions of one owner's file are remembered.
const maxVersions = 1000

// ServerSource returns a key of Directory.Sources for something that a server's file decides and no owner declares, such
// as root's secret. The parentheses keep it apart from owners' names.
func ServerSource(what string) model.Owner { return model.Owner("(" + what + ")") }

// Version is the digest of what a file declares, secrets included. Layout and comments do not count.
type Version string

// VersionOf returns the version of a declaration.
func VersionOf(declared ...any) Version {
	digest := sha256.Sum256(settings.Encode(declared))
	return Version(hex.EncodeToString(digest[:16]))
}

// Ruling says what a server does about the version that it runs.
type Ruling int

// The rulings.
const (
	// Wait leaves the store to a replica that runs a newer version.
	Wait Ruling = iota
	// Overridden leaves in force what a client has applied in this version's place.
	Overridden
	// RollOut applies the version, and makes it the newest.
	RollOut
	// Keep applies a version that was rolled out earlier. A newer one stays newer, and wins as soon as a replica runs it.
	Keep
)

// Replica is what a server knows of itself and of the others.
type Replica struct {
	// Previous is the version that it ran when it last looked.
	Previous Version
	// RolledOut says that its present version has been the newest since it loaded it.
	RolledOut bool
	// OtherRuns reports whether a live replica runs a version, and OtherJustRan whether one that just shut down did.
	OtherRuns, OtherJustRan func(Version) bool
}

// Rule decides what a replica does about v, the version that it runs.
func (v Version) Rule(d *model.Directory, owner model.Owner, replica Replica) Ruling {
	source := sourceOf(d, owner)
	// A file that changes under a server whose version is in force is a decision, even if it changes back.
	reverted := replica.Previous != "" && replica.Previous != v && replica.Previous.Served(d, owner)
	switch newer := v.Newer(d, owner); {
	case reverted:
		return RollOut
	case slices.ContainsFunc(newer, replica.OtherRuns):
		return Wait
	case replica.RolledOut && slices.ContainsFunc(newer, replica.OtherJustRan):
		// A replica that a rollout has not reached yet must not undo it while the only new one restarts.
		return Wait
	case source.Overridden && v.Served(d, owner):
		return Overridden
	case replica.RolledOut:
		return Keep
	}
	return RollOut
}

// Newer lists the versions that were applied after v last was. There are none if v is new.
func (v Version) Newer(d *model.Directory, owner model.Owner) (newer []Version) {
	digests := sourceOf(d, owner).Digests
	if i := slices.Index(digests, string(v)); i >= 0 {
		for _, digest := range digests[i+1:] {
			newer = append(newer, Version(digest))
		}
	}
	return newer
}

// Served reports whether v is the version that a server last applied.
func (v Version) Served(d *model.Directory, owner model.Owner) bool {
	return sourceOf(d, owner).Served == string(v)
}

// Serve records in d, which is being edited, that a server follows a ruling on v.
func (v Version) Serve(d *model.Directory, owner model.Owner, ruling Ruling) {
	switch digests := sourceOf(d, owner).Digests; ruling {
	case RollOut:
		d.Sources[owner] = &model.Source{Digests: v.asNewest(digests), Served: string(v)}
	case Keep:
		if !slices.Contains(digests, string(v)) {
			digests = slices.Concat([]string{string(v)}, digests)
		}
		d.Sources[owner] = &model.Source{Digests: digests, Served: string(v)}
	}
}

// RecordSent records in d, which is being edited, that a client has applied v.
func (v Version) RecordSent(d *model.Directory, owner model.Owner) {
	source := sourceOf(d, owner)
	d.Sources[owner] = &model.Source{Digests: v.asNewest(source.Digests), Served: source.Served, Overridden: !v.Served(d, owner)}
}

func (v Version) asNewest(digests []string) []string {
	digests = append(slices.DeleteFunc(slices.Clone(digests), func(digest string) bool { return digest == string(v) }), string(v))
	return digests[max(0, len(digests)-maxVersions):]
}

func sourceOf(d *model.Directory, owner model.Owner) model.Source {
	if source := d.Sources[owner]; source != nil {
		return *source
	}
	return model.Source{}
}

// Owners lists those who have applied a file to the realm.
func Owners(d *model.Directory) []model.Owner {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.Sources)), func(owner model.Owner) bool { return strings.HasPrefix(string(owner), "(") })
}
