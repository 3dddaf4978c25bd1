//go:build integration

package glue

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"icebroker/backends"
	"icebroker/backends/backendtest"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/testenv"
)

func TestIntegrationConformance(t *testing.T) {
	backendtest.Run(t, open(t).Backend, backendtest.NestedNamespaces, backendtest.Transactions)
}

func TestIntegrationBesideJava(t *testing.T) {
	l := open(t)
	_, err := l.java("create", l.id("t"))
	l.NoError(err)
	l.Equal(l.stored(l.id("t")).StorageDescriptor.Columns, l.stored(l.create("ours")).StorageDescriptor.Columns)
	backendtest.RunBeside(t, l.Backend, l.id("t"), func() ([]string, error) { return l.java("append", l.id("t")) })
}

func TestIntegrationFaults(t *testing.T) {
	l, proxy := open(t), testenv.StartProxy(t, testenv.SharedGlue(t).Addr)
	connection := connectionTo("http://" + proxy.Addr)
	backendtest.RunFaults(t, backendtest.Replicas(t, connection, l.replica(connection).Backend, l.replica(connection).Backend), l.Backend, proxy)
}

func TestIntegrationOnlyAThrottledUpdateIsSentAgain(t *testing.T) {
	l := open(t)
	for code, want := range map[string]struct {
		status, sent int
		outcome      fault.Outcome
	}{
		"ThrottlingException":       {400, 3, fault.Applied},
		"AccessDeniedException":     {400, 1, fault.Refused},
		"OperationTimeoutException": {400, 1, fault.Unknown},
		"InternalServiceException":  {500, 1, fault.Unknown},
	} {
		id := l.create(strings.ToLower(code))
		var updates []string
		err := l.intercepted(func(c *call) {
			if c.mutates() {
				if updates = append(updates, c.body); len(updates) < 3 {
					c.refuse(want.status, code)
				}
			}
		}).update(id, setColour)
		l.Equal(want.outcome, fault.OutcomeOf(err), "%s: %v", code, err)
		l.Len(updates, want.sent, code)
		l.Contains(updates[0], `"SkipArchive":true`)
		l.Contains(updates[0], `"VersionId":"1"`)
	}
}

func TestIntegrationAFailedReadNeverLooksLikeAbsence(t *testing.T) {
	l := open(t)
	id := l.create("t")
	for _, code := range []string{"AccessDeniedException", "UnrecognizedClientException", "InternalServiceException", "ConcurrentModificationException"} {
		refused := l.intercepted(func(c *call) { c.refuse(400, code) })
		l.Equal(fault.Unavailable, fault.From(refused.Exists(t.Context(), model.KindTable, id)).Kind, code)
		_, err := refused.ListNamespaces(t.Context(), nil, backends.Page{})
		l.Equal(fault.Unavailable, fault.From(err).Kind, code)
	}
}

func TestIntegrationAnotherAccountThroughARole(t *testing.T) {
	const role = "arn:aws:iam::111122223333:role/glue"
	l := open(t)
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("RoleArn") != role || !strings.Contains(r.Header.Get("Authorization"), "=USER/") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		testenv.WriteAssumedRole(w, "ROLE", "secret", "session", time.Hour)
	}))
	defer sts.Close()
	connection := l.interceptor(func(c *call) {
		if !strings.Contains(c.header.Get("Authorization"), "=ROLE/") || !strings.Contains(c.body, `"CatalogId":"111122223333"`) {
			t.Errorf("%s is not the role's, or not for the account: %s", c.operation, c.body)
		}
	})
	connection.RemoteCatalog, connection.Auth.RoleARN, connection.Auth.STSEndpoint = "111122223333", role, sts.URL
	other := l.replica(connection)
	l.NoError(other.Rename(t.Context(), model.KindTable, other.create("a"), l.id("b")))
	l.Equal([]string{"b"}, other.tables())
	l.NoError(other.Drop(t.Context(), model.KindTable, l.id("b"), false))
	l.NoError(other.DropNamespace(t.Context(), l.namespace))

	connection.Auth.RoleARN += "-other"
	_, err := l.replica(connection).CreateNamespace(t.Context(), l.namespace, nil)
	l.True(fault.Is(err, fault.Unavailable), "%v", err)
}

func describeColumns(e *entry) (columns []string) {
	for _, c := range e.StorageDescriptor.Columns {
		columns = append(columns, fmt.Sprintf("%s %s %q %s", *c.Name, *c.Type, aws.ToString(c.Comment), c.Parameters[fieldCurrentKey]))
	}
	return columns
}

func TestIntegrationTheCopyOfColumns(t *testing.T) {
	l := open(t)
	id := l.id("t")
	_, err := l.tryCreate(id, idColumn+`,{"id":2,"name":"note","required":false,"type":"string","doc":"two\nlines"},
		{"id":3,"name":"`+strings.Repeat("x", 256)+`","required":false,"type":"int"},{"id":4,"name":"a\nb","required":false,"type":"int"}`)
	l.NoError(err)
	current := l.stored(id)
	l.Equal([]string{`id bigint "" true`, `note string "two lines" true`}, describeColumns(current))

	edited := current.input()
	edited.Description, edited.Owner, edited.Parameters["team"] = aws.String("from the console"), aws.String("ann"), "sales"
	edited.StorageDescriptor.Columns[0].Comment = aws.String("the key")
	l.NoError(l.driver.update(t.Context(), current, edited))
	evolve := func(column string) string {
		return `{"action":"add-schema","schema":{"type":"struct","fields":[` + idColumn + `,` + column + `]}},{"action":"set-current-schema","schema-id":-1}`
	}
	l.NoError(l.update(id, evolve(`{"id":5,"name":"at","required":false,"type":"timestamptz"}`)))
	current = l.stored(id)
	want := []string{`id bigint "the key" true`, `at timestamp "" true`, `note string "two lines" false`}
	l.Equal(want, describeColumns(current))
	l.Equal([]string{"from the console", "ann", "sales"}, []string{*current.Description, *current.Owner, current.Parameters["team"]})

	l.NoError(l.intercepted(func(c *call) {
		if strings.Contains(c.body, "too_much") {
			c.refuse(400, "InvalidInputException")
		}
	}).update(id, evolve(`{"id":6,"name":"too_much","required":false,"type":"int"}`)))
	l.Contains(l.metadata(id), "too_much")
	l.Equal(want, describeColumns(l.stored(id)))
}

func TestIntegrationTablesThatAreNotIcebergs(t *testing.T) {
	l, ctx := open(t), t.Context()
	for name, input := range map[string]*tableInput{
		"events": {
			Description: aws.String("crawled"), Parameters: map[string]string{"api_token": "hunter2"}, PartitionKeys: []types.Column{{Name: aws.String("day")}},
			StorageDescriptor: &types.StorageDescriptor{Location: aws.String("s3://b/events"), InputFormat: aws.String("org.apache.MapredParquetInputFormat")},
		},
		"athena_view": {TableType: aws.String("VIRTUAL_VIEW")},
		"link":        {TargetTable: &types.TableIdentifier{Name: aws.String("t")}, Parameters: l.stored(l.create("t")).Parameters},
	} {
		l.NoError(l.driver.create(ctx, l.id(name), input))
		_, err := l.tryCreate(l.id(name), idColumn)
		l.ErrorIs(err, fault.AlreadyExists)
		l.Equal(model.Missing(model.KindTable, l.id(name)), l.Drop(ctx, model.KindTable, l.id(name), false))
	}
	for day, location := range map[string]string{"1": "s3://b/events/day=1", "2": "s3://b/archive/day=2"} {
		_, err := l.driver.client.CreatePartition(ctx, &sdk.CreatePartitionInput{
			DatabaseName: &l.namespace[0], TableName: aws.String("events"),
			PartitionInput: &types.PartitionInput{Values: []string{day}, StorageDescriptor: &types.StorageDescriptor{Location: &location}},
		})
		l.NoError(err)
	}
	l.Equal([]string{"t"}, l.tables())
	l.NoError(l.Drop(ctx, model.KindTable, l.id("t"), false))
	l.ErrorIs(l.DropNamespace(ctx, l.namespace), fault.NamespaceNotEmpty)

	l.Equal([]string{"events"}, l.names(l.driver.ListGeneric(ctx, l.namespace, backends.Page{})))
	generic, err := l.driver.LoadGeneric(ctx, l.id("events"))
	l.NoError(err)
	l.Equal(&backends.GenericTable{Name: "events", Format: "parquet", Location: "s3://b/events", Doc: "crawled", Properties: map[string]string{}}, generic)
	var directories []string
	for sighting, err := range l.Surveyor(backends.OpenGate).Survey(ctx, l.namespace) {
		l.NoError(err)
		directories = append(directories, sighting.Directories...)
	}
	l.Equal([]string{"s3://b/events", "s3://b/archive/day=2"}, directories)
}

func TestIntegrationListingsSpanGluesBatches(t *testing.T) {
	l := open(t)
	for i := range batchSize {
		l.NoError(l.driver.create(t.Context(), l.id(fmt.Sprint("plain", i)), &tableInput{}))
	}
	l.create("a")
	l.create("z")
	first, err := l.List(t.Context(), model.KindTable, l.namespace, backends.Page{Size: 1})
	l.Equal([]string{"a"}, l.names(first, err))
	l.Equal([]string{"z"}, l.names(l.List(t.Context(), model.KindTable, l.namespace, backends.Page{Size: 1, Token: first.Next})))
	var sighted []string
	for sighting, err := range l.Surveyor(backends.OpenGate).Survey(t.Context(), l.namespace) {
		l.NoError(err)
		sighted = append(sighted, sighting.Ident.Name)
	}
	l.Equal([]string{"a", "z"}, sighted)
}
