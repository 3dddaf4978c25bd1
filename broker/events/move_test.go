package events_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
)

func TestAnUndropAndAMoveAreTold(t *testing.T) {
	t.Parallel()
	const storage = `{storage: {warehouse: "file://$DIR/lake"}}`
	hook := newReceiver(t)
	root := brokertest.Start(t, "catalogs: {lake: "+storage+", pond: "+storage+"}\nevents:\n"+hook.sink("hook", "")).Root
	root.CreateNamespace("lake", "sales")
	root.Post(tables, brokertest.Table("orders")).Want(http.StatusOK)
	root.Delete(tables + "/orders").Want(http.StatusNoContent)
	root.Post("/api/icebroker/v1/catalogs/lake/undrop", `{"namespace":["sales"],"name":"orders"}`).Want(http.StatusOK)
	root.Post("/api/icebroker/v1/moves", `{"source":["lake","sales"],"destination":["pond","sales"]}`).Want(http.StatusOK)
	told := hook.want("table.", "created", "dropped", "created", "moved")
	require.Contains(t, told[2].Raw, "UNDROP_TABLE")
	require.Contains(t, told[3].Raw, "pond")
}
