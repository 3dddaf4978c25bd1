package broker_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
	"icebroker/internal/store"
)

// stored counts the records whose scope holds a text.
func (f *fixture) stored(scope string) (count int) {
	require.NoError(f.t, f.Server().Store().Scan(f.t.Context(), func(record store.Record) error {
		if strings.Contains(record.Scope, scope) {
			count++
		}
		return nil
	}))
	return count
}

func (f *fixture) sweepAfter(wait time.Duration) {
	require.NoError(f.t, f.Server().Broker.Sweep(f.t.Context(), time.Now().Add(wait)))
}

func TestLapsedRecordsAreSwept(t *testing.T) {
	f := start(t, native)
	f.create("orders")
	f.Root.Post(f.ns+"/tables", bt.Table("abandoned", staged)).Want(200)
	key := uuid.Must(uuid.NewV7()).String()
	f.Root.With("Idempotency-Key", key).Post(f.table("orders"), update(setProperty("k", "v"))).Want(200)

	const catalogs = "/api/management/v1/catalogs"
	f.Root.Post(catalogs, `{"catalog":{"name":"brief","type":"INTERNAL","properties":{"default-base-location":"s3://brief/wh"},
		"storageConfigInfo":{"storageType":"S3"}}}`).Want(201)
	f.Root.CreateNamespace("brief", "db")
	f.Root.Delete("brief/namespaces/db").Want(204)
	realm, err := f.Server().Broker.Authority().Directory(t.Context(), "")
	require.NoError(t, err)
	brief := realm.Catalogs["brief"].ID
	f.Root.Delete(catalogs + "/brief").Want(204)

	all, places := f.stored(""), f.stored("/places")
	f.sweepAfter(0)
	require.Equal(t, all, f.stored(""), "nothing has lapsed yet")
	require.Positive(t, f.stored(brief))
	require.Positive(t, f.stored("/idempotency"))

	f.sweepAfter(25 * time.Hour)
	require.Zero(t, f.stored(brief)+f.stored("/deleted-catalogs")+f.stored("/idempotency"))
	require.Equal(t, places-2, f.stored("/places"), "the abandoned table's marker and entry")
	f.Root.Get(f.table("orders")).Want(200)
}
