//go:build integration

package hive

import (
	"fmt"
	"testing"

	"icebroker/backends"
	"icebroker/backends/backendtest"
	"icebroker/backends/hivetable"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

func TestIntegrationViewsAreInterchangeableWithJava(t *testing.T) {
	server := testenv.SharedMetastore(t)
	b, ctx := open(t, settings.Connection{URI: server.URI}), t.Context()
	b.create("t")
	ours, theirs := b.createView("ours"), b.id("theirs")
	written := b.stored(ours)
	b.Contains(testenv.Java(t, "java/HiveViews.java", server.URI, b.namespace[0]).Run(t), fmt.Sprintf("views [%s] tables [%s]", ours, b.id("t")))

	shape := func(e *tableEntry) []any {
		return []any{
			e.TableType, e.ViewOriginalText, e.ViewExpandedText, e.Parameters[hivetable.TypeKey], e.Parameters["EXTERNAL"], columnNames(e),
			e.Sd.InputFormat, e.Sd.OutputFormat, e.Sd.SerdeInfo.SerializationLib,
		}
	}
	b.Equal(shape(b.stored(theirs)), shape(written))
	listing, err := b.List(ctx, model.KindView, b.namespace, backends.Page{})
	b.NoError(err)
	b.Equal([]string{"ours", "theirs"}, listing.Names)
	for id, sign := range map[*model.Ident]string{&ours: `"by":"java"`, &theirs: `"select 2"`} {
		object, err := b.Commit(ctx, model.KindView, *id, commitOf(setProperty("then", "broker")))
		b.NoError(err)
		b.Contains(string(object.Metadata), sign)
	}
}

func TestIntegrationLockFreeBesideJava(t *testing.T) {
	run := func(t *testing.T, uri string, client ...string) {
		b := open(t, settings.Connection{URI: uri, HiveOptions: settings.HiveOptions{LockFree: true}})
		id := b.create("t")
		b.NoError(b.update(id, `{"action":"set-properties","updates":{
			"engine.hive.lock-enabled":"false","commit.retry.min-wait-ms":"10","commit.retry.max-wait-ms":"50"}}`))
		jvm := testenv.JVM(append(client, testenv.Installed(t, "iceberg", "jars", "*"), testenv.Installed(t, "spark", "jars", "*"))...)
		args := append(jvm, testenv.Root("testdata", "java", "Appender.java"), fmt.Sprintf(`{"type":"hive","uri":%q}`, uri))
		java := testenv.Command{Name: "appender", Args: args}.Dialog(t)
		backendtest.RunBeside(t, b.Backend, id, func() ([]string, error) { return java.Ask(id.String()) })
	}
	t.Run("2.3", func(t *testing.T) { run(t, testenv.SharedMetastore(t).URI) })
	t.Run("4.0", func(t *testing.T) { // which Spark's own client is too old for
		run(t, testenv.SharedMetastore4(t).URI, testenv.Installed(t, "metastore4", "jars", "hive-standalone-metastore-common-4.0.1.jar"))
	})
}
