package admin_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/backends/native"
	"icebroker/broker/brokertest"
	"icebroker/conf"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/store"
)

func TestAPruneThatIsRefusedDropsNoNamespace(t *testing.T) {
	const prune = `{"declared": {"owner": "default"}, "prune": true}`
	const generic = "/api/catalog/polaris/v1/lake/namespaces/a/generic-tables"
	b := brokertest.Start(t, lake)
	b.Root.CreateNamespace("lake", "a")
	b.Root.CreateNamespace("lake", "z")
	b.Root.Post(generic, `{"name": "events", "format": "delta"}`).Want(http.StatusOK)
	for _, command := range []string{"plan", "apply"} {
		b.Root.Post(configAPI+command, prune).Want(http.StatusBadRequest, "such as a.events")
	}
	b.Root.Get("lake/namespaces/z").Want(http.StatusOK)
	b.Root.Delete(generic + "/events").Want(http.StatusNoContent)
	b.Root.Post(configAPI+"apply", prune).Want(http.StatusOK)
	b.Root.Get("lake/namespaces").Want(http.StatusNotFound)
}

// givingUp starts a server with a native catalog that has namespaces, and returns a file that gives it a connection.
func givingUp(t *testing.T) (*fleet, *model.Catalog, *conf.File) {
	f := newFleet(t)
	f.restart(0, 0)
	before, err := f.observer.Directory(t.Context(), "")
	require.NoError(t, err)
	for _, namespace := range []model.Namespace{{"a"}, {"a", "b"}, {"z"}} {
		require.NoError(t, native.New(before.Catalogs["lake"], f.store).CreateNamespace(t.Context(), namespace, nil))
	}
	file := fileOf(3)
	catalog := file.Catalogs["lake"]
	catalog.Connection = &settings.Connection{Type: settings.ConnectionStatic}
	file.Catalogs["lake"] = catalog
	return f, before.Catalogs["lake"], file
}

func (f *fleet) namespacesOf(catalog *model.Catalog) int {
	batch, err := native.Removal(f.Context(), catalog, f.store)
	require.NoError(f, err)
	return len(batch.Writes)
}

func TestAStoreThatFailsHalfwayLeavesAllOrNothing(t *testing.T) {
	for _, loseReply := range []bool{false, true} {
		for failing, applied := 1, false; !applied; failing++ {
			f, catalog, file := givingUp(t)
			batches, r := 0, f.replicas[0]
			r.store.loseReply, r.store.fail = loseReply, func(store.Batch) bool { batches++; return batches >= failing }
			applied = r.file.Apply(t.Context(), file) == nil
			if f.namespacesOf(catalog) == 3 {
				require.False(t, applied)
				f.requireInForce(0, failing, loseReply)
			} else {
				require.Zero(t, f.namespacesOf(catalog))
				f.requireInForce(3, failing, loseReply)
			}
		}
	}
}

func TestACatalogThatIsWrittenToMeanwhileIsKeptWhole(t *testing.T) {
	f, catalog, file := givingUp(t)
	f.replicas[0].store.fail = func(batch store.Batch) bool {
		if len(batch.Empty) > 0 {
			require.NoError(t, native.New(catalog, f.store).CreateNamespace(t.Context(), model.Namespace{"z", "late"}, nil))
		}
		return false
	}
	require.ErrorIs(t, f.replicas[0].file.Apply(t.Context(), file), fault.CommitFailed)
	require.Equal(t, 4, f.namespacesOf(catalog))
	f.requireInForce(0)
}
