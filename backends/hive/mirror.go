package hive

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends/bridge"
	"icebroker/backends/hivetable"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

const (
	ownerKey  = "hive.metastore.table.owner"
	engineKey = "engine.hive.enabled"
)

// reserved are the parameters that a table's properties must not set, because the metastore or Hive acts on them.
var reserved = []string{
	ownerKey, hivetable.HandlerKey, hivetable.PreviousKey, "metadata_hash", "transactional", "transactional_properties",
	"transient_lastddltime", "translated_to_external", "external",
}

// classes are a storage descriptor's input format, output format and SerDe.
type classes struct{ input, output, serde string }

var (
	plainClasses = classes{
		"org.apache.hadoop.mapred.FileInputFormat", "org.apache.hadoop.mapred.FileOutputFormat",
		"org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
	}
	engineClasses = classes{
		"org.apache.iceberg.mr.hive.HiveIcebergInputFormat", "org.apache.iceberg.mr.hive.HiveIcebergOutputFormat",
		"org.apache.iceberg.mr.hive.HiveIcebergSerDe",
	}
)

func (c classes) applyTo(descriptor *hms.StorageDescriptor) {
	descriptor.SerdeInfo = cmp.Or(descriptor.SerdeInfo, hms.NewSerDeInfo())
	descriptor.InputFormat, descriptor.OutputFormat, descriptor.SerdeInfo.SerializationLib = c.input, c.output, c.serde
}

func (d *driver) newTable(id model.Ident) *hms.Table {
	table, now := hms.NewTable(), int32(time.Now().Unix())
	table.CatName, table.DbName, table.TableName = d.catalogName(), id.Namespace[0], id.Name
	table.Owner, table.CreateTime, table.LastAccessTime, table.Retention = d.settings.User, now, now, math.MaxInt32
	table.Parameters = map[string]string{}
	plainClasses.applyTo(descriptorOf(table))
	return table
}

func descriptorOf(table *hms.Table) *hms.StorageDescriptor {
	table.Sd = cmp.Or(table.Sd, hms.NewStorageDescriptor())
	return table.Sd
}

// applySwap moves a table's pointer, and copies into it the same parts of the metadata as Iceberg's HiveCatalog. The
// rest is left as it is. A location is copied only by the swap that sets it: the inventory trusts the metastore's record,
// and a writer's credential can put any location into the old metadata file.
func applySwap(table *hms.Table, swap bridge.Swap, columns []*hms.FieldSchema, detail detail) {
	stored := maps.Clone(table.Parameters)
	var old map[string]string
	if swap.Old != nil {
		old = swap.Old.Summary().Properties
	}
	summary, params := swap.New.Summary(), parameters(table.Parameters)
	params.copyProperties(old, summary.Properties)
	params[hivetable.LocationKey] = swap.MetadataLocation
	params.set(hivetable.PreviousKey, swap.Base.MetadataLocation)
	params.set(uuidKey, summary.UUID)
	if swap.MetadataLocation == swap.Base.MetadataLocation { // the stamp must change, or other replicas would keep the old file cached
		params[ddlTimeKey] = strconv.FormatInt(max(time.Now().Unix(), lastChanged(table)+1), 10)
	}
	params.set("current-schema", string(swap.New.SchemaJSON()))
	if owner := summary.Properties[ownerKey]; owner != "" && owner != old[ownerKey] {
		table.Owner = owner
	}
	descriptor := descriptorOf(table)
	if descriptor.Cols = columns; swap.Old == nil || swap.Old.Summary().Location != summary.Location || descriptor.Location == "" {
		descriptor.Location = summary.Location
	}
	if swap.Kind == model.KindView {
		setViewText(table, swap.New.Queries())
	} else {
		table.TableType, params[hivetable.TypeKey], params["EXTERNAL"] = hivetable.ExternalTable, hivetable.IcebergTable, "TRUE"
		params.describeTable(swap.New)
		setStorageHandler(table, old, summary.Properties)
	}
	if annotate(table, swap.Annotations); swap.Annotations != nil && detail == fullDetail {
		maps.Copy(stored, swap.Annotations.Parameters) // a metastore has held them, however long
	}
	detail.leaveOutUnstorable(table, stored)
}

func setViewText(table *hms.Table, queries []metadata.Query) {
	table.TableType, table.Parameters[hivetable.TypeKey] = hivetable.VirtualView, hivetable.IcebergView
	if len(queries) > 0 {
		sql := hivetable.ViewText(queries)
		table.ViewOriginalText, table.ViewExpandedText = sql, sql
	}
}

// setStorageHandler follows the property engine.hive.enabled. It leaves a table that never had the property alone,
// because Hive may have made it with its own handler.
func setStorageHandler(table *hms.Table, old, properties map[string]string) {
	switch setting := properties[engineKey]; {
	case strings.EqualFold(setting, "true"):
		table.Parameters[hivetable.HandlerKey] = "org.apache.iceberg.mr.hive.HiveIcebergStorageHandler"
		engineClasses.applyTo(table.Sd)
	case setting != "" || old[engineKey] != "":
		delete(table.Parameters, hivetable.HandlerKey)
		plainClasses.applyTo(table.Sd)
	}
}

// parameters are the key-value pairs of a table in the metastore.
type parameters map[string]string

// set removes the parameter if the value is empty.
func (p parameters) set(key, value string) {
	if value == "" {
		delete(p, key)
	} else {
		p[key] = value
	}
}

func (p parameters) copyProperties(old, properties map[string]string) {
	for key := range old {
		if _, kept := properties[key]; !kept {
			p.copyProperty(key, "")
		}
	}
	for key, value := range properties {
		if !metadata.IsPathProperty(key) || old[key] != value {
			p.copyProperty(key, value)
		}
	}
}

func (p parameters) copyProperty(key, value string) {
	if key == "gc.enabled" {
		key = "external.table.purge"
	}
	// Some databases ignore the spaces at the end of a key, which would let it pass for the pointer's.
	if key == strings.TrimSpace(key) && !slices.Contains(reserved, strings.ToLower(key)) {
		p.set(key, value)
	}
}

func (p parameters) describeTable(doc *metadata.Document) {
	var id, timestamp, summary string
	snapshot, exists := doc.CurrentSnapshot()
	if exists {
		text, _ := json.Marshal(snapshot.Summary, json.Deterministic(true), json.FormatNilMapAsNull(true), jsontext.AllowInvalidUTF8(true))
		id, timestamp, summary = strconv.FormatInt(snapshot.ID, 10), strconv.FormatInt(snapshot.TimestampMS, 10), string(text)
	}
	p.set("current-snapshot-id", id)
	p.set("current-snapshot-timestamp-ms", timestamp)
	p.set("current-snapshot-summary", summary)
	p.set("snapshot-count", strconv.Itoa(doc.SnapshotCount()))
	p.set("default-partition-spec", string(doc.SpecJSON()))
	p.set("default-sort-order", string(doc.SortOrderJSON()))
	for key, total := range map[string]string{"numFiles": "total-data-files", "numRows": "total-records", "totalSize": "total-files-size"} {
		if _, err := strconv.ParseInt(snapshot.Summary[total], 10, 64); err == nil {
			p[key] = snapshot.Summary[total]
		}
	}
	delete(p, "COLUMN_STATS_ACCURATE")
	p["DO_NOT_UPDATE_STATS"] = "true" // or else the metastore lists the table's files
}
