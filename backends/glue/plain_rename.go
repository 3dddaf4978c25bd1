package glue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/hivetable"
	"icebroker/backends/plain"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// partitionsPerCreate is the most partitions that Glue creates at once.
const partitionsPerCreate = 100

var errChangedMeanwhile = fault.CommitFailed.New("It changed meanwhile; stop its writers first")

// plainRename copies a table with its partitions and then deletes the original, because Glue has no rename.
type plainRename struct {
	*driver
	gate   backends.Gate
	source *entry
	to     model.Ident
	// copied maps the values of each partition to its location.
	copied map[string]string
}

func (d *driver) RenamePlain(ctx context.Context, gate backends.Gate, id model.Ident, name, backup string) (err error) {
	r := &plainRename{driver: d, gate: gate, to: model.Ident{Namespace: id.Namespace, Name: name}, copied: map[string]string{}}
	if r.source, err = r.current(ctx, id); err != nil {
		return r.refusal(id, err)
	}
	if !r.source.isGeneric() {
		return model.Missing(model.KindTable, id)
	}
	if err = gate(ctx, r.createDraft); errors.Is(err, bridge.ErrLostRace) {
		return fault.AlreadyExists.New("Cannot copy %s to %s, which exists", id, r.to)
	} else if fault.NotApplied(err) {
		return r.refusal(id, err)
	} else if err != nil {
		return r.refusalWithLeftover(id, err)
	}
	if err = r.completeCopy(ctx, backup); err == nil {
		if err = r.delete(ctx, id); !fault.NotApplied(err) {
			return err
		}
	}
	if r.delete(ctx, r.to) != nil {
		return r.refusalWithLeftover(id, err)
	}
	return r.refusal(id, err)
}

func (r *plainRename) refusal(id model.Ident, cause error) error {
	return fault.CommitFailed.Wrap(cause, "Table %s is left as it was, because it could not be moved to %s: %s", id, r.to, fault.From(cause).Message)
}

func (r *plainRename) refusalWithLeftover(id model.Ident, cause error) error {
	return fault.CommitFailed.Wrap(cause, "%s. If Glue has %s, delete that copy", fault.From(r.refusal(id, cause)).Message, r.to)
}

func (r *plainRename) current(ctx context.Context, id model.Ident) (*entry, error) {
	return backends.Through(ctx, r.gate, func(ctx context.Context) (*entry, error) { return r.get(ctx, id) })
}

func (r *plainRename) delete(ctx context.Context, id model.Ident) error {
	return r.gate(ctx, func(ctx context.Context) error { return r.remove(ctx, id) })
}

// createDraft leaves out the location and the format, so that no engine reads the copy while it lacks partitions.
func (r *plainRename) createDraft(ctx context.Context) error {
	columns := cmp.Or(r.source.StorageDescriptor, &types.StorageDescriptor{}).Columns
	return r.create(ctx, r.to, &tableInput{
		TableType: aws.String(hivetable.ExternalTable), Parameters: plain.KeepAs(r.to.Name, nil),
		StorageDescriptor: &types.StorageDescriptor{Columns: columns}, PartitionKeys: r.source.PartitionKeys,
	})
}

func (r *plainRename) completeCopy(ctx context.Context, backup string) error {
	if err := r.copyPartitions(ctx); err != nil {
		return err
	}
	draft, err := r.current(ctx, r.to)
	if err != nil || draft == nil {
		return cmp.Or(err, errChangedMeanwhile)
	}
	whole := r.source.input()
	whole.Name, whole.TableType, whole.Parameters = &r.to.Name, aws.String(hivetable.ExternalTable), plain.KeepAs(backup, whole.Parameters)
	if err := r.gate(ctx, func(ctx context.Context) error { return r.update(ctx, draft, whole) }); err != nil {
		return err
	}
	return r.checkUnchanged(ctx)
}

func (r *plainRename) copyPartitions(ctx context.Context) error {
	if len(r.source.PartitionKeys) == 0 {
		return nil
	}
	for batch, err := range r.partitionBatches(ctx, r.gate, r.source.id, true) {
		if err != nil {
			return err
		}
		for partitions := range slices.Chunk(batch, partitionsPerCreate) {
			if err := r.gate(ctx, func(ctx context.Context) error { return r.createPartitions(ctx, partitions) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *plainRename) createPartitions(ctx context.Context, partitions []types.Partition) error {
	input := &sdk.BatchCreatePartitionInput{CatalogId: r.catalogID, DatabaseName: &r.to.Namespace[0], TableName: &r.to.Name}
	for _, p := range partitions {
		r.copied[fmt.Sprintf("%q", p.Values)] = storageOf(p).Location
		input.PartitionInputList = append(input.PartitionInputList, types.PartitionInput{
			Values: p.Values, StorageDescriptor: p.StorageDescriptor, Parameters: p.Parameters, LastAccessTime: p.LastAccessTime, LastAnalyzedTime: p.LastAnalyzedTime,
		})
	}
	output, err := send(ctx, r.driver, r.client.BatchCreatePartition, input, 1)
	if err == nil && len(output.Errors) > 0 { // Glue answers 200 when only some fail
		first := output.Errors[0]
		return fault.Unavailable.New("Glue refused the partition %q: %s", first.PartitionValues, aws.ToString(cmp.Or(first.ErrorDetail, &types.ErrorDetail{}).ErrorCode))
	}
	return err
}

// checkUnchanged reads the partitions again, because a change to one leaves the table's version as it is.
func (r *plainRename) checkUnchanged(ctx context.Context) error {
	present := map[string]string{}
	if len(r.source.PartitionKeys) > 0 {
		for partition, err := range r.PlainPartitions(ctx, r.gate, r.source.id) {
			if err != nil {
				return err
			}
			present[fmt.Sprintf("%q", partition.Values)] = partition.Storage.Location
		}
	}
	now, err := r.current(ctx, r.source.id)
	if err == nil && (!now.hasVersion(aws.ToString(r.source.VersionId)) || !maps.Equal(present, r.copied)) {
		return errChangedMeanwhile
	}
	return err
}
