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

// Superseded reports whether a version was applied once and has been replaced since. Going back to it is deliberate,
// and so allowed, for a server that was running the latest version when its file changed; previous is what it ran.
func (v Version) Superseded(d *model.Directory, owner model.Owner, previous Version) bool {
	source := d.Sources[owner]
	if source == nil || len(source.Digests) == 0 {
		return false
	}
	latest := Version(source.Digests[len(source.Digests)-1])
	return latest != v && latest != previous && slices.Contains(source.Digests, string(v))
}

// Record makes a version the latest in d, which is being edited.
func (v Version) Record(d *model.Directory, owner model.Owner) {
	var digests []string
	if source := d.Sources[owner]; source != nil {
		digests = slices.DeleteFunc(slices.Clone(source.Digests), func(digest string) bool { return digest == string(v) })
	}
	digests = append(digests, string(v))
	d.Sources[owner] = &model.Source{Digests: digests[max(0, len(digests)-maxVersions):]}
}

// Owners lists those who have applied a file to the realm.
func Owners(d *model.Directory) []model.Owner {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.Sources)), func(owner model.Owner) bool { return strings.HasPrefix(string(owner), "(") })
}
