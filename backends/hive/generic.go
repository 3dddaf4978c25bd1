package hive

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

var _ backends.GenericTables = (*driver)(nil)

// isForeignTable holds for the tables that are not Iceberg's. Hive's own views are not among them.
func isForeignTable(table *hms.Table) bool {
	return kindOf(table) == bridge.KindForeign && table.TableType != virtualView
}

func (d *driver) ListGeneric(ctx context.Context, namespace model.Namespace, page backends.Page) (backends.Listing, error) {
	return d.list(ctx, model.KindGenericTable, namespace, page, d.foreignTables, isForeignTable)
}

// foreignTables is certain of the names that cannot be an Iceberg table or a view. It lists all names first, so that an
// Iceberg table that is created meanwhile is not taken for a foreign one.
func (d *driver) foreignTables(ctx context.Context, database string) (candidates, error) {
	found, err := d.allTables(ctx, database)
	if err != nil {
		return nil, err
	}
	iceberg, err := d.icebergTables(ctx, database)
	if err != nil {
		return nil, err
	}
	views, err := d.views(ctx, database)
	for name := range found {
		surelyIceberg, maybeIceberg := iceberg[name]
		_, maybeView := views[name]
		if found[name] = !maybeIceberg && !maybeView; surelyIceberg {
			delete(found, name)
		}
	}
	return found, err
}

func (d *driver) LoadGeneric(ctx context.Context, id model.Ident) (*backends.GenericTable, error) {
	var tables []*hms.Table
	_, err := d.database(ctx, id.Namespace)
	if err == nil && safeName(id.Name) {
		tables, err = d.getTables(ctx, id.Namespace[0], []string{id.Name})
	}
	if err != nil && !fault.IsAbsent(err) {
		return nil, err
	}
	for _, table := range tables {
		if table.TableName == id.Name && isForeignTable(table) {
			return genericTableOf(table), nil
		}
	}
	return nil, model.Missing(model.KindTable, id)
}

var errGenericReadOnly = fault.Unsupported.New("The tables of a metastore that are not Iceberg's are read-only here; change them with Hive or Spark")

func (*driver) CreateGeneric(context.Context, model.Namespace, *backends.GenericTable) error {
	return errGenericReadOnly
}

func (*driver) DropGeneric(context.Context, model.Ident) error { return errGenericReadOnly }

// secretParameter matches the keys under which storage handlers keep their connections' credentials.
var secretParameter = regexp.MustCompile(`(?i)password|passwd|secret|token|credential|access.?key|jaas|jdbc.?url`)

// genericTableOf gives the format in lower case, such as parquet, orc or delta. It is "hive" if nothing more is known.
func genericTableOf(table *hms.Table) *backends.GenericTable {
	descriptor := descriptorOf(table)
	serde := cmp.Or(descriptor.SerdeInfo, hms.NewSerDeInfo())
	provider, location := table.Parameters[providerKey], cmp.Or(sparkPath(table), descriptor.Location)
	if strings.EqualFold(provider, "hive") {
		provider = ""
	}
	classNames := table.Parameters[handlerKey] + " " + descriptor.InputFormat + " " + serde.SerializationLib
	maps.DeleteFunc(table.Parameters, func(key, _ string) bool { return secretParameter.MatchString(key) })
	return &backends.GenericTable{
		Name: table.TableName, Location: location, Doc: table.Parameters["comment"], Properties: table.Parameters,
		Format: strings.ToLower(cmp.Or(provider, table.Parameters[typeKey], formatOfClasses(classNames))),
	}
}

const providerKey = "spark.sql.sources.provider"

// sparkPath is where Spark reads one of its own tables. It may leave a placeholder as the table's location.
func sparkPath(table *hms.Table) string {
	if serde := descriptorOf(table).SerdeInfo; serde != nil && table.Parameters[providerKey] != "" {
		return serde.Parameters["path"]
	}
	return ""
}

// formats pairs a word in a class's name with its format. A table format comes before the file format beneath it.
var formats = [][2]string{
	{"delta", "delta"}, {"hudi", "hudi"}, {"paimon", "paimon"}, {"iceberg", "iceberg"}, {"hbase", "hbase"}, {"kudu", "kudu"},
	{"jdbc", "jdbc"}, {"parquet", "parquet"}, {".orc", "orc"}, {"avro", "avro"}, {"json", "json"}, {"csv", "csv"},
	{"rcfile", "rcfile"}, {"sequencefile", "sequencefile"}, {"textinputformat", "text"},
}

func formatOfClasses(names string) string {
	names = strings.ToLower(names)
	for _, format := range formats {
		if strings.Contains(names, format[0]) {
			return format[1]
		}
	}
	return "hive"
}
