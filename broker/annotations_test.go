//go:build integration

package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	gluesdk "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/stretchr/testify/require"

	"icebroker/internal/testenv"
)

var (
	glue = backend{"glue", func(t *testing.T, _ *fixture) string {
		return fmt.Sprintf("connection: {type: glue, uri: %q, auth: {type: sigv4, signing-region: %s, access-key-id: key, secret-access-key: secret}}",
			testenv.SharedGlue(t).Endpoint, testenv.GlueRegion)
	}}
	jdbc = backend{"jdbc", func(t *testing.T, _ *fixture) string {
		database := testenv.NewPostgresDatabase(t)
		_, err := database.Java("V1", "file://"+t.TempDir()).Call(t, "create", "sales.orders")
		require.NoError(t, err)
		return fmt.Sprintf("connection: {type: jdbc, uri: %q, remote-catalog: test, auth: {type: plain, user: %s}}", database.URI(), database.User)
	}}
)

// notes are what someone has set on a table directly at its upstream.
type notes struct{ owner, description, parameter, columnComment, serde string }

var someNotes = notes{"ann", "All orders, größte zuerst", strings.Repeat("long ", 1000), "The key", "org.apache.iceberg.mr.hive.HiveIcebergSerDe"}

// A notebook reads a table's notes with the upstream's own client, after it has set them unless they are nil.
type notebook func(t *testing.T, database, table string, set *notes) notes

func hiveNotes(t *testing.T, database, name string, set *notes) notes {
	client := testenv.SharedMetastore(t).Client(t)
	table, err := client.GetTable(t.Context(), database, name)
	require.NoError(t, err)
	if set != nil {
		table.Owner, table.Parameters["comment"], table.Parameters["team"] = set.owner, set.description, set.parameter
		table.Parameters["jdbc.password"] = "hunter2"
		table.Sd.Cols[0].Comment, table.Sd.SerdeInfo.SerializationLib = set.columnComment, set.serde
		require.NoError(t, client.AlterTable(t.Context(), database, name, table))
	}
	return notes{table.Owner, table.Parameters["comment"], table.Parameters["team"], table.Sd.Cols[0].Comment, table.Sd.SerdeInfo.SerializationLib}
}

func glueNotes(t *testing.T, database, name string, set *notes) notes {
	client := gluesdk.New(gluesdk.Options{
		BaseEndpoint: &testenv.SharedGlue(t).Endpoint, Region: testenv.GlueRegion, Credentials: credentials.NewStaticCredentialsProvider("key", "secret", ""),
	})
	got, err := client.GetTable(t.Context(), &gluesdk.GetTableInput{DatabaseName: &database, Name: &name})
	require.NoError(t, err)
	table, descriptor := got.Table, got.Table.StorageDescriptor
	if set != nil {
		table.Parameters["team"], descriptor.Columns[0].Comment = set.parameter, &set.columnComment
		descriptor.SerdeInfo = &types.SerDeInfo{SerializationLibrary: &set.serde}
		_, err = client.UpdateTable(t.Context(), &gluesdk.UpdateTableInput{DatabaseName: &database, TableInput: &types.TableInput{
			Name: &name, Owner: &set.owner, Description: &set.description, TableType: table.TableType, Parameters: table.Parameters, StorageDescriptor: descriptor,
		}})
		require.NoError(t, err)
		return *set
	}
	require.NotNil(t, descriptor.SerdeInfo)
	return notes{
		aws.ToString(table.Owner), aws.ToString(table.Description), table.Parameters["team"],
		aws.ToString(descriptor.Columns[0].Comment), aws.ToString(descriptor.SerdeInfo.SerializationLibrary),
	}
}

func annotationsAreKept(t *testing.T, b backend, own notebook, other backend, others notebook) {
	f := start(t, b)
	f.config += fmt.Sprintf("  o:\n    %s\n    storage: %s\n", other.connect(t, f), f.storage)
	f.addNative("n")
	f.create("t")
	own(t, f.db, "t", &someNotes)

	f.Root.Delete(f.table("t")).Want(204)
	f.Restart()
	f.undrop(f.Root, "t", f.as("back")).Want(200)
	require.Equal(t, someNotes, own(t, f.db, "back", nil), "after an undrop")

	f.moveWhole("c.DB.back", "n.DB.back")
	require.NotContains(t, f.Root.Get(ownAPI+"c/forwards").Want(200, `"owner":"ann"`, someNotes.columnComment).Body, "hunter2")
	f.moveWhole("n.DB.back", "c.DB.back")
	require.Equal(t, someNotes, own(t, f.db, "back", nil), "after a move there and back")

	f.moveWhole("c.DB.back", "o.DB.back")
	require.Equal(t, someNotes, others(t, f.db, "back", nil), "in the other kind of metastore")
	f.Root.Post(f.table("back"), update(setProperty("k", "v"))).Want(200)
}

func TestIntegrationAnnotationsAreKept(t *testing.T) {
	t.Run("hive", func(t *testing.T) { annotationsAreKept(t, hive, hiveNotes, glue, glueNotes) })
	t.Run("glue", func(t *testing.T) { annotationsAreKept(t, glue, glueNotes, hive, hiveNotes) })
}

func TestIntegrationAMoveBackBringsNoOutdatedProperty(t *testing.T) {
	f := start(t, hive)
	f.addNative("n")
	f.create("t", `"properties":{"team":"old","comment":"old"}`)
	f.moveWhole("c.DB.t", "n.DB.t")
	f.Root.Post(f.table("t"), update(setProperty("comment", "new"), `{"action":"remove-properties","removals":["team"]}`)).Want(200)
	f.moveWhole("n.DB.t", "c.DB.t")
	found := hiveNotes(t, f.db, "t", nil)
	require.Equal(t, "new", found.description)
	require.Empty(t, found.parameter)
}

func TestIntegrationUndropAndMoveOnGlueAndJDBC(t *testing.T) {
	for _, b := range []backend{glue, jdbc} {
		for name, scenario := range map[string]func(*testing.T, backend){
			"undrop": undropRestoresTheLastState, "clients notice no move": clientsNoticeNoMove, "a namespace moves": aNamespaceMoves,
		} {
			t.Run(b.name+"/"+name, func(t *testing.T) { scenario(t, b) })
		}
	}
}
