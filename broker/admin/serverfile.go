package admin

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"icebroker/broker"
	"icebroker/broker/admin/reconcile"
	"icebroker/conf"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/directory"
)

// ServerFile applies the server's own file. It remembers what this process last loaded, which tells a revert from a
// replica that lags.
type ServerFile struct {
	broker *broker.Broker
	mu     sync.Mutex
	loaded map[versionList]reconcile.Version
}

// NewServerFile returns a ServerFile that has loaded nothing yet.
func NewServerFile(b *broker.Broker) *ServerFile { return &ServerFile{broker: b} }

// versionList names one list of versions in a realm's directory.
type versionList struct {
	realm  string
	source model.Owner
}

// fileRun is one application of the server's own file.
type fileRun struct {
	*ServerFile
	file     *conf.File
	versions map[versionList]reconcile.Version
	// warnings are logged once their realm's edit is stored.
	warnings []string
}

// Apply reconciles every realm with the server's own file, each in one transaction. It tries them all before it
// changes any. A catalog that the file no longer has stays, and a version that has been superseded is not applied.
func (f *ServerFile) Apply(ctx context.Context, file *conf.File) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	run := &fileRun{ServerFile: f, file: file, versions: map[versionList]reconcile.Version{}}
	realms, err := run.realms(ctx)
	if err != nil {
		return err
	}
	for _, save := range []bool{false, true} {
		for _, name := range slices.Sorted(maps.Keys(realms)) {
			if err := run.applyRealm(ctx, name, realms[name], save); err != nil && name == model.DefaultRealm {
				return err
			} else if err != nil {
				return fmt.Errorf("realm %s: %w", name, err)
			}
		}
	}
	f.loaded = run.versions
	return nil
}

func (r *fileRun) realmList() (versionList, reconcile.Version) {
	return versionList{model.DefaultRealm, reconcile.Aside("realms of " + string(r.file.Owner))},
		reconcile.VersionOf(slices.Sorted(maps.Keys(r.file.Realms)), r.file.Revision)
}

// realms adds an empty declaration for each realm that has gone from the file, which revokes what it had.
func (r *fileRun) realms(ctx context.Context) (map[string]conf.OtherRealm, error) {
	realms := map[string]conf.OtherRealm{model.DefaultRealm: {RootSecret: r.file.Server.RootSecret, Realm: r.file.Realm}}
	maps.Copy(realms, r.file.Realms)
	stored, err := r.broker.Authority().Realms(ctx)
	if err != nil || !slices.Contains(stored, model.DefaultRealm) {
		return realms, err
	}
	top, err := r.broker.Authority().Directory(ctx, model.DefaultRealm)
	if list, version := r.realmList(); err != nil || version.Superseded(top, list.source, r.loaded[list]) {
		return realms, err
	}
	for _, name := range stored {
		if _, declared := realms[name]; declared {
			continue
		}
		directory, err := r.broker.Authority().Directory(ctx, name)
		if err != nil {
			return nil, err
		}
		if declarer := directory.Sources[r.declarer()]; declarer != nil {
			owner := model.Owner(declarer.Digests[0])
			realms[name] = conf.OtherRealm{Realm: conf.Realm{RealmSettings: model.RealmSettings{Owner: owner}}}
		}
	}
	return realms, nil
}

// declarer holds, in place of a digest, the owner under which this server's file declares a realm.
func (r *fileRun) declarer() model.Owner {
	return reconcile.Aside("declared for " + string(r.file.Owner))
}

func (r *fileRun) applyRealm(ctx context.Context, name string, declared conf.OtherRealm, save bool) error {
	change := directory.Change{Actor: policy.SystemPrincipal, Operation: "APPLY_FILE"}
	err := editDeclared(ctx, r.broker, name, change, save, func(directory *model.Directory) error {
		r.warnings = nil
		if name == model.DefaultRealm {
			list, version := r.realmList()
			r.advance(directory, list, version)
		} else {
			directory.Sources[r.declarer()] = &model.Source{Digests: []string{string(declared.Owner)}}
		}
		r.setRootSecret(directory, name, declared)
		return r.reconcile(directory, name, &declared.Realm)
	})
	if save && err == nil {
		for _, warning := range r.warnings {
			slog.Warn(warning, "realm", name, "owner", declared.Owner)
		}
	}
	return err
}

// advance records a version as the latest, unless it is superseded.
func (r *fileRun) advance(directory *model.Directory, in versionList, version reconcile.Version) bool {
	r.versions[in] = version
	if version.Superseded(directory, in.source, r.loaded[in]) {
		return false
	}
	version.Record(directory, in.source)
	return true
}

func (r *fileRun) setRootSecret(directory *model.Directory, realm string, declared conf.OtherRealm) {
	root, secret := *directory.Principals[model.RootPrincipal], string(declared.RootSecret)
	// Only a shared store has replicas, one of which may still hold an old secret.
	shared := r.file.Server.Store != ""
	current := !shared || r.advance(directory, versionList{realm, reconcile.Aside("root secret")}, reconcile.VersionOf(secret, declared.Revision))
	switch {
	case secret == "" && root.SecretHash == "", policy.VerifySecret(root.SecretHash, secret):
		return
	case !current:
		r.warn("this root-secret has been replaced by another, and is not applied; to go back to it, give the file a new `revision`")
		return
	case secret == "":
		root.SecretHash = ""
	default:
		root.SecretHash, root.MustRotate = policy.HashSecret(secret), false
	}
	directory.Principals[model.RootPrincipal] = &root
}

func (r *fileRun) reconcile(directory *model.Directory, realm string, declared *conf.Realm) error {
	current := declared.Owner == conf.BuiltInOwner || r.advance(directory, versionList{realm, declared.Owner}, reconcile.VersionOf(declared))
	next, plan, err := reconcile.Reconcile(directory, declared, reconcile.Options{})
	if !current {
		if err != nil || len(plan.Changes) > 0 {
			r.warn("this version of the file has been superseded, and is not applied; " +
				"to go back to it, run `icebroker apply -f FILE`, or give the file a new `revision`")
		}
		return nil
	}
	if err != nil {
		return err
	}
	for _, catalog := range plan.Unpruned {
		r.warn("catalog %s is no longer in the file: it stays, without the file's grants, until `icebroker apply --prune -f FILE`", catalog)
	}
	if len(plan.LeftAlone) > 0 {
		r.warn("%d declared objects belong to another owner, such as %s, and removing them from this file would not revoke them; "+
			"`icebroker apply --take-over -f FILE` takes them", len(plan.LeftAlone), plan.LeftAlone[0].Owner)
	}
	r.warnings = append(r.warnings, plan.Warnings...)
	*directory = *next
	return nil
}

func (r *fileRun) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}
