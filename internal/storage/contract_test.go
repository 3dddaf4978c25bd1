package storage

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

func openStorage(t *testing.T, config settings.Storage) Files {
	t.Helper()
	require.Empty(t, config.Check())
	return Open(&model.CatalogSettings{Storage: &config})
}

const notASCII = "é日本"

// checkFiles is what every driver must do in an empty warehouse.
func checkFiles(t *testing.T, files Files, warehouse string, moreNames ...string) {
	ctx := t.Context()
	isEmpty := func(path string) bool {
		empty, err := files.Empty(ctx, warehouse+path)
		require.NoError(t, err)
		return empty
	}
	assert.True(t, isEmpty(""))
	_, err := files.Read(ctx, warehouse+"/orders/missing")
	require.ErrorIs(t, err, fault.NotFound)

	var written []string
	want, sizes := map[string]bool{}, map[string]int64{}
	for _, name := range append(moreNames, "v1.json", "a b+c", "100%25", "q?x=1&y#z", "d=2026-01-01/deep/f") {
		top, _, nested := strings.Cut(name, "/")
		want[top] = nested
		file := warehouse + "/orders/metadata/" + name
		require.NoError(t, files.Create(ctx, file, []byte(name)), name)
		data, err := files.Read(ctx, file)
		require.NoError(t, err, name)
		assert.Equal(t, name, string(data))
		data, err = files.(Datasets).ReadRange(ctx, file, 1, 3)
		require.NoError(t, err, name)
		assert.Equal(t, name[1:4], string(data))
		written, sizes["metadata/"+name] = append(written, file), int64(len(name))
	}
	walked := map[string]int64{}
	require.NoError(t, files.(Datasets).Walk(ctx, warehouse+"/orders", func(file Entry) bool {
		walked[file.Name] = file.Size
		return true
	}))
	assert.Equal(t, sizes, walked)
	_, err = files.(Datasets).ReadRange(ctx, warehouse+"/orders/missing", 0, 1)
	require.ErrorIs(t, err, fault.NotFound)
	entries, err := files.List(ctx, warehouse+"/orders/metadata/")
	require.NoError(t, err)
	isDir := map[string]bool{}
	for _, entry := range entries {
		isDir[entry.Name] = entry.IsDir
		assert.True(t, entry.IsDir || entry.Stamp != "")
	}
	assert.Equal(t, want, isDir)

	for path, empty := range map[string]bool{
		"": false, "/orders": false, "/orders/metadata/v1.json": false, "/order": true, "/orders2": true, "/orders/data": true,
	} {
		assert.Equal(t, empty, isEmpty(path), path)
	}
	for path, holdsFiles := range map[string]bool{"": true, "/orders/metadata/d=2026-01-01": true, "/order": false} {
		for offset, past := range map[time.Duration]bool{-time.Hour: false, time.Hour: true} {
			older, err := files.HasFileOlderThan(ctx, warehouse+path, time.Now().Add(offset))
			require.NoError(t, err)
			assert.Equal(t, holdsFiles && past, older, "%s, %s from now", path, offset)
		}
	}
	_, err = files.Read(ctx, warehouse+"/orders/metadata")
	require.ErrorIs(t, err, fault.NotFound, "a directory is no file")
	entries, err = files.List(ctx, warehouse+"/nowhere")
	require.NoError(t, err)
	assert.Empty(t, entries)

	require.NoError(t, files.Delete(ctx, append(written, warehouse+"/orders/missing")...))
	assert.True(t, isEmpty("/orders"))
}

// checkCreateRace is for the stores that can tell that a name is taken.
func checkCreateRace(t *testing.T, files Files, file string) {
	const writers = 8
	won := make(chan byte, writers)
	var group sync.WaitGroup
	for i := range byte(writers) {
		group.Go(func() {
			if err := files.Create(t.Context(), file, []byte{i}); err == nil {
				won <- i
			} else {
				assert.ErrorIs(t, err, fault.AlreadyExists)
			}
		})
	}
	group.Wait()
	require.Len(t, won, 1)
	data, err := files.Read(t.Context(), file)
	require.NoError(t, err)
	assert.Equal(t, []byte{<-won}, data)
}
