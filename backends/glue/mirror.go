package glue

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"icebroker/backends/bridge"
	"icebroker/backends/hivetable"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/storage"
)

type tableInput = types.TableInput

// The parameters that Iceberg's GlueCatalog gives a column.
const (
	fieldIDKey       = "iceberg.field.id"
	fieldOptionalKey = "iceberg.field.optional"
	fieldCurrentKey  = "iceberg.field.current"
)

// writeMirrored writes a swap with the same parts of the metadata as Iceberg's GlueCatalog. If Glue refuses that, as
// it does a request that is too large, it writes the swap alone, so that the copy never fails a commit.
func writeMirrored(ctx context.Context, current *entry, swap bridge.Swap, write func(*tableInput) error) error {
	input := withPointer(current, swap)
	if err := mirror(input, swap.New); err != nil {
		return err
	}
	refusal := write(input)
	if !fault.Is(refusal, fault.BadRequest) {
		return refusal
	}
	err := write(withPointer(current, swap))
	if err == nil {
		slog.WarnContext(ctx, "Glue refused the copy of a table's columns, and took the commit without it", "table", swap.Ident.String(), "error", refusal)
	}
	return err
}

func withPointer(current *entry, swap bridge.Swap) *tableInput {
	input := current.input()
	input.TableType, input.Parameters[hivetable.TypeKey] = aws.String(hivetable.ExternalTable), hivetable.IcebergTable
	if swap.Kind == model.KindView {
		input.TableType, input.Parameters[hivetable.TypeKey] = aws.String(hivetable.VirtualView), hivetable.IcebergView
	}
	input.Parameters[hivetable.LocationKey] = swap.MetadataLocation
	if previous := swap.Base.MetadataLocation; previous != "" {
		input.Parameters[hivetable.PreviousKey] = previous
	}
	delete(input.Parameters, touchKey)

	// GlueCatalog copies no columns to a table that has no descriptor.
	descriptor, summary := *cmp.Or(input.StorageDescriptor, &types.StorageDescriptor{}), swap.New.Summary()
	descriptor.Location, input.StorageDescriptor = nil, &descriptor
	if fits(summary.Location, maxLocation) {
		descriptor.Location = &summary.Location
	}
	descriptor.AdditionalLocations = slices.DeleteFunc(model.SortedSet(metadata.PropertyLocations(summary.Properties)),
		func(location string) bool { return !fits(location, maxLocation) })
	return input
}

func mirror(input *tableInput, doc *metadata.Document) (err error) {
	if comment, set := doc.Summary().Properties["comment"]; set {
		input.Description = aws.String(shortened(comment, maxDescription))
	}
	if doc.IsView() {
		text := hivetable.ViewText(doc.Queries())
		if len(text) > maxViewText {
			text = ""
		}
		input.ViewOriginalText, input.ViewExpandedText = storage.Optional(text), storage.Optional(text)
	}
	input.StorageDescriptor.Columns, err = columnsOf(doc, input.StorageDescriptor.Columns)
	return err
}

// columnsOf keeps the comments and parameters that were added in Glue. Like GlueCatalog, it lists the former columns
// after the current ones, marked as such.
func columnsOf(doc *metadata.Document, stored []types.Column) ([]types.Column, error) {
	current, err := hivetable.Columns(doc, maxName)
	if err != nil {
		return nil, err
	}
	folded := func(column types.Column) string { return strings.ToLower(aws.ToString(column.Name)) }
	former := map[string]types.Column{}
	for _, column := range slices.Backward(stored) {
		former[folded(column)] = column
	}
	var columns []types.Column
	for _, c := range current {
		if c.Name == "" || !fits(c.Name, maxName) || !fits(c.Type, maxType) {
			continue
		}
		column := former[strings.ToLower(c.Name)]
		column.Name, column.Type = &c.Name, &c.Type
		column.Comment = cmp.Or(storage.Optional(shortened(c.Comment, maxComment)), column.Comment)
		columns = append(columns, withParameters(column, map[string]string{
			fieldIDKey: strconv.Itoa(int(c.ID)), fieldOptionalKey: strconv.FormatBool(!c.Required), fieldCurrentKey: "true",
		}))
		delete(former, folded(column))
	}
	for _, column := range stored {
		if _, gone := former[folded(column)]; gone && column.Parameters[fieldIDKey] != "" {
			columns = append(columns, withParameters(column, map[string]string{fieldCurrentKey: "false"}))
			delete(former, folded(column))
		}
	}
	return columns, nil
}

func withParameters(column types.Column, parameters map[string]string) types.Column {
	merged := map[string]string{}
	maps.Copy(merged, column.Parameters)
	maps.Copy(merged, parameters)
	column.Parameters = merged
	return column
}
