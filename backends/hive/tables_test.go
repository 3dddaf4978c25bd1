//go:build integration

package hive

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"
	"golang.org/x/sync/errgroup"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/hivetable"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

func columnNames(e *tableEntry) (names []string) {
	for _, column := range e.Sd.Cols {
		names = append(names, column.Name+" "+column.Type)
	}
	return names
}

func setSchema(columns ...string) string {
	return `{"action":"add-schema","schema":` + schemaOf(columns...) + `},{"action":"set-current-schema","schema-id":-1}`
}

func TestIntegrationColumnsChangeFreely(t *testing.T) {
	const point = `{"type":"struct","fields":[{"id":9,"name":"x y","required":false,"type":"%s"}]}`
	onEachVersion(t, func(t *testing.T, _ int, server *testenv.Metastore) {
		b := open(t, settings.Connection{URI: server.URI})
		id := b.create("t", "1 a string", "2 b int", "3 c boolean", "4 d date")
		table := b.stored(id)
		err := b.driver.alter(t.Context(), b.driver.invoke, table, table.Parameters[hivetable.LocationKey], func(table *hms.Table) { table.Sd.Cols = table.Sd.Cols[1:] })
		b.ErrorContains(err, "incompatible", "the metastore's default")

		for _, step := range []struct{ schema, want []string }{
			{[]string{"1 a string", "3 c boolean", "4 d date"}, []string{"a string", "c boolean", "d date"}},
			{[]string{"4 d date", "1 a string", "3 c boolean"}, []string{"d date", "a string", "c boolean"}},
			{[]string{"4 d date", "8 p " + fmt.Sprintf(point, "int")}, []string{"d date", "p struct<x y:int>"}},
			{[]string{"4 d date", "8 p " + fmt.Sprintf(point, "long"), "10 D decimal(9, 2)"}, []string{"d date", "p struct<x y:bigint>"}},
			{[]string{"10 e decimal(12, 2)", "11 f fixed[4]", "12 g timestamptz", "13 h uuid"}, []string{"e decimal(12,2)", "f binary", "g timestamp", "h string"}},
		} {
			b.NoError(b.update(id, setSchema(step.schema...)))
			b.Equal(step.want, columnNames(b.stored(id)))
		}
		b.Empty(b.locks())
	})
}

func TestIntegrationColumnsCatchUpAfterAFailure(t *testing.T) {
	b, through, proxy := behindProxy(t, testenv.SharedMetastore(t), settings.Connection{})
	id := b.create("t", "1 a int", "2 b string", "3 c int")
	alters := 0
	proxy.Inject(func(request []byte) testenv.Fault {
		if bytes.Contains(request, []byte("alter_table")) {
			alters++
		} else if alters > 0 && bytes.Contains(request, []byte("get_table")) {
			return testenv.CutBefore
		}
		return testenv.Pass
	})
	b.NoError(through.update(id, setSchema("1 a int", "3 c int")))
	b.Equal([]string{"a int"}, columnNames(b.stored(id)))
	b.NoError(b.update(id, setProperty("k", "v")))
	b.Equal([]string{"a int", "c int"}, columnNames(b.stored(id)))
}

func TestIntegrationOtherWritersKeepWhatTheySet(t *testing.T) {
	onEachVersion(t, func(t *testing.T, version int, server *testenv.Metastore) {
		b := open(t, settings.Connection{URI: server.URI})
		id := b.create("t")
		b.NoError(b.update(id, `{"action":"set-properties","updates":{"gone":"1","gc.enabled":"true"}}`))
		table := b.stored(id)
		b.Equal("true", table.Parameters["external.table.purge"])
		b.NoError(b.driver.alter(t.Context(), b.driver.invoke, table, table.Parameters[hivetable.LocationKey], func(table *hms.Table) {
			table.Owner, table.OwnerType, table.Retention = "analysts", hms.PrincipalType_ROLE, 7
			table.Parameters["theirs"], table.Parameters[hivetable.HandlerKey] = "1", "their.Handler"
			table.Sd.Parameters, table.Sd.SerdeInfo.Parameters = map[string]string{"sd": "1"}, map[string]string{"serde": "1"}
		}))

		b.NoError(b.update(id, `{"action":"remove-properties","removals":["gone","gc.enabled"]},{"action":"set-properties","updates":{
			"table_type":"x","metadata_location":"x","EXTERNAL":"false","transactional":"true","mine":"1","huge":"`+strings.Repeat("x", 40000)+`"}}`))
		renamed := b.id("renamed")
		b.NoError(b.Rename(t.Context(), model.KindTable, id, renamed))

		after := b.stored(renamed)
		b.Subset(after.Parameters, map[string]string{
			"theirs": "1", hivetable.HandlerKey: "their.Handler", "mine": "1", "EXTERNAL": "TRUE", hivetable.TypeKey: "ICEBERG", "snapshot-count": "0",
			"previous_metadata_location": table.Parameters[hivetable.LocationKey],
		})
		for _, key := range []string{"gone", "external.table.purge", "transactional", "huge"} {
			b.NotContains(after.Parameters, key)
		}
		b.Len(b.property(renamed, "huge"), 40000)
		b.Equal([]any{"analysts", int32(7), "1", "1", "EXTERNAL_TABLE"},
			[]any{after.Owner, after.Retention, after.Sd.Parameters["sd"], after.Sd.SerdeInfo.Parameters["serde"], after.TableType})
		if version > 2 {
			b.Equal([]any{hms.PrincipalType_ROLE, "hive"}, []any{after.OwnerType, after.GetCatName()})
		}
	})
}

func TestIntegrationGenericTables(t *testing.T) {
	onEachVersion(t, func(t *testing.T, _ int, server *testenv.Metastore) {
		b, ctx := open(t, settings.Connection{URI: server.URI}), t.Context()
		location := b.stored(b.create("ice")).Parameters[hivetable.LocationKey]
		b.createView("view")
		b.put("lower", func(table *hms.Table) {
			table.Parameters[hivetable.TypeKey], table.Parameters[hivetable.LocationKey] = "iceberg", location
		})
		b.put("nowhere", func(table *hms.Table) { table.Parameters[hivetable.TypeKey] = "ICEBERG" })
		b.put("hiveview", func(table *hms.Table) { table.TableType, table.ViewOriginalText = hivetable.VirtualView, "select 1" })
		b.put("delta", func(table *hms.Table) {
			table.Parameters["spark.sql.sources.provider"], table.Sd.SerdeInfo.Parameters = "DELTA", map[string]string{"path": "s3://b/delta"}
		})
		parquet := b.put("parquet", func(table *hms.Table) {
			table.Parameters["comment"], table.Sd.InputFormat = "old data", "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat"
			table.Parameters["hive.sql.dbcp.password"], table.Parameters["fs.s3a.access.key"] = "hidden", "hidden"
		})
		names := func(listing backends.Listing, err error) []string {
			b.NoError(err)
			return listing.Names
		}
		b.Equal([]string{"ice", "lower"}, names(b.List(ctx, model.KindTable, b.namespace, backends.Page{})))
		b.Equal([]string{"view"}, names(b.List(ctx, model.KindView, b.namespace, backends.Page{})))
		b.Equal([]string{"delta", "nowhere", "parquet"}, names(b.driver.ListGeneric(ctx, b.namespace, backends.Page{})))

		before := b.stored(parquet).Table
		b.ErrorIs(b.update(parquet, setProperty("k", "v")), fault.NoSuchTable)
		b.ErrorIs(b.Drop(ctx, model.KindTable, parquet, false), fault.NoSuchTable)
		b.ErrorIs(b.Drop(ctx, model.KindView, b.id("hiveview"), false), fault.NoSuchView)
		b.ErrorIs(b.Rename(ctx, model.KindTable, parquet, b.id("x")), fault.NoSuchTable)
		b.ErrorIs(b.Rename(ctx, model.KindTable, b.id("ice"), parquet), fault.AlreadyExists)
		b.ErrorIs(b.driver.Drop(ctx, parquet, bridge.Pointer{Kind: model.KindTable, MetadataLocation: location}), bridge.ErrLostRace)
		b.Equal(before, b.stored(parquet).Table)

		for _, name := range []string{"ice", "hiveview", "absent"} {
			_, err := b.driver.LoadGeneric(ctx, b.id(name))
			b.ErrorIs(err, fault.NoSuchTable, name)
		}
		var summaries []string
		for _, name := range []string{"parquet", "delta"} {
			table, err := b.driver.LoadGeneric(ctx, b.id(name))
			b.NoError(err)
			summaries = append(summaries, strings.Join([]string{table.Name, table.Format, table.Location, table.Doc}, "|"))
			b.NotContains(table.Properties, "hive.sql.dbcp.password")
			b.NotContains(table.Properties, "fs.s3a.access.key")
		}
		b.ElementsMatch([]string{"delta|delta|s3://b/delta|", "parquet|parquet|" + before.Sd.Location + "|old data"}, summaries)
	})
}

func TestIntegrationNamesAMetastoreWouldMisread(t *testing.T) {
	b, ctx := open(t, settings.Connection{URI: testenv.SharedMetastore3(t).URI}), t.Context()
	b.create("t")
	for _, id := range []model.Ident{
		b.id("t "), b.id(" t"), b.id("t'"), {Namespace: model.Namespace{b.namespace[0] + " "}, Name: "t"},
		{Namespace: model.Namespace{"@hive#" + b.namespace[0]}, Name: "t"}, {Namespace: b.namespace.Child("x"), Name: "t"},
	} {
		b.Equal(model.Missing(model.KindTable, id), b.Exists(ctx, model.KindTable, id))
	}
	for _, name := range []string{"a'b", "a b", "a-b", strings.Repeat("a", 129)} {
		_, err := b.CreateNamespace(ctx, model.Namespace{name}, nil)
		b.ErrorIs(err, fault.BadRequest, name)
		b.ErrorIs(b.Rename(ctx, model.KindTable, b.id("t"), b.id(name)), fault.BadRequest, name)
		_, err = b.Create(ctx, model.KindTable, b.id(name), backends.CreateRequest{Body: []byte(`{"name":"x","schema":` + schemaOf("1 a int") + `}`)})
		b.ErrorIs(err, fault.BadRequest, name)
	}
	_, err := b.CreateNamespace(ctx, b.namespace.Child("x"), nil)
	b.ErrorContains(err, "only one level")
}

func TestIntegrationNamespaceFields(t *testing.T) {
	onEachVersion(t, func(t *testing.T, version int, server *testenv.Metastore) {
		b, ctx := open(t, settings.Connection{URI: server.URI}), t.Context()
		change := func(updates map[string]string, removals ...string) (map[string]string, error) {
			_, err := b.UpdateNamespace(ctx, b.namespace, backends.PropertyChange{Updates: updates, Removals: removals})
			properties, failure := b.LoadNamespace(ctx, b.namespace)
			b.NoError(failure)
			return properties, err
		}
		wanted := map[string]string{"comment": "sales", ownerProperty: "analysts", ownerTypeProperty: "GROUP"}
		properties, err := change(wanted)
		b.NoError(err)
		b.Subset(properties, wanted)
		b.Equal("file:"+strings.TrimPrefix(b.warehouse, "file://")+"/"+b.namespace[0]+".db", properties["location"])

		properties, err = change(nil, "comment")
		b.NoError(err)
		b.NotContains(properties, "comment")
		_, err = change(map[string]string{"long": strings.Repeat("x", 4001)})
		b.ErrorIs(err, fault.BadRequest)

		wanted = map[string]string{"location": properties["location"] + "2", "with": "it"}
		if properties, err = change(wanted); version == 2 {
			b.ErrorContains(err, "Hive 3 or later")
			b.NotContains(properties, "with")
		} else {
			b.NoError(err)
			b.Subset(properties, wanted)
		}
	})
}

func TestIntegrationNamespaceEditsTakeTurns(t *testing.T) {
	connection := settings.Connection{URI: testenv.SharedMetastore(t).URI}
	b, wanted := open(t, connection), map[string]string{}
	var editors errgroup.Group
	for i := range 4 {
		editor, key := b.another(connection), strconv.Itoa(i)
		wanted[key] = "set"
		editors.Go(func() error {
			_, err := editor.UpdateNamespace(t.Context(), b.namespace, backends.PropertyChange{Updates: map[string]string{key: "set"}})
			return err
		})
	}
	b.NoError(editors.Wait())
	properties, err := b.LoadNamespace(t.Context(), b.namespace)
	b.NoError(err)
	b.Subset(properties, wanted)
}

func TestIntegrationEncryptedTablesAreNotWritten(t *testing.T) {
	b := open(t, settings.Connection{URI: testenv.SharedMetastore(t).URI})
	id := b.create("t")
	b.ErrorIs(b.update(id, `{"action":"upgrade-format-version","format-version":3},`+setProperty(encryptionKey, "k")), fault.Unsupported)
	b.Empty(b.property(id, encryptionKey))
}
