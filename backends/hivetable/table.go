// Package hivetable holds what a Hive Metastore and Glue have in common: Hive's model of a table, and the way in which
// Iceberg's catalogs use it.
//
// A Table tells Iceberg's tables and views from the others, and describes the others as generic tables. Columns copies
// a schema into Hive's types.
//
// It may import backends, backends/bridge and internal.
package hivetable

import (
	"cmp"
	"maps"
	"regexp"
	"strings"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/internal/model"
)

// The parameters and values by which Iceberg's catalogs know their tables.
const (
	TypeKey     = "table_type"
	LocationKey = "metadata_location"
	PreviousKey = "previous_metadata_location"

	IcebergTable = "ICEBERG"
	IcebergView  = "ICEBERG-VIEW"
)

// Two of Hive's types of table.
const (
	ExternalTable = "EXTERNAL_TABLE"
	VirtualView   = "VIRTUAL_VIEW"
)

// The parameters that name what reads a table in Hive, and in Spark.
const (
	HandlerKey  = "storage_handler"
	ProviderKey = "spark.sql.sources.provider"
)

// Table is the part of a table's record that says what it is, and where.
type Table struct {
	Name, Type, Location        string
	InputFormat, SerDe          string
	Parameters, SerDeParameters map[string]string
}

// Kind is bridge.KindForeign for all but Iceberg's tables and views.
func (t Table) Kind() model.Kind {
	switch marker := t.Parameters[TypeKey]; {
	case t.Parameters[LocationKey] == "":
	case strings.EqualFold(marker, IcebergTable) && t.Type != VirtualView:
		return model.KindTable
	case strings.EqualFold(marker, IcebergView) && t.Type == VirtualView:
		return model.KindView
	}
	return bridge.KindForeign
}

// IsGeneric holds for the tables that are not Iceberg's. Hive's own views are not among them.
func (t Table) IsGeneric() bool { return t.Kind() == bridge.KindForeign && t.Type != VirtualView }

// secretParameter matches the keys under which storage handlers keep their connections' credentials.
var secretParameter = regexp.MustCompile(`(?i)password|passwd|secret|token|credential|access.?key|jaas|jdbc.?url`)

// Generic gives the format in lower case, such as parquet, orc or delta. It is "hive" if nothing more is known.
func (t Table) Generic() *backends.GenericTable {
	provider := t.Parameters[ProviderKey]
	if strings.EqualFold(provider, "hive") {
		provider = ""
	}
	properties := maps.Clone(t.Parameters)
	maps.DeleteFunc(properties, func(key, _ string) bool { return secretParameter.MatchString(key) })
	return &backends.GenericTable{
		Name: t.Name, Location: cmp.Or(t.sparkPath(), t.Location), Doc: properties["comment"], Properties: properties,
		Format: strings.ToLower(cmp.Or(provider, properties[TypeKey], formatOfClasses(properties[HandlerKey]+" "+t.InputFormat+" "+t.SerDe))),
	}
}

// sparkPath is where Spark reads one of its own tables. It may leave a placeholder as the table's location.
func (t Table) sparkPath() string {
	if t.Parameters[ProviderKey] != "" {
		return t.SerDeParameters["path"]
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
