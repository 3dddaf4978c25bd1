package admin

import (
	"context"
	"fmt"
	"slices"

	"icebroker/broker/admin/reconcile"
	"icebroker/conf"
	"icebroker/internal/model"
	"icebroker/policy"
)

// realmEdit is one attempt to bring a realm in line with the server's file.
type realmEdit struct {
	*filePass
	realm   realmFile
	next    *model.Directory
	rulings rulings
	// warnings are logged once the edit is stored.
	warnings []string
}

func (e *realmEdit) run(ctx context.Context) (err error) {
	if err := e.upgradeSources(ctx); err != nil {
		return err
	}
	if e.rulings, err = e.rule(ctx, e.next, e.realm); err != nil {
		return err
	}
	for part, ruling := range e.rulings {
		e.realm.versions[part].Serve(e.next, part.source, ruling)
	}
	e.setRootSecret()
	return e.reconcile(ctx)
}

// rootSecretSet names the source that holds the digest of the secret that a file last gave root.
var rootSecretSet = reconcile.ServerSource("root secret set")

// setRootSecret acts only when the file's secret changes, so that one which root got through the API outlasts a restart.
func (e *realmEdit) setRootSecret() {
	root, secret := *e.next.Principals[model.RootPrincipal], string(e.realm.RootSecret)
	inForce := secret == "" && root.SecretHash == "" || policy.VerifySecret(root.SecretHash, secret)
	if e.rulings[e.realm.rootSecret()] == reconcile.Wait {
		if !inForce {
			e.warn("another replica runs a newer root-secret; this one is applied once none does")
		}
		return
	}
	before := e.next.Sources[rootSecretSet]
	e.noteRootSecretSet()
	switch {
	case inForce:
		return
	case secret == "":
		root.SecretHash = ""
	case before != nil && slices.Equal(before.Digests, e.next.Sources[rootSecretSet].Digests):
		e.warn("root's secret has been replaced through the API, so root-secret does not sign in; a new root-secret would")
		return
	default:
		root.SecretHash, root.MustRotate = policy.HashSecret(secret), false
	}
	e.next.Principals[model.RootPrincipal] = &root
}

func (e *realmEdit) noteRootSecretSet() {
	e.next.Sources[rootSecretSet] = &model.Source{Digests: []string{string(reconcile.VersionOf(string(e.realm.RootSecret)))}}
}

func (e *realmEdit) reconcile(ctx context.Context) error {
	next, plan, err := reconcile.Reconcile(e.next, &e.realm.Realm, reconcile.Options{})
	differs := err != nil || len(plan.Changes) > 0
	switch ruling := e.rulings[e.realm.declarations()]; {
	case e.realm.Owner == conf.BuiltInOwner:
	case ruling == reconcile.Wait && differs:
		e.warn("another replica runs a newer version of the file; this one is applied once none does, or if it gets a new `revision`")
		return nil
	case ruling == reconcile.Overridden && differs:
		e.warn("`icebroker apply` has replaced what this file declares; that stays until the file changes, or is applied with `icebroker apply -f FILE`")
		return nil
	case ruling == reconcile.Wait, ruling == reconcile.Overridden:
		return nil
	}
	if err != nil {
		return err
	}
	for _, catalog := range plan.Unpruned {
		e.warn("catalog %s is no longer in the file: it stays, without the file's grants, until `icebroker apply --prune -f FILE`", catalog)
	}
	// Once a replica runs a file, the store must follow it, or a rollback's revocations would never hold.
	if stranded, err := strandedBy(ctx, e.broker, e.next.Catalogs, next.Catalogs, e.realm.StrandTables...); err != nil {
		return err
	} else if len(stranded) > 0 && e.mode == tryAll {
		return refuseStranding(stranded, "their names, or their catalog's or namespace's, under strand-tables in the file")
	} else if len(stranded) > 0 {
		e.warn("these tables now have files outside the allowed locations, and stop working until storage.allowed-locations has their directories: %s",
			describeStranded(stranded))
	}
	e.warnings = append(e.warnings, plan.Warnings...)
	if e.realm.name != model.DefaultRealm {
		next.Sources[e.file.realmOwnerKey()] = &model.Source{Digests: []string{string(e.realm.Owner)}}
	}
	*e.next = *next
	return nil
}

func (e *realmEdit) warn(format string, args ...any) {
	e.warnings = append(e.warnings, fmt.Sprintf(format, args...))
}
