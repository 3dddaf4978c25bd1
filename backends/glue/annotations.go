package glue

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"icebroker/backends/hivetable"
	"icebroker/internal/model"
	"icebroker/internal/storage"
)

// Annotations implements backends.Annotator.
func (d *driver) Annotations(ctx context.Context, id model.Ident) (*model.Annotations, error) {
	found, err := d.lookUp(ctx, id)
	if err != nil || found == nil {
		return nil, err
	}
	described, descriptor := found.description(), cmp.Or(found.StorageDescriptor, &types.StorageDescriptor{})
	a := &model.Annotations{
		Owner: aws.ToString(found.Owner), Description: aws.ToString(found.Description), Retention: found.Retention,
		Parameters: hivetable.OwnParameters(found.Parameters), Columns: map[string]model.ColumnAnnotations{},
		InputFormat: described.InputFormat, OutputFormat: aws.ToString(descriptor.OutputFormat),
		SerDe: described.SerDe, SerDeParameters: described.SerDeParameters,
	}
	for _, column := range descriptor.Columns {
		own := maps.Clone(column.Parameters)
		for _, key := range []string{fieldIDKey, fieldOptionalKey, fieldCurrentKey} {
			delete(own, key)
		}
		if comment := aws.ToString(column.Comment); column.Parameters[fieldCurrentKey] != "false" && len(comment)+len(own) > 0 {
			a.Columns[strings.ToLower(aws.ToString(column.Name))] = model.ColumnAnnotations{Comment: comment, Parameters: own}
		}
	}
	return a, nil
}

// annotated gives a new table the annotations of a former one, which may be nil.
func annotated(input *tableInput, a *model.Annotations) *tableInput {
	if a == nil {
		return input
	}
	input.Owner, input.Retention = storage.Optional(a.Owner), a.Retention
	input.Description = cmp.Or(storage.Optional(withinLimit(a.Description, maxDescription)), input.Description)
	for key, value := range a.Parameters {
		if !strings.HasPrefix(key, ownPrefix) { // those would make it a placeholder
			input.Parameters[key] = value
		}
	}
	descriptor := input.StorageDescriptor
	descriptor.InputFormat, descriptor.OutputFormat = storage.Optional(a.InputFormat), storage.Optional(a.OutputFormat)
	if a.SerDe != "" {
		descriptor.SerdeInfo = &types.SerDeInfo{SerializationLibrary: &a.SerDe, Parameters: a.SerDeParameters}
	}
	for i, column := range descriptor.Columns {
		own := a.Columns[strings.ToLower(aws.ToString(column.Name))]
		column.Comment = cmp.Or(storage.Optional(withinLimit(own.Comment, maxComment)), column.Comment)
		descriptor.Columns[i] = withParameters(column, own.Parameters)
	}
	return input
}

// withinLimit leaves text that came from Glue as it is. A metastore's may be longer.
func withinLimit(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return shortened(text, limit)
}
