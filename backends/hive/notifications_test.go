//go:build integration

package hive

import (
	"fmt"
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends/backendtest"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

func (b *broker) changes(cursor string) model.Changes {
	b.t.Helper()
	changes, err := b.surveyor().Changes(b.t.Context(), cursor)
	b.NoError(err)
	return changes
}

func TestIntegrationNotificationLog(t *testing.T) {
	// The log starts at event 101, as if the metastore had expired the earlier ones.
	server := testenv.MetastoreSetup{Log: true, SQL: []string{
		"DELETE FROM NOTIFICATION_LOG", "UPDATE NOTIFICATION_SEQUENCE SET NEXT_EVENT_ID = 101",
	}}.Start(t)
	b, through, proxy := behindProxy(t, server, settings.Connection{})
	ctx, cursor := t.Context(), b.changes("").Cursor
	expect := func(names ...model.Ident) {
		t.Helper()
		changes := b.changes(cursor)
		b.True(changes.Complete)
		b.ElementsMatch(names, changes.Names)
		cursor = changes.Cursor
	}
	expect()
	ice, days := b.create("ice"), b.put("Days", partitionedByDay)
	expect(ice, b.id("days"))
	b.addPartitions(days, map[string]string{"1": b.warehouse + "/elsewhere"})
	expect(b.id("days"))

	moved := open(t, settings.Connection{URI: server.URI}).id("moved")
	b.NoError(b.Rename(ctx, model.KindTable, ice, moved))
	expect(ice, moved)

	var many []model.Ident
	for i := range eventBatch + 1 {
		many = append(many, b.put(fmt.Sprint("t", i), func(*hms.Table) {}))
	}
	expect(many...)

	b.True(b.changes("100").Complete)
	for _, unusable := range []string{"99", "-9223372036854775808", "9000", "x"} {
		b.Equal(model.Changes{Cursor: cursor}, b.changes(unusable), unusable)
	}
	onMethod(proxy, "get_next_notification", testenv.CutBefore)
	b.False(through.changes("100").Complete)
	onMethod(proxy, "get_config_value", testenv.CutBefore)
	_, err := through.surveyor().Changes(ctx, cursor)
	b.ErrorIs(err, fault.Unavailable)

	b.NoError(b.driver.stub().DropDatabase(ctx, moved.Namespace[0], false, true))
	b.False(b.changes(cursor).Complete)

	t.Run("Conformance", func(t *testing.T) { backendtest.RunChanges(t, b.Backend) })
}

func TestIntegrationNoLogIsNeverComplete(t *testing.T) {
	onEachVersion(t, func(t *testing.T, _ int, server *testenv.Metastore) {
		b := open(t, settings.Connection{URI: server.URI})
		b.Equal(model.Changes{}, b.changes("0"), "0 is the latest event of a metastore without a log")
	})
}
