package rest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

const setProperty = `{"requirements":[],"updates":[{"action":"set-properties","updates":{"k":"v"}}]}`

func TestNoMeaningIsLeftToTheUpstreamsDefault(t *testing.T) {
	backend, u := scripted(t, answer(204, ""))
	require.NoError(t, backend.Drop(t.Context(), table, orders, false))
	require.NoError(t, backend.Drop(t.Context(), table, orders, true))
	const drop = "DELETE /v1/namespaces/db/tables/orders?purgeRequested="
	require.Equal(t, []string{drop + "false", drop + "true"}, u.lines())

	backend, u = scripted(t, answer(200, loadJSON))
	_, err := backend.Register(t.Context(), table, orders, backends.RegisterRequest{MetadataLocation: "s3://b/t/1.json"})
	require.NoError(t, err)
	require.JSONEq(t, `{"name":"orders","metadata-location":"s3://b/t/1.json","overwrite":false}`, u.last().body)
	_, err = backend.Load(t.Context(), table, orders, backends.LoadOptions{})
	require.NoError(t, err)
	require.Equal(t, "GET /v1/namespaces/db/tables/orders?snapshots=all", u.last().line)
}

func TestASuccessCountsOnlyWithTheOperationsAnswer(t *testing.T) {
	ctx, other := t.Context(), model.Ident{Namespace: orders.Namespace, Name: "other"}
	commit := parseCommit(t, setProperty)
	failure := func(_ any, err error) error { return err }
	mutations := map[string]func(backends.Backend) error{
		"create namespace": func(b backends.Backend) error { return failure(b.CreateNamespace(ctx, orders.Namespace, nil)) },
		"update namespace": func(b backends.Backend) error {
			return failure(b.UpdateNamespace(ctx, orders.Namespace, backends.PropertyChange{Removals: []string{"k"}}))
		},
		"drop namespace": func(b backends.Backend) error { return b.DropNamespace(ctx, orders.Namespace) },
		"create": func(b backends.Backend) error {
			return failure(b.Create(ctx, table, orders, backends.CreateRequest{Body: []byte(`{}`)}))
		},
		"register": func(b backends.Backend) error {
			return failure(b.Register(ctx, table, orders, backends.RegisterRequest{}))
		},
		"commit": func(b backends.Backend) error { return failure(b.Commit(ctx, table, orders, commit)) },
		"rename": func(b backends.Backend) error { return b.Rename(ctx, table, orders, other) },
		"drop":   func(b backends.Backend) error { return b.Drop(ctx, table, orders, false) },
		"transaction": func(b backends.Backend) error {
			return b.CommitAll(ctx, []backends.TableChange{{Ident: orders, Commit: commit}, {Ident: other, Commit: commit}})
		},
	}
	for body, want := range map[string]fault.Kind{
		glueUnknownOperation: fault.Unsupported,
		`{"error":{"code":500,"type":"RuntimeException","message":"no"}}`: fault.StateUnknown,
		`{"status":"queued"}`:  fault.StateUnknown,
		`{"dropped":false}`:    fault.StateUnknown,
		`<html>Sign in</html>`: fault.StateUnknown,
	} {
		backend, _ := scripted(t, answer(200, body))
		for name, mutate := range mutations {
			assert.ErrorIs(t, mutate(backend), want, "%s answered with %s", name, body)
		}
		_, err := backend.LoadNamespace(ctx, orders.Namespace)
		assert.Error(t, err, body)
		_, err = backend.ListNamespaces(ctx, nil, backends.Page{})
		assert.Error(t, err, body)
	}
	for _, body := range []string{"", "{}", "null", `{"dropped":true}`} {
		backend, _ := scripted(t, answer(200, body))
		assert.NoError(t, backend.Drop(ctx, table, orders, false), body)
	}
}
