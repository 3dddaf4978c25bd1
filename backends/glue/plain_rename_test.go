//go:build integration

package glue

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

func (l *lake) addPartitions(id model.Ident, from, to int) error {
	input := &sdk.BatchCreatePartitionInput{DatabaseName: &id.Namespace[0], TableName: &id.Name}
	for p := from; p < to; p++ {
		input.PartitionInputList = append(input.PartitionInputList, types.PartitionInput{
			Values: []string{fmt.Sprint(p)}, StorageDescriptor: &types.StorageDescriptor{Location: aws.String(fmt.Sprint("s3://b/t/p=", p))},
		})
	}
	_, err := l.driver.client.BatchCreatePartition(l.t.Context(), input)
	return err
}

func (l *lake) partitionsOf(id model.Ident) (locations []string) {
	for partition, err := range l.driver.PlainPartitions(l.t.Context(), backends.OpenGate, id) {
		l.NoError(err)
		locations = append(locations, partition.Storage.Location)
	}
	return locations
}

func TestIntegrationAPlainTableIsRenamedWholeOrNotAtAll(t *testing.T) {
	const partitions, changes = partitionsPerCreate + 1, 5 // a draft, two batches of partitions, the rest, and the deletion
	l := open(t)
	id, kept := l.id("t"), l.id("kept")
	l.NoError(l.driver.create(t.Context(), id, &tableInput{
		Owner: aws.String("ann"), PartitionKeys: []types.Column{{Name: aws.String("p")}}, StorageDescriptor: &types.StorageDescriptor{Location: aws.String("s3://b/t")},
	}))
	l.NoError(l.addPartitions(id, 0, partitions))
	rename := func(by *lake) error {
		return by.driver.RenamePlain(t.Context(), backends.OpenGate, id, kept.Name, kept.Name)
	}
	staysPut := func(err error, partitions int) {
		t.Helper()
		l.True(fault.IsRefusal(err), "%v", err)
		l.Len(l.partitionsOf(id), partitions)
		l.Nil(l.stored(kept))
	}
	for n := 1; n <= changes; n++ {
		staysPut(rename(l.atChange(n, func(c *call) { c.refuse(400, "AccessDeniedException") })), partitions)
	}
	staysPut(rename(l.atChange(2, func(c *call) { c.deliver() })), partitions) // so each partition then fails, in an answer of 200
	staysPut(rename(l.atChange(changes-1, func(*call) { _ = l.addPartitions(id, partitions, partitions+1) })), partitions+1)

	before := l.partitionsOf(id)
	l.NoError(rename(l))
	l.Nil(l.stored(id))
	l.ElementsMatch(before, l.partitionsOf(kept))
	l.Equal([]string{"ann", "s3://b/t"}, []string{*l.stored(kept).Owner, *l.stored(kept).StorageDescriptor.Location})
}
