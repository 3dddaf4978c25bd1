package glue

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"golang.org/x/sync/errgroup"

	"icebroker/backends"
	"icebroker/backends/plain"
	"icebroker/internal/model"
)

// parallelEntries is how many tables are read at once. Glue has no call that reads several by name.
const parallelEntries = 8

var _ plain.Source = (*driver)(nil)

func (d *driver) PlainEntries(ctx context.Context, namespace model.Namespace, names []string) ([]*plain.Entry, error) {
	entries := make([]*plain.Entry, len(names))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(parallelEntries)
	for i, name := range names {
		readers.Go(func() error {
			found, err := d.get(ctx, model.Ident{Namespace: namespace, Name: name})
			if err == nil && found.isGeneric() {
				entries[i] = found.plainEntry()
			}
			return err
		})
	}
	err := readers.Wait()
	return slices.DeleteFunc(entries, func(entry *plain.Entry) bool { return entry == nil }), err
}

func (e *entry) plainEntry() *plain.Entry {
	descriptor := cmp.Or(e.StorageDescriptor, &types.StorageDescriptor{})
	entry := plain.NewEntry(e.description(), aws.ToTime(e.CreateTime).Unix())
	entry.Owner, entry.Description = aws.ToString(e.Owner), aws.ToString(e.Description)
	entry.Columns, entry.PartitionKeys = plainColumnsOf(descriptor.Columns), plainColumnsOf(e.PartitionKeys)
	switch {
	case e.IsRegisteredWithLakeFormation:
		entry.Obstacle = "Lake Formation may limit its rows and columns"
	case len(descriptor.AdditionalLocations) > 0:
		entry.Obstacle = "it has additional locations"
	}
	return entry
}

func plainColumnsOf(stored []types.Column) (columns []plain.Column) {
	for _, column := range stored {
		columns = append(columns, plain.Column{Name: aws.ToString(column.Name), Type: aws.ToString(column.Type), Comment: aws.ToString(column.Comment)})
	}
	return columns
}

func (d *driver) PlainPartitions(ctx context.Context, gate backends.Gate, id model.Ident) iter.Seq2[plain.Partition, error] {
	return func(yield func(plain.Partition, error) bool) {
		for batch, err := range d.partitionBatches(ctx, gate, id, false) {
			if err != nil {
				yield(plain.Partition{}, err)
				return
			}
			for _, partition := range batch {
				if !yield(plain.Partition{Values: partition.Values, Storage: storageOf(partition)}, nil) {
					return
				}
			}
		}
	}
}

func storageOf(partition types.Partition) plain.Storage {
	descriptor := cmp.Or(partition.StorageDescriptor, &types.StorageDescriptor{})
	return plain.Storage{Location: aws.ToString(descriptor.Location), InputFormat: aws.ToString(descriptor.InputFormat)}
}

// partitionBatches stops after an error, which is model.Missing for a table that is dropped meanwhile.
func (d *driver) partitionBatches(ctx context.Context, gate backends.Gate, id model.Ident, withColumns bool) iter.Seq2[[]types.Partition, error] {
	return func(yield func([]types.Partition, error) bool) {
		input := &sdk.GetPartitionsInput{
			CatalogId: d.catalogID, DatabaseName: &id.Namespace[0], TableName: &id.Name, MaxResults: aws.Int32(partitionBatch), ExcludeColumnSchema: aws.Bool(!withColumns),
		}
		for more := true; more; more = aws.ToString(input.NextToken) != "" {
			output, err := backends.Through(ctx, gate, func(ctx context.Context) (*sdk.GetPartitionsOutput, error) {
				output, err := read(ctx, d, d.client.GetPartitions, input)
				if hasCode(err, codeNotFound) {
					err = model.Missing(model.KindTable, id)
				}
				return output, err
			})
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(output.Partitions, nil) {
				return
			}
			input.NextToken = output.NextToken
		}
	}
}
