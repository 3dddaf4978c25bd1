//go:build integration

package broker_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
	bt "icebroker/broker/brokertest"
	"icebroker/internal/model"
	"icebroker/internal/testenv"
)

func TestIntegrationADirectCommitDoesNotProveAForgedPlace(t *testing.T) {
	w := newWorld(t, testenv.SharedMetastore(t).URI, 0)
	for i, restores := range []bool{false, false, true, true} {
		table, user := &modelTable{name: modelNames[i]}, asking(w.users[modelNames[i]])
		route, place := w.table(table.name), fmt.Sprint(w.namespaceLocation(), "/bonus", i)
		asking(w.Root).Post(w.ns+"/tables", bt.Table(table.name)).Want(200)
		w.check()
		last := user.Post(route, update(setProperty("k", "v"))).Want(200)
		file, text := last.Get("metadata-location").Str, last.Get("metadata").Raw
		forged := strings.Replace(text, `"k":"v"`, fmt.Sprintf(`"write.data.path":%q`, place), 1)
		if i%2 == 1 {
			forged = strings.Replace(text, at(last.Get("metadata.location").Str), at(place), 1)
		}
		w.s3.put(file, forged)
		w.Restart()
		if w.commitDirectly(table, update(setProperty("comment", "innocent"))); restores {
			w.s3.putAt(file, text, time.Now().Add(time.Second))
		}
		user.Get(route).Want(403, place, "icebroker adopt")
	}
}

func TestIntegrationATableThatWasNeverReadableCanBeRepaired(t *testing.T) {
	f := start(t, hive)
	direct, err := f.Server().Broker.OpenCatalog(t.Context(), model.DefaultRealm, "c")
	require.NoError(t, err)
	id := model.Ident{Namespace: model.Namespace{f.db}, Name: "t"}
	first, err := direct.Backend.Create(t.Context(), model.KindTable, id, backends.CreateRequest{Body: []byte(bt.Table("t")), Location: f.namespaceLocation() + "/t"})
	require.NoError(t, err)
	require.NoError(t, os.Remove(localPath(f.Root.Post(f.table("t"), update(setProperty("k", "v"))).Want(200).Get("metadata-location").Str)))
	f.Restart()
	f.Root.Post(f.ns+"/register", map[string]any{"name": "t", "metadata-location": first.MetadataLocation, "overwrite": true}).Want(200)
	f.Root.Get(f.table("t")).Want(200)
}
