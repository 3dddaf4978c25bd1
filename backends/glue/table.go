package glue

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"icebroker/backends/bridge"
	"icebroker/backends/hivetable"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// entry is one version of a Glue table, under the name by which it was read. A nil entry stands for a free name.
type entry struct {
	types.Table
	id model.Ident
}

func (e *entry) description() hivetable.Table {
	descriptor := cmp.Or(e.StorageDescriptor, &types.StorageDescriptor{})
	serde := cmp.Or(descriptor.SerdeInfo, &types.SerDeInfo{})
	return hivetable.Table{
		Name: e.id.Name, Type: aws.ToString(e.TableType), Parameters: e.Parameters, Location: aws.ToString(descriptor.Location),
		InputFormat: aws.ToString(descriptor.InputFormat), SerDe: aws.ToString(serde.SerializationLibrary), SerDeParameters: serde.Parameters,
	}
}

// isLink holds for a second name of a table, whose grants would not be the table's own.
func (e *entry) isLink() bool {
	return e.TargetTable != nil || !strings.EqualFold(aws.ToString(e.Name), e.id.Name) || !strings.EqualFold(aws.ToString(e.DatabaseName), e.id.Namespace[0])
}

func (e *entry) pointer() bridge.Pointer {
	if e == nil {
		return bridge.Pointer{}
	}
	kind := e.description().Kind()
	if kind == bridge.KindForeign || e.isLink() {
		return bridge.Pointer{Kind: bridge.KindForeign}
	}
	return bridge.Pointer{
		Kind: kind, MetadataLocation: e.Parameters[hivetable.LocationKey],
		Stamp: e.stamp(aws.ToString(e.VersionId)), StampSecond: aws.ToTime(e.CreateTime).Unix(),
	}
}

// stamp has the time of creation too, because a table that is made again counts its versions from the start.
func (e *entry) stamp(version string) string {
	return fmt.Sprint(aws.ToTime(e.CreateTime).Unix(), " ", version)
}

// input copies all that an update must repeat, because it replaces the whole table. Its Parameters may be changed.
func (e *entry) input() *types.TableInput {
	parameters := map[string]string{}
	maps.Copy(parameters, e.Parameters)
	return &types.TableInput{
		Name: &e.id.Name, Description: e.Description, Owner: e.Owner, TableType: e.TableType, Parameters: parameters,
		LastAccessTime: e.LastAccessTime, LastAnalyzedTime: e.LastAnalyzedTime, Retention: e.Retention,
		StorageDescriptor: e.StorageDescriptor, PartitionKeys: e.PartitionKeys, ViewOriginalText: e.ViewOriginalText, ViewExpandedText: e.ViewExpandedText,
	}
}

// get reads what Glue holds under a name, which may be a placeholder.
func (d *driver) get(ctx context.Context, id model.Ident) (*entry, error) {
	if !isDatabase(id.Namespace) || !isName(id.Name) {
		return nil, nil
	}
	output, err := read(ctx, d, d.client.GetTable, &sdk.GetTableInput{CatalogId: d.catalogID, DatabaseName: &id.Namespace[0], Name: &id.Name})
	switch {
	case hasCode(err, codeNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case output.Table == nil:
		return nil, fault.Unavailable.New("Glue's answer holds no table")
	}
	return &entry{*output.Table, id}, nil
}

func (d *driver) create(ctx context.Context, id model.Ident, input *types.TableInput) error {
	if !isDatabase(id.Namespace) {
		return model.MissingNamespace(id.Namespace)
	}
	input.Name = &id.Name
	err := d.inDatabaseTurn(ctx, id.Namespace, func(ctx context.Context) error {
		return mutate(ctx, d, d.client.CreateTable, &sdk.CreateTableInput{CatalogId: d.catalogID, DatabaseName: &id.Namespace[0], TableInput: input})
	})
	switch {
	case hasCode(err, codeExists):
		return bridge.ErrLostRace
	case hasCode(err, codeNotFound):
		return model.MissingNamespace(id.Namespace)
	}
	return err
}

// update replaces a table if it still has e's version. It archives nothing, because an account has a quota of versions.
func (d *driver) update(ctx context.Context, e *entry, input *types.TableInput) error {
	if aws.ToString(e.VersionId) == "" {
		return fault.Unsupported.New("Cannot change %s safely: Glue gave it no VersionId", e.id)
	}
	err := mutate(ctx, d, d.client.UpdateTable, &sdk.UpdateTableInput{
		CatalogId: d.catalogID, DatabaseName: &e.id.Namespace[0], TableInput: input, VersionId: e.VersionId, SkipArchive: aws.Bool(true),
	})
	if hasCode(err, codeNotFound) {
		return bridge.ErrLostRace
	}
	return err
}

// remove has no condition, so it is only for a placeholder whose lease the caller holds.
func (d *driver) remove(ctx context.Context, id model.Ident) error {
	err := mutate(ctx, d, d.client.DeleteTable, &sdk.DeleteTableInput{CatalogId: d.catalogID, DatabaseName: &id.Namespace[0], Name: &id.Name})
	if hasCode(err, codeNotFound) {
		return nil
	}
	return err
}
