//go:build integration

package hive

import (
	"fmt"
	"strings"
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends"
	"icebroker/backends/hivetable"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

// structOf returns a struct of strings, whose ids count from first.
func structOf(first int, names ...string) string {
	fields := make([]string, len(names))
	for i, name := range names {
		fields[i] = fmt.Sprintf(`{"id":%d,"name":%q,"required":false,"type":"string"}`, first+i, name)
	}
	return `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}`
}

func numbered(format string, count int) []string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i+1)
	}
	return texts
}

func TestIntegrationNestedFieldsMayHaveAnyName(t *testing.T) {
	onEachVersion(t, func(t *testing.T, _ int, server *testenv.Metastore) {
		b := open(t, settings.Connection{URI: server.URI})
		headers := "2 h " + structOf(10, "user-agent", "a:b", "@type", "a,b<c>", "größe", "😀", "x.y $z")
		id := b.create("t", "1 id long", headers)
		b.NoError(b.update(id, setProperty("k", "v")))
		want := "h struct<user_agent:string,a_b:string,_type:string,a_b_c_:string,größe:string,_:string,x.y $z:string>"
		b.Equal([]string{"id bigint", want}, columnNames(b.stored(id)))
		b.NoError(b.update(id, setSchema("1 id long", headers, "30 more int")))
		b.Equal([]string{"id bigint", want, "more int"}, columnNames(b.stored(id)))

		// Iceberg's HiveCatalog and release 0.1.0 wrote such names as they are.
		source := b.stored(b.create("source", "1 id long", "2 h "+structOf(10, "user-agent")))
		asWritten := func(name string) model.Ident {
			return b.put(name, func(table *hms.Table) {
				table.Parameters[hivetable.TypeKey], table.Parameters[hivetable.LocationKey] = hivetable.IcebergTable, source.Parameters[hivetable.LocationKey]
				table.Sd.Cols = append(table.Sd.Cols, &hms.FieldSchema{Name: "h", Type: "struct<user-agent:string>"})
			})
		}
		b.NoError(b.Rename(t.Context(), model.KindTable, asWritten("before"), b.id("renamed")))
		for _, id := range []model.Ident{asWritten("old"), b.id("renamed")} {
			b.Equal("id bigint", columnNames(b.stored(id))[0])
			b.NoError(b.update(id, setProperty("k", "v")))
			b.Equal([]string{"id bigint", "h struct<user_agent:string>"}, columnNames(b.stored(id)))
		}
	})
}

// narrowed gives a column the type that it had before Hive 2.3, and keeps in many databases that were upgraded since.
func narrowed(table, column string) []string {
	return []string{
		fmt.Sprintf("ALTER TABLE %s ADD COLUMN NARROW VARCHAR(4000)", table),
		fmt.Sprintf("ALTER TABLE %s DROP COLUMN %s", table, column),
		fmt.Sprintf("RENAME COLUMN %s.NARROW TO %s", table, column),
	}
}

func TestIntegrationAnOldDatabaseFailsNoCommit(t *testing.T) {
	// The checks stand for MySQL's latin1 columns, which refuse other scripts.
	sql := append(append(narrowed("TABLE_PARAMS", "PARAM_VALUE"), narrowed("COLUMNS_V2", "TYPE_NAME")...),
		`ALTER TABLE COLUMNS_V2 ADD CHECK ("COMMENT" < '~')`, `ALTER TABLE TABLE_PARAMS ADD CHECK (PARAM_VALUE < '~')`)
	server := testenv.MetastoreSetup{SQL: sql, Settings: []string{"hive.hmshandler.retry.interval=10ms"}}.Start(t)
	b, through, proxy := behindProxy(t, server, settings.Connection{})
	alters := onMethod(proxy, "alter_table_with_environment_context", testenv.Pass)

	t.Run("long values", func(t *testing.T) {
		b, through := b.in(t), through.in(t)
		columns := numbered("%[1]d column_%[1]d string", 100)
		id := through.create("wide", columns...)
		b.NoError(through.update(id, setProperty("long", strings.Repeat("x", 4001))+","+setProperty("fits", strings.Repeat("x", 4000))))
		b.EqualValues(1, alters.Swap(0), "nothing was refused first")
		stored := b.stored(id)
		b.Len(stored.Sd.Cols, 100)
		b.Len(stored.Parameters["fits"], 4000)
		b.Len(b.property(id, "long"), 4001)

		deep := "101 deep " + structOf(200, numbered("nested_field_%d", 200)...)
		b.NoError(through.update(id, setSchema(append(columns, deep)...)))
		b.Len(b.stored(id).Sd.Cols, 100)
		b.NoError(through.update(through.create("deep", deep), setProperty("k", "v")))
	})

	t.Run("other scripts", func(t *testing.T) {
		b, through := b.in(t), through.in(t)
		const commented = `{"type":"struct","fields":[{"id":1,"name":"id","required":false,"type":"long"},
			{"id":2,"name":"city","required":false,"type":"string","doc":"城市"}]}`
		_, err := through.Create(t.Context(), model.KindTable, b.id("created"), backends.CreateRequest{Body: []byte(`{"name":"created","schema":` + commented + `}`)})
		b.NoError(err)
		b.NoError(through.update(b.id("created"), setProperty("k", "v")))

		id := b.create("altered")
		alters.Store(0)
		b.NoError(through.update(id, `{"action":"add-schema","schema":`+commented+`},{"action":"set-current-schema","schema-id":-1},`+setProperty("comment", "订单")))
		b.EqualValues(2, alters.Swap(0))
		b.Equal([]string{"id bigint", "city string"}, columnNames(b.stored(id)))
		b.NoError(through.update(id, setProperty("k", "v")))
		b.EqualValues(1, alters.Swap(0), "the refusal is remembered")
		b.Equal("v", b.stored(id).Parameters["k"])
		b.Equal("订单", b.property(id, "comment"))
	})
	b.awaitLocks(0)
}
