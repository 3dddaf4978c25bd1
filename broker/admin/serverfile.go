package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"icebroker/broker"
	"icebroker/broker/admin/reconcile"
	"icebroker/conf"
	"icebroker/internal/model"
	"icebroker/policy/directory"
)

// ServerFile keeps the store in line with the server's own file.
//
// A file has parts, each with a history of its own: the list of realms, and each realm's declarations and root secret.
// Replicas may run different versions of a part. Each claims its versions in the roster, and the newest version that a
// live replica runs is the one in force.
type ServerFile struct {
	broker *broker.Broker
	// roster is nil if the store has no other server.
	roster *directory.Roster

	// running is stored under mu, and may be read without it.
	running atomic.Pointer[loadedFile]

	mu sync.Mutex
	// ran holds the version of each part that this process last checked against the store.
	ran map[part]ranVersion
}

// part names one entry of a realm's Directory.Sources.
type part struct {
	realm  string
	source model.Owner
}

// claim is how a replica says in the roster that it runs a version of the part.
func (p part) claim(version reconcile.Version) string {
	return p.realm + " " + string(p.source) + " " + string(version)
}

type ranVersion struct {
	version reconcile.Version
	// rolledOut says that the version has been the newest since this process loaded it.
	rolledOut bool
}

// loadedFile is a file with the versions of its parts.
type loadedFile struct {
	owner model.Owner
	// realms starts with the default one.
	realms []realmFile
}

// realmFile is what a file declares for one realm.
type realmFile struct {
	name string
	conf.OtherRealm
	versions map[part]reconcile.Version
	// gone says that the file no longer has the realm, and so declares nothing in it.
	gone bool
}

func newRealmFile(name string, declared conf.OtherRealm) realmFile {
	r := realmFile{name: name, OtherRealm: declared, versions: map[part]reconcile.Version{}}
	r.versions[r.rootSecret()] = reconcile.VersionOf(string(declared.RootSecret), declared.Revision)
	if declared.Owner != conf.BuiltInOwner {
		r.versions[r.declarations()] = reconcile.VersionOf(&declared.Realm)
	}
	return r
}

func (r realmFile) declarations() part { return part{r.name, r.Owner} }
func (r realmFile) rootSecret() part   { return part{r.name, reconcile.ServerSource("root secret")} }

func newLoadedFile(file *conf.File) *loadedFile {
	loaded := &loadedFile{owner: file.Owner}
	names := slices.Sorted(maps.Keys(file.Realms))
	top := newRealmFile(model.DefaultRealm, conf.OtherRealm{RootSecret: file.Server.RootSecret, Realm: file.Realm})
	top.versions[loaded.realmNames()] = reconcile.VersionOf(names, file.Revision)
	loaded.realms = append(loaded.realms, top)
	for _, name := range names {
		loaded.realms = append(loaded.realms, newRealmFile(name, file.Realms[name]))
	}
	return loaded
}

func (l *loadedFile) realmNames() part {
	return part{model.DefaultRealm, reconcile.ServerSource("realms of " + string(l.owner))}
}

// realmOwnerKey names the source that records under which owner this server's file declares a realm. That source holds
// the owner's name in place of a digest.
func (l *loadedFile) realmOwnerKey() model.Owner {
	return reconcile.ServerSource("declared for " + string(l.owner))
}

// NewServerFile returns a ServerFile that has loaded nothing yet. roster is nil if no other server can use the store.
func NewServerFile(b *broker.Broker, roster *directory.Roster) *ServerFile {
	return &ServerFile{broker: b, roster: roster, ran: map[part]ranVersion{}}
}

// Apply makes a file the one that this server runs, and reconciles every realm with it, each in one transaction. It
// tries them all before it changes any. A catalog that the file no longer has stays. A part of which another replica
// runs a newer version waits for Converge.
func (f *ServerFile) Apply(ctx context.Context, file *conf.File) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	loaded := newLoadedFile(file)
	if err := f.applyRealms(ctx, loaded, tryAll); err != nil {
		return err
	}
	f.running.Store(loaded)
	return f.applyRealms(ctx, loaded, saveAll)
}

// Converge applies each part of the running file that is not in force, unless another replica runs a newer version.
func (f *ServerFile) Converge(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.applyRealms(ctx, f.running.Load(), saveDue)
}

// InForce reports whether the store follows every part of the running file, and not another replica's or a client's.
func (f *ServerFile) InForce(ctx context.Context) (bool, error) {
	for _, realm := range f.running.Load().realms {
		current, err := f.broker.Authority().Directory(ctx, realm.name)
		if err != nil {
			return false, err
		}
		for part, version := range realm.versions {
			if !version.Served(current, part.source) || current.Sources[part.source].Overridden {
				return false, nil
			}
		}
	}
	return true, nil
}

// applyRealms goes on after a further realm that fails, which must not hold up another's revocations.
func (f *ServerFile) applyRealms(ctx context.Context, file *loadedFile, mode passMode) error {
	realms, err := f.withGoneRealms(ctx, file)
	if err != nil {
		return err
	}
	var claims []string
	for _, realm := range realms {
		for part, version := range realm.versions {
			claims = append(claims, part.claim(version))
		}
	}
	// The claims come first, so that a replica that sees an edit also sees who stands behind it.
	claiming := f.roster != nil && mode != tryAll
	if claiming {
		if err := f.roster.Claim(ctx, claims); err != nil {
			return err
		}
	}
	pass := &filePass{ServerFile: f, file: file, mode: mode}
	for _, realm := range realms {
		failure := pass.applyRealm(ctx, realm)
		// A replica that sees a new realm must also see the list of realms that has it.
		if failure != nil && realm.name == model.DefaultRealm {
			return failure
		} else if failure != nil {
			err = errors.Join(err, fmt.Errorf("realm %s: %w", realm.name, failure))
		}
	}
	// Earlier claims last until their versions are replaced, so that no older replica steps into the gap.
	if claiming && err == nil {
		return f.roster.ClaimOnly(ctx, claims)
	}
	return err
}

// withGoneRealms returns the file's realms and, for each that has gone from it, an empty declaration that revokes its grants.
func (f *ServerFile) withGoneRealms(ctx context.Context, file *loadedFile) ([]realmFile, error) {
	stored, err := f.broker.Authority().Realms(ctx)
	if err != nil {
		return nil, err
	}
	realms, declared := slices.Clone(file.realms), map[string]bool{}
	for _, realm := range realms {
		declared[realm.name] = true
	}
	for _, name := range stored {
		if declared[name] {
			continue
		}
		current, err := f.broker.Authority().Directory(ctx, name)
		if err != nil {
			return nil, err
		}
		if recorded := current.Sources[file.realmOwnerKey()]; recorded != nil {
			empty := conf.Realm{RealmSettings: model.RealmSettings{Owner: model.Owner(recorded.Digests[0])}}
			realm := newRealmFile(name, conf.OtherRealm{Realm: empty})
			realm.gone = true
			realms = append(realms, realm)
		}
	}
	return realms, nil
}

// LosesMemberships reports whether applying a file would delete a principal whom the API or another owner has put in a
// role. Declaring the principal again would not bring that membership back.
func (f *ServerFile) LosesMemberships(ctx context.Context, file *conf.File) bool {
	realms, _ := f.withGoneRealms(ctx, newLoadedFile(file)) // Apply reports a failure of the store
	for _, realm := range realms {
		current, err := f.broker.Authority().Directory(ctx, realm.name)
		if err != nil {
			continue
		}
		for membership, owner := range current.Memberships {
			_, stays := realm.Principals[membership.Principal]
			if !stays && owner != realm.Owner && current.Principals[membership.Principal].Owner == realm.Owner {
				return true
			}
		}
	}
	return false
}
