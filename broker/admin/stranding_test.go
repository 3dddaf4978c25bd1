package admin_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/broker/admin"
	bt "icebroker/broker/brokertest"
	"icebroker/broker/server"
	"icebroker/conf"
)

func TestTheServersFileStrandsOnlyTheTablesThatItNames(t *testing.T) {
	dir := t.TempDir()
	load := func(warehouse, givenUp string) *conf.File {
		path := filepath.Join(dir, "icebroker.yaml")
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `
server: {data-dir: %[1]s/data, root-secret: the-secret-of-root}
strand-tables: [%[3]s]
catalogs:
  lake:
    storage: {warehouse: "file://%[1]s/%[2]s"}
    roles: {all: {members: [service_admin], grants: [{privileges: [CATALOG_MANAGE_CONTENT]}]}}
`, dir, warehouse, givenUp), 0o600))
		file, err := conf.Load(path)
		require.NoError(t, err)
		return file
	}
	start := func(file *conf.File) (*server.Server, *bt.Client) {
		s, err := server.Open(t.Context(), file, io.Discard)
		require.NoError(t, err)
		web := httptest.NewServer(s)
		t.Cleanup(func() { web.Close(); require.NoError(t, s.Close()) })
		return s, (&bt.Client{T: t, URL: web.URL, Header: http.Header{}}).SignIn("root", "the-secret-of-root")
	}
	const tables = "lake/namespaces/db/tables"
	s, root := start(load("old", ""))
	root.CreateNamespace("lake", "db")
	root.Post(tables, bt.Table("orders")).Want(200)
	root.Post(tables, bt.Table("orders2")).Want(200)

	err := s.Apply(t.Context(), load("new", "lake.db.orders, lake.d"))
	require.ErrorIs(t, err, admin.ErrStrands, "a reload")
	require.ErrorContains(t, err, "stop working: lake.db.orders2. ")
	root.Get(tables + "/orders").Want(200)

	require.NoError(t, s.Close())
	_, err = server.Open(t.Context(), load("new", ""), io.Discard)
	require.ErrorIs(t, err, admin.ErrStrands, "a start")

	_, root = start(load("new", "lake"))
	root.Get(tables + "/orders").Want(403)
}
