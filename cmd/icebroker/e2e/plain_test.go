//go:build integration

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

var plainReplicas = testenv.Shared(func(t testenv.T) [2]broker { return startReplicas(t, "plain.yaml") })

// plainDatabase returns Spark's consoles for a new database: through the metastore, and through each replica.
func plainDatabase(t *testing.T, name string) (hive console, brokered [2]console) {
	hive = console{t, sharedSpark(t), "spark_catalog." + name}
	hive.run("CREATE DATABASE " + hive.scope + " LOCATION '" + plainLocation(name) + "'")
	hive.run("SET hive.exec.dynamic.partition.mode=nonstrict")
	for i, catalog := range []string{"old", "writable"} {
		brokered[i] = plainReplicas(t)[i].spark(t, catalog, "etl", name)
		hive.run("SET `spark.sql.catalog." + catalog + "_etl.cache-enabled`=false")
	}
	return hive, brokered
}

func plainLocation(database string) string { return "s3a://warehouse/old/" + database + ".db" }

const typedColumns = `id bigint, tiny tinyint, ok boolean, ratio float, score double, price decimal(9,2), huge decimal(30,4), code char(4),
	note varchar(20), raw binary, born date, seen timestamp, tags array<string>, counts map<string,int>, home struct<Street:string,floors:array<int>>`

const typedRows = `(1, 2, true, 0.5, 1.25, -12.34, 123456789012345678.9012, 'ab', 'né', X'4142', DATE '1969-12-31', TIMESTAMP '2020-01-02 03:04:05.123456',
	array('x', 'y'), map('k', 7), named_struct('Street', 'High', 'floors', array(1, 2))),
	(2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`

// writePlainTables leaves tables as years of Hive and Spark would.
func writePlainTables(hive console, location string) {
	makeDirectories(hive.t, location, "typed", "typed_hive", "nothing")
	hive.run("CREATE TABLE $.typed (" + typedColumns + ") USING parquet")
	hive.run("INSERT INTO $.typed VALUES " + typedRows)
	hive.run("CREATE TABLE $.typed_hive (" + typedColumns + ") STORED AS PARQUET")
	hive.run("SET spark.sql.hive.convertMetastoreParquet=false") // Hive's own writer
	hive.run("INSERT INTO $.typed_hive VALUES " + typedRows)
	hive.run("RESET spark.sql.hive.convertMetastoreParquet")

	hive.run("CREATE TABLE $.events (id bigint, item string) PARTITIONED BY (day date, region string, shard int) STORED AS PARQUET")
	hive.run(`INSERT INTO $.events VALUES (1, 'anvil', DATE '2024-01-01', 'a/b:c=d 50%', 1), (2, 'bolt', DATE '2024-01-02', NULL, -2),
		(3, 'chain', NULL, 'É', NULL)`)
	// These files spell a column differently, have one that the table lacks, and a copy of a partition column.
	outside := "s3a://warehouse/old/outlying/" + hive.scope
	hive.run("INSERT OVERWRITE DIRECTORY '" + outside + "' USING parquet SELECT 'drill' AS Item, 4L AS ID, array(1) AS unused, 99 AS shard")
	hive.run("ALTER TABLE $.events ADD PARTITION (day = '2024-01-03', region = 'far', shard = 4) LOCATION '" + outside + "'")
	hive.run("ALTER TABLE $.events ADD PARTITION (day = '2024-01-04', region = 'empty', shard = 5)")
	makeDirectories(hive.t, location, "events/day=2024-01-04/region=empty/shard=5")
	hive.run("INSERT OVERWRITE DIRECTORY '" + location + "/events/day=2024-01-09/region=unregistered/shard=9' USING parquet SELECT 9L AS id")
	hive.run("ALTER TABLE $.events ADD COLUMNS (later string)")
	hive.run("INSERT INTO $.events VALUES (5, 'easel', 'new', DATE '2024-01-01', 'near', 1)")
	for name, text := range map[string]string{"_SUCCESS": "x", ".part-0.crc": "x", "_temporary/0/part-1": "x", "empty": "", "part-2._COPYING_": "x"} {
		require.True(hive.t, rootKeys(hive.t).writes(location+"/events/day=2024-01-01/region=near/shard=1/"+name, text))
	}

	hive.run("CREATE TABLE $.priced (userId bigint, Item string, isNew boolean, Price decimal(5,2)) USING parquet PARTITIONED BY (isNew, Price)")
	hive.run("INSERT INTO $.priced VALUES (1, 'anvil', true, 1.50), (2, 'bolt', false, -20)")
	hive.run("CREATE TABLE $.nothing (id bigint) STORED AS PARQUET")
}

// portableQueries give the same text in every engine.
var portableQueries = []string{
	"SELECT id, item, coalesce(later, '-'), coalesce(cast(day AS varchar(20)), '-'), coalesce(region, '-'), coalesce(shard, 0) FROM $.events",
	"SELECT count(*), count(later), min(id), max(id) FROM $.events",
	"SELECT id FROM $.events WHERE region = 'a/b:c=d 50%' OR day IS NULL OR shard = 4",
	"SELECT id FROM $.events WHERE id >= 4 AND item > 'd' AND later IS NULL",
	"SELECT userId, Item, cast(Price AS varchar(20)) FROM $.priced WHERE NOT isNew",
	"SELECT count(*) FROM $.nothing",
	`SELECT id, tiny, cast(price AS varchar(40)), cast(huge AS varchar(40)), length(code), note, cast(born AS varchar(20)), year(seen), hour(seen),
		counts['k'], home.Street FROM $.typed WHERE price < 0 AND huge > 5 AND born < DATE '1970-01-01'`,
	`SELECT id, tiny, cast(price AS varchar(40)), cast(huge AS varchar(40)), note, cast(born AS varchar(20)), year(seen), hour(seen),
		counts['k'], home.Street FROM $.typed_hive WHERE price < 0 AND huge > 5 AND born < DATE '1970-01-01'`,
}

func TestIntegrationPlainTablesInEveryEngine(t *testing.T) {
	hive, brokered := plainDatabase(t, "plain")
	writePlainTables(hive, plainLocation("plain"))
	b, answers := plainReplicas(t)[0], map[string][]string{}
	for _, query := range portableQueries {
		answers[query] = hive.run(query)
		require.NotEmpty(t, answers[query], query)
	}
	b.pyiceberg(t, "new", "etl").call("create_namespace", "plain")
	b.pyiceberg(t, "new", "etl").call("create_as", "plain.stock", row{2, "plenty"})
	agrees := func(t *testing.T, e engine, old, native string) {
		for _, query := range portableQueries {
			rows, err := console{t, e, old + ".plain"}.ask(query)
			if assert.NoError(t, err, query) {
				assert.ElementsMatch(t, answers[query], rows, query)
			}
		}
		console{t, e, old + ".plain"}.expect("SELECT e.item, s.item FROM $.events e JOIN "+native+".plain.stock s ON s.id = e.id", "bolt plenty")
	}

	t.Run("spark", func(t *testing.T) {
		b.spark(t, "new", "etl", "plain")
		agrees(t, sharedSpark(t), "old_etl", "new_etl")
		for _, table := range []string{"typed", "events", "priced"} {
			query := "SELECT to_json(struct(*)) FROM $." + table
			assert.ElementsMatch(t, hive.run(query), console{t, sharedSpark(t), brokered[1].scope}.run(query))
		}
		query := "SELECT to_json(struct(* EXCEPT (code))), rtrim(code) FROM $.typed_hive"
		assert.ElementsMatch(t, hive.run(query), console{t, sharedSpark(t), brokered[1].scope}.run(query))
	})
	t.Run("planned", func(t *testing.T) {
		b.spark(t, "new", "etl", "plain")
		planned := b.plannedSpark(t, "old", "plain")
		agrees(t, planned.engine, "old_planned", "new_etl")
		planned.expect("SELECT * FROM $.priced", hive.run("SELECT * FROM $.priced")...)

		local, remote := b.pyiceberg(t, "old", "etl"), b.plannedPyIceberg(t, "old")
		remote.selectsAs(local, "plain.typed", "price < 0")
		remote.selectsAs(local, "plain.events", "day = '2024-01-01'")
		remote.selectsAs(local, "plain.events", "shard > 0 AND day > '2024-01-01'")
		remote.refuse("set scan-planning-mode to client", "scan", "plain.events")
		remote.refuse("set scan-planning-mode to client", "select", "plain.priced", "Price = 1.50")
	})
	t.Run("duckdb", func(t *testing.T) {
		duckdb := testenv.Python(t, "python/duckdb_sql.py").Dialog(t)
		for _, statement := range append(b.connect(t, "duckdb", "old", "etl").SQL, b.connect(t, "duckdb", "new", "etl").SQL...) {
			console{t, duckdb, ""}.run(statement)
		}
		// For a file that no credential covers, DuckDB would otherwise turn to AWS.
		minio := strings.TrimPrefix(testenv.SharedMinIO(t).Endpoint, "http://")
		console{t, duckdb, ""}.run("SET s3_endpoint = '" + minio + "'; SET s3_url_style = 'path'; SET s3_use_ssl = false; SET TimeZone = 'UTC'")
		agrees(t, duckdb, `"old"`, `"new"`)
		console{t, duckdb, `"old".plain`}.expect("SELECT tags[2], home.floors[2] FROM $.typed_hive WHERE id = 1", "y 2")
	})
	t.Run("pyiceberg", func(t *testing.T) {
		for _, catalog := range []string{"old", "signed"} {
			assert.Equal(t, []string{"1 anvil None 2024-01-01 a/b:c=d 50% 1", "2 bolt None 2024-01-02 None -2", "3 chain None None É None",
				"4 drill None 2024-01-03 far 4", "5 easel new 2024-01-01 near 1"}, b.pyiceberg(t, catalog, "etl").call("scan", "plain.events"))
		}
		py := b.pyiceberg(t, "old", "etl")
		py.expect("plain.priced", "1 anvil True 1.50", "2 bolt False -20.00")
		for table, code := range map[string]string{"plain.typed": "ab  ", "plain.typed_hive": "ab"} {
			py.expect(table, "2"+strings.Repeat(" None", 14), "1 2 True 0.5 1.25 -12.34 123456789012345678.9012 "+code+
				" né b'AB' 1969-12-31 2020-01-02 03:04:05.123456+00:00 ['x', 'y'] [('k', 7)] {'Street': 'High', 'floors': [1, 2]}")
		}
	})
	t.Run("trino", func(t *testing.T) {
		trino := testenv.StartTrino(t, map[string]properties{"old": b.trinoSettings(t, "old", "etl"), "fresh": b.trinoSettings(t, "new", "etl")}).As("anyone")
		agrees(t, trino, "old", "fresh")
		console{t, trino, "old.plain"}.expect("SELECT tags[2], home.floors[2] FROM $.typed_hive WHERE id = 1", "y 2")
	})
}

func TestIntegrationPlainTablesFollowRandomChanges(t *testing.T) {
	hive, brokered := plainDatabase(t, "changing")
	random, root := rand.New(rand.NewPCG(18, 1)), rootKeys(t)
	hive.run("CREATE EXTERNAL TABLE $.t (id bigint) PARTITIONED BY (p int) STORED AS PARQUET LOCATION '" + plainLocation("changing") + "/t'")
	added := 0
	values := func(step int) string { return fmt.Sprint(step) + strings.Repeat(fmt.Sprintf(", 'v%d'", step), added) }
	anyFile := func() string {
		files := hive.run("SELECT DISTINCT input_file_name() FROM $.t ORDER BY 1")
		return files[random.IntN(len(files))]
	}
	changes := []func(step, p int){
		func(step, p int) {
			hive.run(fmt.Sprintf("INSERT INTO $.t VALUES (%s, %d), (%s, %d)", values(step), p, values(-step), p+1))
		},
		func(step, p int) {
			hive.run(fmt.Sprintf("INSERT OVERWRITE $.t PARTITION (p = %d) VALUES (%s)", p, values(step)))
		},
		func(_, p int) { hive.run(fmt.Sprintf("ALTER TABLE $.t DROP IF EXISTS PARTITION (p = %d)", p)) },
		func(step, _ int) { added++; hive.run(fmt.Sprintf("ALTER TABLE $.t ADD COLUMNS (c%d string)", step)) },
		func(int, int) { require.True(t, root.deletes(anyFile())) },
		func(int, int) {
			content, _ := root.read(anyFile())
			require.True(t, root.writes(anyFile(), content))
		},
		func(step, p int) {
			outside := fmt.Sprint("s3a://warehouse/old/outlying/changing", step)
			hive.run(fmt.Sprintf("INSERT OVERWRITE DIRECTORY '%s' USING parquet SELECT %dL AS Id", outside, step))
			hive.run(fmt.Sprintf("ALTER TABLE $.t ADD IF NOT EXISTS PARTITION (p = %d)", p))
			hive.run(fmt.Sprintf("ALTER TABLE $.t PARTITION (p = %d) SET LOCATION '%s'", p, outside))
		},
	}
	hive.run("INSERT INTO $.t SELECT id, id FROM range(8)")
	for step, change := range append(random.Perm(len(changes)), random.Perm(len(changes))...) {
		changes[change](100+step, random.IntN(6))
		hive.run("REFRESH TABLE $.t")
		rows := hive.run("SELECT * FROM $.t")
		brokered[0].expect("SELECT * FROM $.t", rows...)
		brokered[0].expect("SELECT count(*) FROM $.t", fmt.Sprint(len(rows)))
	}
}

func TestIntegrationPlainTablesThatAreNeverServed(t *testing.T) {
	hive, _ := plainDatabase(t, "unserved")
	location, etl := plainLocation("unserved"), plainReplicas(t)[0].as(t, "etl")
	makeDirectories(t, location, "delta", "fine")
	hive.run("CREATE TABLE $.orc (id int) STORED AS ORC")
	hive.run("CREATE TABLE $.text (id int) STORED AS TEXTFILE")
	hive.run("CREATE TABLE $.found (id int, p int) USING parquet OPTIONS (pathGlobFilter '*.a')")
	for _, name := range []string{"delta", "fine"} {
		hive.run("CREATE TABLE $." + name + " STORED AS PARQUET AS SELECT 1 AS id")
	}
	require.True(t, rootKeys(t).writes(location+"/delta/_delta_log/00000000000000000000.json", "{}"))

	generic := "/api/catalog/polaris/v1/old/namespaces/unserved/generic-tables"
	for name, reason := range map[string]string{"orc": "format is orc", "text": "format is text", "found": "pathGlobFilter"} {
		etl.Get(tablePath("old", "unserved."+name)).Want(404, reason)
		etl.Get(generic+"/"+name).Want(200, reason)
	}
	etl.Get(tablePath("old", "unserved.delta")).Want(422, "Delta Lake")
	require.Equal(t, []string{"delta", "fine"}, etl.Get("old/namespaces/unserved/tables").Want(200).Strings("identifiers.#.name"))
	require.Equal(t, []string{"found", "orc", "text"}, etl.Get(generic).Want(200).Strings("identifiers.#.name"))
	require.Regexp(t, `orc +generic table: its format is orc`, plainReplicas(t)[0].Client(t, "etl", secretOf("etl"), "ls", "old.unserved").Run(t))
	root := (&bt.Client{T: t, URL: plainReplicas(t)[0].URL, Header: http.Header{}}).SignIn("root", testenv.RootSecret)
	var report string
	for token, more := "", true; more; more = token != "" {
		page := root.Get("/api/icebroker/v1/catalogs/old/table-report?page=" + token).Want(200)
		report, token = report+page.Body, page.Get("next").Str
	}
	require.Contains(t, report, "Delta Lake")
	require.Contains(t, report, "format is orc")
}
