package backendtest

import (
	"fmt"

	"github.com/google/uuid"

	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

func replaceView(viewUUID string) *metadata.Commit {
	return parseCommit(fmt.Sprintf(`{"requirements":[{"type":"assert-view-uuid","uuid":%q}],"updates":[
		{"action":"add-view-version","view-version":%s},{"action":"set-current-view-version","view-version-id":-1}]}`,
		viewUUID, viewVersion(2, "select 2 as id")))
}

func testViews(f *fixture) {
	id, renamed := f.id("v"), f.id("renamed")
	created := f.create(view, id)
	f.NoError(f.backend.Exists(f.ctx, view, id))
	f.Equal([]string{"v"}, f.list(view, f.namespace))
	_, err := f.tryCreate(view, id, false)
	f.ErrorIs(err, fault.AlreadyExists)
	f.ErrorIs(f.backend.DropNamespace(f.ctx, f.namespace), fault.NamespaceNotEmpty)

	_, err = f.backend.Commit(f.ctx, view, id, replaceView(uuid.NewString()))
	f.ErrorIs(err, fault.CommitFailed)
	f.state(f.backend.Commit(f.ctx, view, id, replaceView(created.ViewUUID)))

	f.NoError(f.backend.Rename(f.ctx, view, id, renamed))
	f.absent(view, id)
	loaded := f.load(view, renamed)
	f.Equal(2, loaded.CurrentVersion)
	summary, err := loaded.Summary()
	f.NoError(err)
	f.Equal(created.ViewUUID, summary.UUID)

	f.NoError(f.backend.Drop(f.ctx, view, renamed, false))
	f.absent(view, renamed)
	f.Empty(f.list(view, f.namespace))
}

func testSharedNames(f *fixture) {
	ids := map[model.Kind]model.Ident{table: f.id("t"), view: f.id("v")}
	f.create(table, ids[table])
	f.create(view, ids[view])
	for kind, other := range map[model.Kind]model.Kind{table: view, view: table} {
		f.absent(kind, ids[other])
		_, err := f.tryCreate(kind, ids[other], false)
		f.ErrorIs(err, fault.AlreadyExists)
		f.requireDestinationTaken(f.backend.Rename(f.ctx, kind, ids[kind], ids[other]), ids[kind], ids[other], other)
		f.Equal(model.Missing(kind, ids[other]), f.backend.Drop(f.ctx, kind, ids[other], false))
		f.True(f.occupied(ids[other]))
		f.Equal([]string{ids[kind].Name}, f.list(kind, f.namespace))
	}
}
