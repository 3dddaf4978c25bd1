package hive

import (
	"cmp"
	"context"
	"maps"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends/hivetable"
	"icebroker/internal/model"
)

const commentKey = "comment"

// Annotations implements backends.Annotator.
func (d *driver) Annotations(ctx context.Context, id model.Ident) (*model.Annotations, error) {
	found, err := d.read(ctx, id)
	if found == nil {
		return nil, err
	}
	described := describe(found.Table)
	a := &model.Annotations{
		Owner: found.Owner, OwnerType: found.OwnerType.String(), Description: found.Parameters[commentKey], Retention: found.Retention,
		Parameters: hivetable.OwnParameters(found.Parameters), Columns: map[string]model.ColumnAnnotations{},
		InputFormat: described.InputFormat, OutputFormat: descriptorOf(found.Table).OutputFormat,
		SerDe: described.SerDe, SerDeParameters: described.SerDeParameters,
	}
	for _, column := range columnsOf(found.Table) {
		if column.Comment != "" {
			a.Columns[strings.ToLower(column.Name)] = model.ColumnAnnotations{Comment: column.Comment}
		}
	}
	return a, nil
}

// annotate gives a new table the annotations of a former one, except those of its columns. They may be nil.
func annotate(table *hms.Table, a *model.Annotations) {
	if a == nil {
		return
	}
	table.Owner, table.Retention = cmp.Or(a.Owner, table.Owner), cmp.Or(a.Retention, table.Retention)
	if ownerType, err := hms.PrincipalTypeFromString(a.OwnerType); err == nil {
		table.OwnerType = ownerType
	}
	if maps.Copy(table.Parameters, a.Parameters); a.Description != "" {
		table.Parameters[commentKey] = a.Description
	}
	if a.SerDe != "" {
		classes{a.InputFormat, a.OutputFormat, a.SerDe}.applyTo(table.Sd)
		table.Sd.SerdeInfo.Parameters = a.SerDeParameters
	}
}

func annotateColumns(columns []*hms.FieldSchema, a *model.Annotations) {
	for i := 0; a != nil && i < len(columns); i++ {
		columns[i].Comment = cmp.Or(a.Columns[strings.ToLower(columns[i].Name)].Comment, columns[i].Comment)
	}
}
