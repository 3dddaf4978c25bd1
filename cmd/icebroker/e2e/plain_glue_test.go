//go:build integration

package e2e

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

func TestIntegrationPlainTablesInGlue(t *testing.T) {
	endpoint := testenv.SharedGlue(t).Endpoint
	b := startBroker(t, `
principals:
  etl: {secret: etl-secret-for-tests, roles: [engineers]}
catalogs:
  aws:
    connection: {type: glue, uri: "`+endpoint+`", auth: {type: sigv4, signing-region: `+testenv.GlueRegion+`, access-key-id: USER, secret-access-key: secret}}
    storage: {warehouse: "s3://warehouse/plain_glue", endpoint: "${S3_ENDPOINT}", region: us-east-1, path-style-access: true,
      access-key-id: "${S3_KEY}", secret-access-key: "${S3_SECRET}", vending: {provider: sts}}
    plain-tables: {metadata-location: s3://warehouse/plain_glue/_icebroker}
    roles:
      engineers: {members: [engineers], grants: [{privileges: [CATALOG_MANAGE_CONTENT]}]}
`)
	etl := b.as(t, "etl")
	etl.CreateNamespace("aws", "plain")
	etl.Post("aws/namespaces/plain/tables", bt.Table("orders")).Want(200)
	etl.Post("aws/tables/rename", bt.Rename([]string{"plain"}, "orders", "Orders")).Want(409, "keeps names in lower case")

	client := glue.New(glue.Options{BaseEndpoint: &endpoint, Region: testenv.GlueRegion, Credentials: credentials.NewStaticCredentialsProvider("USER", "secret", "")})
	stored := func(path string) *types.StorageDescriptor {
		return &types.StorageDescriptor{
			Location: new("s3://warehouse/plain_glue/" + path + "/"), InputFormat: &testenv.ParquetTable("", "", "").Sd.InputFormat,
			Columns: []types.Column{{Name: new("id"), Type: new("bigint")}, {Name: new("item"), Type: new("string")}},
		}
	}
	for name, parameters := range map[string]properties{"events": {}, "projected": {"projection.enabled": "true"}} {
		_, err := client.CreateTable(t.Context(), &glue.CreateTableInput{DatabaseName: new("plain"), TableInput: &types.TableInput{
			Name: &name, Owner: new("ann"), TableType: new("EXTERNAL_TABLE"), Parameters: parameters, StorageDescriptor: stored(name),
			PartitionKeys: []types.Column{{Name: new("p"), Type: new("int")}},
		}})
		require.NoError(t, err)
	}
	direct := pyiceberg{t, metastoreClient(t, testenv.SharedMetastore(t))} // only for its storage keys
	for value, path := range map[string]string{"1": "events/p=1", "2": "outlying"} {
		direct.call("write_parquet", *stored(path).Location+"000000_0", row{1, path})
		_, err := client.CreatePartition(t.Context(), &glue.CreatePartitionInput{
			DatabaseName: new("plain"), TableName: new("events"), PartitionInput: &types.PartitionInput{Values: []string{value}, StorageDescriptor: stored(path)},
		})
		require.NoError(t, err)
	}

	b.pyiceberg(t, "aws", "etl").expect("plain.events", "1 events/p=1 1", "1 outlying 2")
	etl.Get(tablePath("aws", "plain.projected")).Want(404, "projected, not registered")
	var names []string
	for token, more := "", true; more; more = token != "" {
		page := etl.Get("aws/namespaces/plain/tables?pageSize=1&pageToken=" + token).Want(200)
		names, token = append(names, page.Strings("identifiers.#.name")...), page.Get("next-page-token").Str
	}
	require.Equal(t, []string{"orders", "events"}, names)

	const route, request, undo = "/api/icebroker/v1/catalogs/aws/convert", `{"namespace":["plain"],"name":"events"}`, `{"namespace":["plain"],"name":"events","undo":true}`
	python := b.pyiceberg(t, "aws", "etl")
	etl.Post(route, undo).Want(404, "no conversion")
	etl.Post(route, request).Want(200, "events_before_iceberg")
	converted, err := client.GetTable(t.Context(), &glue.GetTableInput{DatabaseName: new("plain"), Name: new("events")})
	require.NoError(t, err)
	require.Equal(t, new("ann"), converted.Table.Owner)
	etl.Post(tablePath("aws", "plain.events"), settingProperty("colour", "blue")).Want(200)
	python.expect("plain.events", "1 events/p=1 1", "1 outlying 2")
	etl.Get(tablePath("aws", "plain.events_before_iceberg")).Want(404, "old entry")
	etl.Post(route, undo).Want(409, "Drop or rename")
	etl.Delete(tablePath("aws", "plain.events")).Want(204)
	etl.Post(route, undo).Want(200)
	python.expect("plain.events", "1 events/p=1 1", "1 outlying 2")
	etl.Post(tablePath("aws", "plain.events"), settingProperty("colour", "blue")).Want(400, "read-only")
	etl.Post(route, request).Want(200) // the first Iceberg table's writers cast no doubt on the outlying partition
	python.expect("plain.events", "1 events/p=1 1", "1 outlying 2")
	etl.Delete(tablePath("aws", "plain.events")).Want(204)
	etl.Post(route, undo).Want(200)

	// A check loads the first table, and one bad file must not fail the catalog.
	etl.Delete(tablePath("aws", "plain.orders")).Want(204)
	require.True(t, rootKeys(t).writes(*stored("outlying").Location+"notes.txt", "not Parquet"))
	report := b.Client(t, "root", testenv.RootSecret, "check", "aws").Run(t)
	require.Regexp(t, `warning +load a table .*notes.txt`, report)
	require.Regexp(t, `ok +plain tables +wrote, read and deleted a file in s3://warehouse/plain_glue/_icebroker`, report)
}
