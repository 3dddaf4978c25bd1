package hive

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends/bridge"
	"icebroker/backends/hive/metastore"
	"icebroker/backends/hivetable"
	"icebroker/internal/model"
)

const (
	uuidKey    = "uuid"
	ddlTimeKey = "transient_lastDdlTime"
)

// capabilities lets us see Hive 3's insert-only tables. Without it, one of them fails a whole batch.
var capabilities = &hms.ClientCapabilities{Values: []hms.ClientCapability{hms.ClientCapability_INSERT_ONLY_TABLES}}

// tableEntry is a table or view as the metastore sent it.
type tableEntry struct {
	*hms.Table
	// sent also has the fields that are newer than the stubs.
	sent metastore.Struct
}

func describe(table *hms.Table) hivetable.Table {
	descriptor := cmp.Or(table.Sd, hms.NewStorageDescriptor())
	serde := cmp.Or(descriptor.SerdeInfo, hms.NewSerDeInfo())
	return hivetable.Table{
		Name: table.TableName, Type: table.TableType, Parameters: table.Parameters, Location: descriptor.Location,
		InputFormat: descriptor.InputFormat, SerDe: serde.SerializationLib, SerDeParameters: serde.Parameters,
	}
}

func kindOf(table *hms.Table) model.Kind { return describe(table).Kind() }

// pointer returns the zero Pointer for a nil entry, which stands for a free name.
func (e *tableEntry) pointer() bridge.Pointer {
	if e == nil {
		return bridge.Pointer{}
	}
	if kind := kindOf(e.Table); kind != bridge.KindForeign {
		return bridge.Pointer{Kind: kind, MetadataLocation: e.Parameters[hivetable.LocationKey], Stamp: stampOf(e.Table), StampSecond: lastChanged(e.Table)}
	}
	return bridge.Pointer{Kind: bridge.KindForeign}
}

// stampOf is made of what changes when a table is dropped and made again, or is pointed at a file anew. A metastore
// keeps no version of a table.
func stampOf(table *hms.Table) string {
	return strconv.FormatInt(lastChanged(table), 10) + " " + strconv.Itoa(int(table.CreateTime)) + " " + table.Parameters[uuidKey] + " " + table.Parameters[hivetable.PreviousKey]
}

// lastChanged is when the table was made, or last altered by a client that records it, in Unix seconds.
func lastChanged(table *hms.Table) int64 {
	altered, _ := strconv.ParseInt(table.Parameters[ddlTimeKey], 10, 64)
	return max(altered, int64(table.CreateTime))
}

func (d *driver) Read(ctx context.Context, id model.Ident) (bridge.Pointer, error) {
	found, err := d.read(ctx, id)
	return found.pointer(), err
}

// read returns nil if the name is free.
func (d *driver) read(ctx context.Context, id model.Ident) (*tableEntry, error) {
	if !isDatabase(id.Namespace) || !safeName(id.Name) {
		return nil, nil
	}
	found, err := d.getTable(ctx, id.Namespace[0], id.Name)
	switch {
	case is[*hms.NoSuchObjectException](err):
		return nil, nil
	case err != nil:
		return nil, unavailable(err)
	case found.Table == nil:
		return nil, unavailable(errors.New("the reply holds no table"))
	case !strings.EqualFold(found.TableName, id.Name) || !strings.EqualFold(found.DbName, id.Namespace[0]):
		return nil, nil // the collation of the metastore's database took one name for another
	}
	return found, nil
}

// getTable prefers get_table_req, which came with Hive 2.3. Hive 4.0.1 removed get_table.
func (d *driver) getTable(ctx context.Context, database, name string) (*tableEntry, error) {
	var result metastore.Struct
	stub := d.recordingStub(&result)
	request := hms.NewGetTableRequest()
	request.CatName, request.DbName, request.TblName, request.Capabilities = d.catalogName(), database, name, capabilities
	response, err := stub.GetTableReq(ctx, request)
	if metastore.IsUnknownMethod(err) {
		table, err := stub.GetTable(ctx, database, name)
		return &tableEntry{table, result.Field(0)}, err
	}
	if response == nil {
		return &tableEntry{}, err
	}
	return &tableEntry{response.Table, result.Field(0).Field(1)}, err
}

// getTables leaves out the names that are free.
func (d *driver) getTables(ctx context.Context, database string, names []string) ([]*hms.Table, error) {
	request := &hms.GetTablesRequest{CatName: d.catalogName(), DbName: database, TblNames: names, Capabilities: capabilities}
	response, err := d.stub().GetTableObjectsByNameReq(ctx, request)
	var tables []*hms.Table
	if metastore.IsUnknownMethod(err) {
		tables, err = d.stub().GetTableObjectsByName(ctx, database, names)
	} else if response != nil {
		tables = response.Tables
	}
	if is[*hms.UnknownDBException](err) {
		return nil, model.MissingNamespace(model.Namespace{database})
	}
	return tables, unavailable(err)
}

// alter stores what edit makes of a copy of e, provided that its pointer is still expected, if that is set. A
// metastore older than 2.3.10, or of Hive 3, ignores that condition.
func (d *driver) alter(ctx context.Context, invoker metastore.Invoker, e *tableEntry, expected string, edit func(*hms.Table)) error {
	const tableArgument = 3
	edited := hms.NewTable()
	stub, err := patchingStub(invoker, tableArgument, e.sent, edited)
	if err != nil {
		return err
	}
	edit(edited)
	options := map[string]string{"DO_NOT_UPDATE_STATS": "true"}
	if expected != "" {
		options["expected_parameter_key"], options["expected_parameter_value"] = hivetable.LocationKey, expected
	}
	return stub.AlterTableWithEnvironmentContext(ctx, d.qualified(e.DbName), e.TableName, edited, &hms.EnvironmentContext{Properties: options})
}
