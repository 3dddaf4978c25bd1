package plain

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"icebroker/backends/hivetable"
)

// The parameters in which Spark describes its tables.
const (
	sparkProvider   = hivetable.ProviderKey
	sparkSchema     = "spark.sql.sources.schema"
	sparkPartitions = "spark.sql.partitionProvider"
)

// parquetInputFormats are those that read every file of a directory. Hudi's, and the one for symlinks, choose among them.
var parquetInputFormats = []string{
	"org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat", "parquet.hive.MapredParquetInputFormat", "parquet.hive.DeprecatedParquetInputFormat",
}

// readOptions, in lower case, change which files Spark reads, or how.
var readOptions = []string{
	"recursivefilelookup", "pathglobfilter", "modifiedbefore", "modifiedafter", "basepath", "paths", "datetimerebasemode", "int96rebasemode",
}

// definition is all that a table's entry says about its rows.
type definition struct {
	// Columns ends with the partition keys.
	Columns     []field `json:"columns"`
	KeyCount    int     `json:"key-count"`
	Location    string  `json:"location"`
	Comment     string  `json:"comment"`
	isHiveSerDe bool
}

func (d *definition) dataColumns() []field { return d.Columns[:len(d.Columns)-d.KeyCount] }

func (d *definition) keys() []field { return d.Columns[len(d.Columns)-d.KeyCount:] }

// define returns the reason if the entry alone shows that a table cannot be served truly.
func define(entry *Entry) (*definition, error) {
	provider := entry.Parameters[sparkProvider]
	d := &definition{
		Location: strings.TrimRight(entry.Storage.Location, "/"), Comment: entry.Parameters["comment"], KeyCount: len(entry.PartitionKeys),
		isHiveSerDe: provider == "" || strings.EqualFold(provider, "hive"),
	}
	if err := d.checkFormat(entry); err != nil {
		return nil, err
	}
	columns, err := sparkColumns(entry)
	if d.isHiveSerDe {
		// Spark's copy keeps the case of names, and is out of date once Hive has changed the table.
		copied := columns
		if columns, err = hiveColumns(entry); slices.EqualFunc(columns, copied, equalButForCase) {
			columns = copied
		}
	}
	if d.Columns = columns; err != nil {
		return nil, err
	}
	if len(columns) <= d.KeyCount {
		return nil, errors.New("the metastore does not have its columns")
	}
	for _, key := range d.keys() {
		if !slices.Contains([]string{kindString, kindInt, kindLong, kindDate, kindBoolean, kindDecimal}, key.Kind) {
			return nil, fmt.Errorf("its partition column %s has the type %s, whose values engines do not read alike", key.Name, key.Kind)
		}
	}
	return d, checkNames(columns)
}

func (d *definition) checkFormat(entry *Entry) error {
	isSet := func(key string) bool { return strings.EqualFold(entry.Parameters[key], "true") }
	stored, _ := strconv.Atoi(entry.Parameters[sparkSchema+".numPartCols"])
	switch {
	case entry.Obstacle != "":
		return errors.New(entry.Obstacle)
	case entry.Format != "parquet":
		return fmt.Errorf("its format is %s, not Parquet", entry.Format)
	case entry.Parameters[BackupParameter] == entry.Name:
		return errors.New("it is the old entry of a converted table")
	case isSet("transactional"):
		return errors.New("it is an ACID table")
	case isSet("projection.enabled"):
		return errors.New("its partitions are projected, not registered")
	case isSet("parquet.column.index.access"):
		return errors.New("its columns are read by position in Hive, and by name in Spark")
	case d.Location == "":
		return errors.New("it has no location")
	case strings.ContainsAny(d.Location, "*?[]{}"):
		return errors.New("its location is a pattern")
	case !d.isHiveSerDe && (stored != d.KeyCount || stored > 0 && entry.Parameters[sparkPartitions] != "catalog"):
		return errors.New("its partitions are not in the metastore; register them with MSCK REPAIR TABLE")
	}
	for _, option := range sortedKeys(entry.Storage.Options) {
		if slices.Contains(readOptions, strings.ToLower(option)) {
			return fmt.Errorf("it has the read option %s", option)
		}
	}
	return d.checkStorage(entry.Storage)
}

// checkStorage looks at the input format, unless it is a placeholder that Spark does not use.
func (d *definition) checkStorage(storage Storage) error {
	if d.isHiveSerDe && !slices.Contains(parquetInputFormats, storage.InputFormat) {
		return fmt.Errorf("%s is read with %s, not as plain Parquet", storage.Location, storage.InputFormat)
	}
	return nil
}

func hiveColumns(entry *Entry) (columns []field, _ error) {
	for _, column := range slices.Concat(entry.Columns, entry.PartitionKeys) {
		parsed, err := parseHiveType(column.Type, 0)
		if err != nil {
			return nil, err
		}
		parsed.Name, parsed.Doc = column.Name, column.Comment
		columns = append(columns, parsed)
	}
	return columns, nil
}

// sparkColumns returns none if Spark has stored no schema.
func sparkColumns(entry *Entry) ([]field, error) {
	var text strings.Builder
	if text.WriteString(entry.Parameters[sparkSchema]); text.Len() == 0 {
		for part := 0; entry.Parameters[sparkSchema+".part."+strconv.Itoa(part)] != ""; part++ {
			text.WriteString(entry.Parameters[sparkSchema+".part."+strconv.Itoa(part)])
		}
	}
	if text.Len() == 0 {
		return nil, nil
	}
	schema, err := parseSparkType([]byte(text.String()), 0)
	if err != nil {
		return nil, err
	}
	columns := schema.Fields
	for _, key := range entry.PartitionKeys {
		at := slices.IndexFunc(columns, func(column field) bool { return strings.EqualFold(column.Name, key.Name) })
		if at < 0 {
			return nil, fmt.Errorf("the schema that Spark stored lacks the partition column %s", key.Name)
		}
		moved := columns[at]
		columns = append(slices.Delete(columns, at, at+1), moved)
	}
	return columns, nil
}

// checkNames refuses fields that cannot be told apart once case is folded.
func checkNames(fields []field) error {
	seen := make(map[string]bool, len(fields))
	for _, f := range fields {
		folded := strings.ToLower(f.Name)
		if seen[folded] || folded == "" {
			return fmt.Errorf("the column name %q is empty, or is used twice", folded)
		}
		seen[folded] = true
		if err := checkNames(f.Fields); err != nil {
			return err
		}
	}
	return nil
}
