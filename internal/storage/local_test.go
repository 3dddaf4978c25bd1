package storage

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

func TestLocalFiles(t *testing.T) {
	dir := t.TempDir() + "/not/yet/made"
	files := openStorage(t, settings.Storage{Warehouse: "file://" + dir})
	checkFiles(t, files, "file:"+dir, notASCII)
	checkCreateRace(t, files, dir+"/race/v1.json")
	left, err := os.ReadDir(dir + "/race")
	require.NoError(t, err)
	assert.Len(t, left, 1, "no partial file stays behind")
}

func TestLocalLinksStayInside(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	secret := filepath.Join(dir, "secret")
	require.NoError(t, os.WriteFile(secret, []byte("x"), 0o600))
	require.NoError(t, os.Mkdir(dir+"/lake", 0o700))
	require.NoError(t, os.Symlink("..", dir+"/lake/relative"))
	require.NoError(t, os.Symlink(dir, dir+"/lake/absolute"))
	files := openStorage(t, settings.Storage{Warehouse: dir + "/lake"})

	for _, link := range []string{dir + "/lake/relative", dir + "/lake/absolute"} {
		_, err := files.Read(ctx, link+"/secret")
		require.ErrorIs(t, err, fault.Forbidden)
		_, err = files.List(ctx, link)
		require.ErrorIs(t, err, fault.Forbidden)
		require.ErrorIs(t, files.Create(ctx, link+"/new/file", nil), fault.Forbidden)
		require.ErrorIs(t, files.Delete(ctx, link+"/secret"), fault.Forbidden)
	}
	assert.FileExists(t, secret)
	assert.NoDirExists(t, dir+"/new")
}

func TestOutsideLocationsAreRefusedBeforeAnyChange(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	files := openStorage(t, settings.Storage{Warehouse: dir + "/lake"})
	require.NoError(t, files.Create(ctx, dir+"/lake/kept", nil))
	for outside, kind := range map[string]fault.Kind{
		dir + "/lake2/f": fault.Forbidden, dir: fault.Forbidden, "s3://bucket/f": fault.Forbidden, dir + "/lake/../f": fault.BadRequest,
	} {
		_, err := files.Read(ctx, outside)
		require.ErrorIs(t, err, kind)
		empty, err := files.Empty(ctx, outside)
		require.ErrorIs(t, err, kind)
		assert.False(t, empty)
		require.ErrorIs(t, files.Create(ctx, outside, nil), kind)
		require.ErrorIs(t, files.Delete(ctx, dir+"/lake/kept", outside), kind)
	}
	assert.FileExists(t, dir+"/lake/kept")
}

func TestOversizedFileIsRefusedUnread(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/big", nil, 0o600))
	require.NoError(t, os.Truncate(dir+"/big", MaxFileSize+1))
	_, err := openStorage(t, settings.Storage{Warehouse: dir}).Read(t.Context(), dir+"/big")
	require.ErrorContains(t, err, "limit of 512 MiB")
}

func TestLongestLocationRoutes(t *testing.T) {
	wide, narrow := &settings.Storage{Warehouse: "s3://b"}, &settings.Storage{Warehouse: "s3a://b/hr/"}
	routes := NewRoutes(&model.CatalogSettings{Storage: wide, Namespaces: []model.NamespaceStorage{{Storage: narrow}}})
	for text, want := range map[string]*settings.Storage{"s3n://b/hr/t": narrow, "s3://b/hr": narrow, "s3://b/hr2/t": wide} {
		route, _, err := routes.Find(text)
		require.NoError(t, err)
		assert.Same(t, want, route.Settings, text)
	}
}

func BenchmarkLocalCreate(b *testing.B) {
	dir, data := b.TempDir(), make([]byte, 4096)
	files := Open(&model.CatalogSettings{Storage: &settings.Storage{Warehouse: dir}})
	for i := 0; b.Loop(); i++ {
		require.NoError(b, files.Create(b.Context(), dir+"/db/t/metadata/"+strconv.Itoa(i), data))
	}
}
