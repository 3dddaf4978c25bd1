//go:build integration

package broker_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"icebroker/backends"
	bt "icebroker/broker/brokertest"
	"icebroker/internal/model"
	"icebroker/internal/testenv"
)

func TestIntegrationADirectCommitDoesNotProveAForgedPlace(t *testing.T) {
	w := newWorld(t, testenv.SharedMetastore(t), 0)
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

// Each forgery leaves a metadata log that looks like a direct writer's own change.
func TestIntegrationNoForgeryGainsAnotherTablesDirectory(t *testing.T) {
	w := newWorld(t, testenv.SharedMetastore(t), 0)
	innocent := func(table *modelTable) (file, text string) {
		w.commitDirectly(table, update(setProperty("k", "v"), setProperty("comment", uuid.NewString())))
		state, err := w.direct().Inventoried.Load(t.Context(), model.KindTable, w.ident(table.name))
		require.NoError(t, err)
		return state.MetadataLocation, string(state.Metadata)
	}
	overwrite := func(file, text string) {
		w.s3.put(file, text)
		w.Restart()
	}
	withDataPath := func(text, place string) string {
		return strings.Replace(text, `"properties":{`, fmt.Sprintf(`"properties":{"write.data.path":%q,`, place), 1)
	}
	forgeries := map[string]func(table *modelTable, file, text, place string){
		"between two direct commits": func(table *modelTable, _, _, place string) {
			file, text := innocent(table)
			overwrite(file, withDataPath(text, place))
			innocent(table)
		},
		"and the next file's log emptied": func(table *modelTable, file, text, place string) {
			overwrite(file, withDataPath(text, place))
			file, text = innocent(table)
			overwrite(file, strings.Replace(text, gjson.Get(text, "metadata-log").Raw, "[]", 1))
		},
		"and put back while a direct commit is under way": func(table *modelTable, file, text, place string) {
			overwrite(file, strings.Replace(text, at(gjson.Get(text, "location").Str), at(place), 1))
			restored := time.Now().Add(time.Second)
			next, written := innocent(table)
			w.s3.putAt(file, text, restored)
			w.s3.putAt(next, written, restored.Add(time.Second))
		},
	}
	table, user := &modelTable{name: "t0"}, asking(w.Root)
	victim := w.Root.Post(w.ns+"/tables", bt.Table("t1")).Want(200).Get("metadata.location").Str
	for how, forge := range forgeries {
		for _, place := range []string{w.namespaceLocation() + "/payroll", w.warehouse + "/finance.db", victim} {
			place += "/" + uuid.NewString()
			user.Post(w.ns+"/tables", bt.Table(table.name)).Want(200)
			w.check()
			last := user.Post(w.table(table.name), update(setProperty("k", "v"))).Want(200)
			forge(table, last.Get("metadata-location").Str, last.Get("metadata").Raw, place)
			t.Log("overwritten", how, "to name", place)
			user.Get(w.table(table.name)).Want(403, place, "icebroker adopt")
			w.Root.Delete(w.table(table.name)).Want(204)
		}
	}
}

func TestIntegrationADirectWriterMovesATableWithinItsDatabase(t *testing.T) {
	w := newWorld(t, testenv.SharedMetastore(t), 0)
	for i, commitsFirst := range []bool{false, true} {
		table, user := &modelTable{name: modelNames[i]}, asking(w.users[modelNames[i]])
		route, place := w.table(table.name), w.namespaceLocation()+"/"+table.name+"_v2"
		_, err := w.direct().Backend.Create(t.Context(), model.KindTable, w.ident(table.name),
			backends.CreateRequest{Body: []byte(bt.Table(table.name)), Location: w.namespaceLocation() + "/" + table.name, UUID: uuid.NewString()})
		require.NoError(t, err)
		if user.Get(route).Want(200); commitsFirst {
			user.Post(route, update(setProperty("k", "v"))).Want(200)
		}
		w.commitDirectly(table, update(`{"action":"set-location",`+at(place)+`}`))
		w.commitDirectly(table, update(setProperty("comment", "moved")))
		require.True(t, w.opens(user.Get(route).Want(200), "s3:PutObject", place+"/data/part-0.parquet"))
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
