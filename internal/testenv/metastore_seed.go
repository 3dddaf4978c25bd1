package testenv

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// A Seed is many empty Iceberg tables, each with its own directory and metadata file. Its SQL puts them straight into a
// metastore's database, which takes seconds where creating them would take many minutes:
//
//	seed := Seed{Warehouse: "file://" + TempDir(t), Databases: 50, TablesEach: 1000}
//	seed.WriteFiles(t)
//	server := MetastoreSetup{SQL: seed.SQL()}.Start(t)
type Seed struct {
	Warehouse             string
	Databases, TablesEach int
}

// Names are numbers counted from these, so that they have one length and sort in order.
const (
	firstSeededDatabase = 1000
	firstSeededTable    = 1_000_000
)

const (
	seededUUIDPrefix = "00000000-0000-4000-8000-00000" // the table's number completes it
	seededSchema     = `{"type":"struct","schema-id":0,"fields":[{"id":1,"name":"id","required":false,"type":"long"}]}`
)

// Database returns the name of a database, counting from 0.
func (Seed) Database(i int) string { return fmt.Sprint("db", firstSeededDatabase+i) }

// Table returns the name of a database's table, counting from 0.
func (s Seed) Table(database, i int) string {
	return fmt.Sprint("t", firstSeededTable+database*s.TablesEach+i)
}

// Files yields the location and content of each table's metadata file.
func (s Seed) Files() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for i := range s.Databases * s.TablesEach {
			database, uuid := i/s.TablesEach, fmt.Sprint(seededUUIDPrefix, firstSeededTable+i)
			directory := s.Warehouse + "/" + s.Database(database) + ".db/" + s.Table(database, i%s.TablesEach)
			content := fmt.Sprintf(`{"format-version":2,"table-uuid":%q,"location":%q,"last-sequence-number":0,"last-updated-ms":1700000000000,`+
				`"last-column-id":1,"current-schema-id":0,"schemas":[%s],"default-spec-id":0,"partition-specs":[{"spec-id":0,"fields":[]}],`+
				`"last-partition-id":999,"default-sort-order-id":0,"sort-orders":[{"order-id":0,"fields":[]}],"properties":{}}`, uuid, directory, seededSchema)
			if !yield(directory+"/metadata/00000-"+uuid+".metadata.json", content) {
				return
			}
		}
	}
}

// WriteFiles writes the Files of a file:// warehouse.
func (s Seed) WriteFiles(t T) {
	t.Helper()
	if !strings.HasPrefix(s.Warehouse, "file:///") {
		t.Fatalf("testenv: %s is not a local warehouse", s.Warehouse)
	}
	for location, content := range s.Files() {
		path := strings.TrimPrefix(location, "file://")
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
}

// SQL returns the statements for MetastoreSetup. The rows' ids lie far above those that the metastore gives out.
func (s Seed) SQL() []string {
	warehouse := strings.ReplaceAll(s.Warehouse, "'", "''")
	text := func(number string) string { return "TRIM(CHAR(" + number + "))" }
	statements := []string{"CREATE TABLE COUNTER (I INT)", "INSERT INTO COUNTER VALUES 0"}
	for count := 1; count < max(s.Databases*s.TablesEach, s.Databases); count *= 2 {
		statements = append(statements, fmt.Sprintf("INSERT INTO COUNTER SELECT I + %d FROM COUNTER", count))
	}
	database := text(fmt.Sprintf("I + %d", firstSeededDatabase))
	number, databaseOfTable := text(fmt.Sprintf("I + %d", firstSeededTable)), text(fmt.Sprintf("I / %d + %d", s.TablesEach, firstSeededDatabase))
	statements = append(statements,
		fmt.Sprintf("INSERT INTO DBS (DB_ID, NAME, DB_LOCATION_URI) SELECT I + %d, 'db' || %s, '%s/db' || %[2]s || '.db' FROM COUNTER WHERE I < %[4]d",
			firstSeededDatabase, database, warehouse, s.Databases),
		fmt.Sprintf(`CREATE VIEW SEED (ID, DB_ID, NAME, UUID, DIRECTORY) AS
			SELECT I + %d, I / %d + %d, 't' || %s, '%s' || %[4]s, '%[6]s/db' || %[7]s || '.db/t' || %[4]s FROM COUNTER WHERE I < %[8]d`,
			firstSeededTable, s.TablesEach, firstSeededDatabase, number, seededUUIDPrefix, warehouse, databaseOfTable, s.Databases*s.TablesEach),
		"INSERT INTO CDS (CD_ID) SELECT ID FROM SEED",
		"INSERT INTO COLUMNS_V2 (CD_ID, COLUMN_NAME, TYPE_NAME, INTEGER_IDX) SELECT ID, 'id', 'bigint', 0 FROM SEED",
		"INSERT INTO SERDES (SERDE_ID, SLIB) SELECT ID, 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe' FROM SEED",
		`INSERT INTO SDS (SD_ID, CD_ID, SERDE_ID, LOCATION, INPUT_FORMAT, OUTPUT_FORMAT, IS_COMPRESSED, IS_STOREDASSUBDIRECTORIES, NUM_BUCKETS)
			SELECT ID, ID, ID, DIRECTORY, 'org.apache.hadoop.mapred.FileInputFormat', 'org.apache.hadoop.mapred.FileOutputFormat', 'N', 'N', 0 FROM SEED`,
		`INSERT INTO TBLS (TBL_ID, DB_ID, SD_ID, TBL_NAME, TBL_TYPE, OWNER, CREATE_TIME, LAST_ACCESS_TIME, RETENTION, IS_REWRITE_ENABLED)
			SELECT ID, DB_ID, ID, NAME, 'EXTERNAL_TABLE', 'spark', 1700000000, 0, 0, 'N' FROM SEED`)
	for _, parameter := range []string{
		"'EXTERNAL', 'TRUE'", "'table_type', 'ICEBERG'", "'uuid', UUID", "'current-schema', '" + seededSchema + "'",
		"'metadata_location', DIRECTORY || '/metadata/00000-' || UUID || '.metadata.json'",
	} {
		statements = append(statements, "INSERT INTO TABLE_PARAMS (TBL_ID, PARAM_KEY, PARAM_VALUE) SELECT ID, "+parameter+" FROM SEED")
	}
	return statements
}
