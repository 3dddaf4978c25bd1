package broker_test

import (
	"fmt"
	"testing"

	bt "icebroker/broker/brokertest"
)

// location.Parse accepts "//" for the sake of old tables, so each choice of a location must call location.ParseExact.
func TestNobodyChoosesALocationWithADoubleSlash(t *testing.T) {
	f := start(t, native)
	own, free := f.create("orders"), f.namespaceLocation()+"//t"
	const refusal = "empty segment"
	f.Root.Post(f.ns+"/tables", bt.Table("t", at(free))).Want(400, refusal)
	f.Root.Post(f.ns+"/views", bt.View("t", at(free))).Want(400, refusal)
	f.Root.Post(f.table("orders"), update(setProperty("write.data.path", own+"//data"))).Want(400, refusal)
	f.Root.Post(f.table("orders"), update(`{"action":"set-location",`+at(free)+`}`)).Want(400, refusal)
	f.Root.Post(f.ns+"/properties", fmt.Sprintf(`{"updates":{"location":%q}}`, f.warehouse+"//other")).Want(400, refusal)
}
