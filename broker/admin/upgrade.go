package admin

import (
	"context"

	"icebroker/internal/model"
)

// upgradeSources fills in what release 0.1.0 did not record: whether a client has replaced the file's declarations, or
// root's secret, since a server applied them. The change log knows.
func (e *realmEdit) upgradeSources(ctx context.Context) error {
	owner, version := e.realm.Owner, e.realm.versions[e.realm.declarations()]
	if source := e.next.Sources[owner]; source != nil && source.Served == "" && !source.Overridden && len(version.Newer(e.next, owner)) > 0 {
		operation, err := e.broker.Authority().LastOperationOn(ctx, e.realm.name, "source", string(owner), "digests")
		if err != nil {
			return err
		}
		if operation == ApplyOperation {
			e.next.Sources[owner] = &model.Source{Digests: source.Digests, Served: string(version), Overridden: true}
		}
	}
	if e.next.Sources[rootSecretSet] != nil {
		return nil
	}
	operation, err := e.broker.Authority().LastOperationOn(ctx, e.realm.name, "principal", model.RootPrincipal, "secret-hash")
	if operation != "" && operation != applyFileOperation {
		e.noteRootSecretSet()
	}
	return err
}
