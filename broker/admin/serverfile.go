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

// ServerFile applies the server's own file. It remembers the versions that this process last loaded. That is how it
// tells a deliberate return to an older file from a replica that has not got the new one yet.
type ServerFile struct {
	broker *broker.Broker
	mu     sync.Mutex
	loaded map[versionHistory]reconcile.Version
}

// NewServerFile returns a ServerFile that has loaded nothing yet.
func NewServerFile(b *broker.Broker) *ServerFile { return &ServerFile{broker: b} }

// versionHistory names one entry of a realm's Directory.Sources.
type versionHistory struct {
	realm  string
	source model.Owner
}

// fileApplication is one application of the server's own file.
type fileApplication struct {
	*ServerFile
	file     *conf.File
	versions map[versionHistory]reconcile.Version
	// warnings are logged once their realm's edit is stored.
	warnings []string
}

// Apply reconciles every realm with the server's own file, each in one transaction. It tries them all before it
// changes any. A catalog that the file no longer has stays, and a version that has been superseded is not applied.
func (f *ServerFile) Apply(ctx context.Context, file *conf.File) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	application := &fileApplication{ServerFile: f, file: file, versions: map[versionHistory]reconcile.Version{}}
	realms, err := application.realms(ctx)
	if err != nil {
		return err
	}
	for _, save := range []bool{false, true} {
		for _, name := range slices.Sorted(maps.Keys(realms)) {
			if err := application.applyRealm(ctx, name, realms[name], save); err != nil && name == model.DefaultRealm {
				return err
			} else if err != nil {
				return fmt.Errorf("realm %s: %w", name, err)
			}
		}
	}
	f.loaded = application.versions
	return nil
}

// realmNamesVersion is the version of the list of realms in the file, with the history that it belongs to.
func (a *fileApplication) realmNamesVersion() (versionHistory, reconcile.Version) {
	return versionHistory{model.DefaultRealm, reconcile.ServerSource("realms of " + string(a.file.Owner))},
		reconcile.VersionOf(slices.Sorted(maps.Keys(a.file.Realms)), a.file.Revision)
}

// realms returns the file's realms. A realm that has gone from the file gets an empty declaration, which revokes its grants.
func (a *fileApplication) realms(ctx context.Context) (map[string]conf.OtherRealm, error) {
	realms := map[string]conf.OtherRealm{model.DefaultRealm: {RootSecret: a.file.Server.RootSecret, Realm: a.file.Realm}}
	maps.Copy(realms, a.file.Realms)
	stored, err := a.broker.Authority().Realms(ctx)
	if err != nil || !slices.Contains(stored, model.DefaultRealm) {
		return realms, err
	}
	top, err := a.broker.Authority().Directory(ctx, model.DefaultRealm)
	if history, version := a.realmNamesVersion(); err != nil || version.Superseded(top, history.source, a.loaded[history]) {
		return realms, err
	}
	for _, name := range stored {
		if _, declared := realms[name]; declared {
			continue
		}
		directory, err := a.broker.Authority().Directory(ctx, name)
		if err != nil {
			return nil, err
		}
		if recorded := directory.Sources[a.realmOwnerKey()]; recorded != nil {
			owner := model.Owner(recorded.Digests[0])
			realms[name] = conf.OtherRealm{Realm: conf.Realm{RealmSettings: model.RealmSettings{Owner: owner}}}
		}
	}
	return realms, nil
}

// realmOwnerKey names the source that records under which owner this server's file declares a realm. That source holds
// the owner's name in place of a digest.
func (a *fileApplication) realmOwnerKey() model.Owner {
	return reconcile.ServerSource("declared for " + string(a.file.Owner))
}

func (a *fileApplication) applyRealm(ctx context.Context, name string, declared conf.OtherRealm, save bool) error {
	change := directory.Change{Actor: policy.SystemPrincipal, Operation: "APPLY_FILE"}
	err := editFromFile(ctx, a.broker, name, change, save, func(directory *model.Directory) error {
		a.warnings = nil
		if name == model.DefaultRealm {
			history, version := a.realmNamesVersion()
			a.recordIfCurrent(directory, history, version)
		} else {
			directory.Sources[a.realmOwnerKey()] = &model.Source{Digests: []string{string(declared.Owner)}}
		}
		a.setRootSecret(directory, name, declared)
		return a.reconcile(directory, name, &declared.Realm)
	})
	if save && err == nil {
		for _, warning := range a.warnings {
			slog.Warn(warning, "realm", name, "owner", declared.Owner)
		}
	}
	return err
}

// recordIfCurrent records a version as the latest, unless it is superseded.
func (a *fileApplication) recordIfCurrent(directory *model.Directory, history versionHistory, version reconcile.Version) bool {
	a.versions[history] = version
	if version.Superseded(directory, history.source, a.loaded[history]) {
		return false
	}
	version.Record(directory, history.source)
	return true
}

func (a *fileApplication) setRootSecret(directory *model.Directory, realm string, declared conf.OtherRealm) {
	root, secret := *directory.Principals[model.RootPrincipal], string(declared.RootSecret)
	// Only a shared store has replicas, one of which may still hold an old secret.
	shared := a.file.Server.Store != ""
	current := !shared || a.recordIfCurrent(directory, versionHistory{realm, reconcile.ServerSource("root secret")}, reconcile.VersionOf(secret, declared.Revision))
	switch {
	case secret == "" && root.SecretHash == "", policy.VerifySecret(root.SecretHash, secret):
		return
	case !current:
		a.warn("this root-secret has been replaced by another, and is not applied; to go back to it, give the file a new `revision`")
		return
	case secret == "":
		root.SecretHash = ""
	default:
		root.SecretHash, root.MustRotate = policy.HashSecret(secret), false
	}
	directory.Principals[model.RootPrincipal] = &root
}

func (a *fileApplication) reconcile(directory *model.Directory, realm string, declared *conf.Realm) error {
	current := declared.Owner == conf.BuiltInOwner || a.recordIfCurrent(directory, versionHistory{realm, declared.Owner}, reconcile.VersionOf(declared))
	next, plan, err := reconcile.Reconcile(directory, declared, reconcile.Options{})
	if !current {
		if err != nil || len(plan.Changes) > 0 {
			a.warn("this version of the file has been superseded, and is not applied; " +
				"to go back to it, run `icebroker apply -f FILE`, or give the file a new `revision`")
		}
		return nil
	}
	if err != nil {
		return err
	}
	for _, catalog := range plan.Unpruned {
		a.warn("catalog %s is no longer in the file: it stays, without the file's grants, until `icebroker apply --prune -f FILE`", catalog)
	}
	if len(plan.LeftAlone) > 0 {
		a.warn("%d declared objects belong to another owner, such as %s, and removing them from this file would not revoke them; "+
			"`icebroker apply --take-over -f FILE` takes them", len(plan.LeftAlone), plan.LeftAlone[0].Owner)
	}
	a.warnings = append(a.warnings, plan.Warnings...)
	*directory = *next
	return nil
}

func (a *fileApplication) warn(format string, args ...any) {
	a.warnings = append(a.warnings, fmt.Sprintf(format, args...))
}
