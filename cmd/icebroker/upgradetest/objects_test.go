//go:build integration

package upgradetest

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"icebroker/broker/brokertest"
)

const polarisLake = "/api/catalog/polaris/v1/lake"

func storeNamespaces(t *testing.T, old *installation) check {
	const nested = "lake/namespaces/europe%1FZ%C3%BCrich.city"
	root := old.root(t)
	root.Post("lake/namespaces", `{"namespace":["europe"],"properties":{"owner":"ann","stale":"yes"}}`).Want(http.StatusOK)
	root.Post("lake/namespaces/europe/properties", `{"updates":{"région":"€"},"removals":["stale"]}`).Want(http.StatusOK)
	root.Post("lake/namespaces", `{"namespace":["europe","Zürich.city"],"properties":{"owner":"bob"}}`).Want(http.StatusOK)
	old.watch(t, "lake/namespaces", "europe")
	old.watch(t, "lake/namespaces?parent=europe", "Zürich.city")
	old.watch(t, "lake/namespaces/europe", "ann", "€")
	old.watch(t, nested, "bob")

	return func(t *testing.T, upgraded *installation) {
		root := upgraded.root(t)
		assert.NotContains(t, root.Get("lake/namespaces/europe").Want(http.StatusOK).Body, "stale")
		root.Delete("lake/namespaces/europe").Want(http.StatusConflict)
		root.Post(nested+"/properties", `{"updates":{"size":"small"}}`).Want(http.StatusOK)
		root.Get(nested).Want(http.StatusOK, "bob", "small")
	}
}

func storeTables(t *testing.T, old *installation) check {
	const tables, largeID = "lake/namespaces/tables/tables", 1<<62 + 1
	root := old.root(t)
	root.CreateNamespace("lake", "tables")
	for _, name := range []string{"orders", "before", "dropped"} {
		root.Post(tables, brokertest.Table(name)).Want(http.StatusOK)
		root.Post(tables+"/"+name, brokertest.Append("main", 0, largeID, 1)).Want(http.StatusOK)
	}
	root.Post("lake/tables/rename", brokertest.Rename([]string{"tables"}, "before", "renamed")).Want(http.StatusNoContent)
	orphan := root.Get(tables + "/dropped").Want(http.StatusOK).Get("metadata-location").Str
	root.Delete(tables + "/dropped").Want(http.StatusNoContent)
	root.Post("lake/namespaces/tables/register", map[string]string{"name": "registered", "metadata-location": orphan}).Want(http.StatusOK)
	live := []string{"orders", "renamed", "registered"}
	for _, name := range live {
		old.watch(t, tables+"/"+name, fmt.Sprint(largeID))
	}
	for _, version := range []string{"1", "3"} {
		root.Post(tables, brokertest.Table("v"+version, `"properties":{"format-version":"`+version+`"}`)).Want(http.StatusOK)
		old.watch(t, tables+"/v"+version, `"format-version":`+version)
	}
	old.watch(t, tables, live...)

	return func(t *testing.T, upgraded *installation) {
		root := upgraded.root(t)
		for _, name := range live {
			root.Post(tables+"/"+name, brokertest.Append("main", 0, 2, 2)).Want(http.StatusConflict)
			root.Post(tables+"/"+name, brokertest.Append("main", largeID, 2, 2)).Want(http.StatusOK)
			assert.Equal(t, []string{fmt.Sprint(largeID), "2"}, root.Get(tables+"/"+name).Strings("metadata.snapshots.#.snapshot-id"))
		}
		root.Get(tables + "/before").Want(http.StatusNotFound)
		root.Get(tables + "/dropped").Want(http.StatusNotFound)
		root.Post(tables, brokertest.Table("orders")).Want(http.StatusConflict)
		root.Post(tables, brokertest.Table("before")).Want(http.StatusOK)
	}
}

func storeViews(t *testing.T, old *installation) check {
	const views = "lake/namespaces/views/views"
	old.root(t).CreateNamespace("lake", "views")
	old.root(t).Post(views, brokertest.View("daily")).Want(http.StatusOK)
	old.watch(t, views, "daily")
	old.watch(t, views+"/daily", "select 1")

	return func(t *testing.T, upgraded *installation) {
		root := upgraded.root(t)
		root.Post(views+"/daily", `{"updates":[{"action":"set-properties","updates":{"comment":"upgraded"}}]}`).Want(http.StatusOK)
		root.Get(views+"/daily").Want(http.StatusOK, "select 1", "upgraded")
	}
}

func storeGenericTables(t *testing.T, old *installation) check {
	const generic = polarisLake + "/namespaces/generic/generic-tables"
	old.root(t).CreateNamespace("lake", "generic")
	old.root(t).Post(generic, `{"name":"clicks","format":"delta","base-location":"s3://elsewhere/clicks","doc":"Raw clicks",
		"properties":{"source":"web"}}`).Want(http.StatusOK)
	old.watch(t, generic, "clicks")
	old.watch(t, generic+"/clicks", "delta", "s3://elsewhere/clicks", "Raw clicks", "web")

	return func(t *testing.T, upgraded *installation) {
		root := upgraded.root(t)
		root.Post("lake/namespaces/generic/tables", brokertest.Table("clicks")).Want(http.StatusConflict)
		root.Delete(generic + "/clicks").Want(http.StatusNoContent)
	}
}

func storePolicies(t *testing.T, old *installation) check {
	const (
		policies   = polarisLake + "/namespaces/kept/policies"
		applicable = polarisLake + "/applicable-policies"
	)
	root := old.root(t)
	root.CreateNamespace("lake", "kept")
	root.Post("lake/namespaces/kept/tables", brokertest.Table("events")).Want(http.StatusOK)
	for _, policy := range []struct{ name, kind, target string }{
		{"on_catalog", "snapshot-expiry", `{"type":"catalog"}`},
		{"on_namespace", "data-compaction", `{"type":"namespace","path":["kept"]}`},
		{"on_table", "metadata-compaction", `{"type":"table-like","path":["kept","events"]}`},
	} {
		path := policies + "/" + policy.name
		root.Post(policies, map[string]string{"name": policy.name, "type": "system." + policy.kind, "content": `{"enable":true}`}).Want(http.StatusOK)
		root.Do(http.MethodPut, path, `{"current-policy-version":0,"description":"nightly"}`).Want(http.StatusOK)
		root.Do(http.MethodPut, path+"/mappings", `{"target":`+policy.target+`}`).Want(http.StatusNoContent)
		old.watch(t, path, policy.kind, "nightly")
	}
	old.watch(t, policies, "on_catalog", "on_namespace", "on_table")
	old.watch(t, applicable, "on_catalog")
	old.watch(t, applicable+"?namespace=kept", "on_catalog", "on_namespace")
	old.watch(t, applicable+"?namespace=kept&target-name=events", "on_catalog", "on_namespace", "on_table")

	return func(t *testing.T, upgraded *installation) {
		root := upgraded.root(t)
		root.Do(http.MethodPut, policies+"/on_table", `{"current-policy-version":0}`).Want(http.StatusConflict)
		root.Do(http.MethodPut, policies+"/on_table", `{"current-policy-version":1,"description":"weekly"}`).Want(http.StatusOK)
		root.Post("lake/tables/rename", brokertest.Rename([]string{"kept"}, "events", "renamed")).Want(http.StatusNoContent)
		root.Get(applicable+"?namespace=kept&target-name=renamed").Want(http.StatusOK, "on_table", "weekly")
	}
}

// A client may resend a request across an upgrade.
func storeIdempotencyKeys(t *testing.T, old *installation) check {
	key := uuid.Must(uuid.NewV7()).String()
	old.root(t).With("Idempotency-Key", key).CreateNamespace("lake", "once")

	return func(t *testing.T, upgraded *installation) {
		upgraded.root(t).With("Idempotency-Key", key).CreateNamespace("lake", "once")
		upgraded.root(t).Post("lake/namespaces", `{"namespace":["once"]}`).Want(http.StatusConflict)
	}
}
