//go:build integration

package e2e

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"icebroker/internal/testenv"
)

// The engines' principal has grants in the first catalog alone.
const movingCatalogs = `
principals:
  etl: {secret: etl-secret-for-tests, roles: [engineers]}
catalogs:
  legacy:
    connection: {type: hive, uri: "${METASTORE}", timeout: 2m}
    storage: &storage {warehouse: "s3://warehouse/moving", endpoint: "${S3_ENDPOINT}", region: us-east-1, path-style-access: true,
      access-key-id: "${S3_KEY}", secret-access-key: "${S3_SECRET}", vending: {provider: sts}}
    roles: {writers: {members: [engineers], grants: [{privileges: [CATALOG_MANAGE_CONTENT]}]}}
  lake: {storage: *storage}
  partner:
    connection: {type: rest, uri: "${REFERENCE}", timeout: 2m}
    storage: *storage
`

func TestIntegrationEnginesRunWhileTheirTableMoves(t *testing.T) {
	b := startBroker(t, movingCatalogs, "METASTORE="+testenv.SharedMetastore(t).URI, "REFERENCE="+sharedReference(t).URI)
	sql, reader := b.spark(t, "legacy", "etl", "moving"), b.pyiceberg(t, "legacy", "etl")
	sql.run("CREATE NAMESPACE " + sql.scope)
	sql.run("CREATE TABLE $.events (id bigint, item string) USING iceberg")

	var appends, scans atomic.Int64
	var stop atomic.Bool
	engines, ctx := errgroup.WithContext(t.Context())
	engines.Go(func() error {
		for ; !stop.Load(); appends.Add(1) {
			if _, err := sql.ask(fmt.Sprintf("INSERT INTO $.events VALUES (%d, 'x')", appends.Load())); err != nil {
				return err
			}
		}
		return nil
	})
	engines.Go(func() error {
		for ; !stop.Load(); scans.Add(1) {
			acknowledged := appends.Load()
			if rows, err := reader.try("scan", "moving.events"); err != nil || int64(len(rows)) < acknowledged {
				return fmt.Errorf("read %d of %d rows: %w", len(rows), acknowledged, err)
			}
		}
		return nil
	})
	defer stop.Store(true)
	letEnginesRun := func() {
		for a, s := appends.Load(), scans.Load(); ctx.Err() == nil && (appends.Load() < a+2 || scans.Load() < s+2); {
			time.Sleep(10 * time.Millisecond)
		}
	}
	for _, hop := range [][2]string{{"legacy", "lake"}, {"lake", "partner"}, {"partner", "legacy"}} {
		letEnginesRun()
		require.Contains(t, b.Client(t, "root", testenv.RootSecret, "move", hop[0]+".moving", hop[1]+".moving").Run(t), "Moved 1, skipped 0.")
	}
	letEnginesRun()
	stop.Store(true)
	require.NoError(t, engines.Wait())

	var rows []string
	for id := range appends.Load() {
		rows = append(rows, fmt.Sprint(id, " x"))
	}
	pyiceberg{t, metastoreClient(t, testenv.SharedMetastore(t))}.expect("moving.events", rows...)
	sql.run("DROP TABLE $.events")
	sql.run("DROP NAMESPACE " + sql.scope)
}
