package rest_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	bt "icebroker/broker/brokertest"
)

func TestRulesCoverEverySpellingOnLakekeeper(t *testing.T) {
	t.Run("protection and confinement", func(t *testing.T) {
		s := lakekeeper.start(t, mintingStorage(t)+`    protected: [{namespace: [db], table: orders}]
    namespaces: [{namespace: [db], locations: ["s3://b/db"]}]
`)
		for _, route := range []string{ordersAt, tables + "/ORDERS", "c/namespaces/DB/tables/orders"} {
			s.Root.Get(route).Want(200, "s3://b/db/orders")
			s.Root.Delete(route).Want(403, "protected")
		}
		s.Root.Delete(ordersAt + "%E2%80%8B").Want(404)
		s.Root.Post("c/tables/rename", bt.Rename([]string{"Db"}, "Orders", "free")).Want(403, "protected")
		s.Root.Post("c/namespaces/DB/tables", bt.Table("new", `"location":"s3://b/outside/new"`)).Want(403, "s3://b/outside")
		s.Root.Post(tables, bt.Table("ORDERS")).Want(409)
		s.As("reader").Get(tables + "/ORDERS").Want(404)
		require.Zero(t, s.sent("DELETE", "")+s.sent("POST", "/namespaces")+s.sent("POST", "/rename"))
	})
	t.Run("a deny rule", func(t *testing.T) {
		opa := startUpstream(t, "", func(w http.ResponseWriter, r *http.Request) {
			input, _ := io.ReadAll(r.Body)
			var allowed []string
			for i, check := range gjson.GetBytes(input, "input.checks").Array() {
				if !strings.Contains(check.Raw, `"Salaries"`) {
					allowed = append(allowed, strconv.Itoa(i))
				}
			}
			fmt.Fprintf(w, `{"result":[%s]}`, strings.Join(allowed, ","))
		})
		s := lakekeeper.start(t, "")
		s.change(func() { s.tables["Salaries"] = "s3://b/db/pay" })
		s.Apply(strings.Replace(s.brokerConfig, "table: orders, ", "", 1) + fmt.Sprintf("opa: {url: %q}\n", opa.URL+"/v1/data/icebroker/allowed"))
		reader := s.As("reader")
		reader.Get(tables + "/ORDERS").Want(200)
		for _, name := range []string{"Salaries", "salaries", "SALARIES"} {
			reader.Get(tables+"/"+name).Want(404, "db."+name)
		}
	})
	t.Run("a table that is made again in another case", func(t *testing.T) {
		s := lakekeeper.start(t, "    protected: [{namespace: [db], table: ORDERS}]\n")
		s.change(func() { s.tables = map[string]string{"ORDERS": "s3://b/db/again"} })
		s.Root.Delete(ordersAt).Want(403, "protected")
	})
}

func TestAWarmLoadMakesOneCallWhateverTheUpstreamMakesOfCase(t *testing.T) {
	for _, v := range []vendor{lakekeeper, polaris} {
		t.Run(v.name, func(t *testing.T) {
			s := v.start(t, "")
			routes := []string{ordersAt}
			if v.ignoresCase {
				routes = append(routes, "c/namespaces/DB/tables/Orders")
			}
			for _, route := range routes {
				s.Root.Get(route).Want(200)
				before := len(s.upstream.lines())
				s.Root.Get(route).Want(200)
				s.Root.Post(route, setProperty).Want(200)
				require.Len(t, s.upstream.lines()[before:], 2)
			}
		})
	}
}

func TestNamesThatDifferInCaseStayApartWhereTheUpstreamKeepsThemApart(t *testing.T) {
	s := polaris.start(t, "")
	s.Root.Delete(tables + "/ORDERS").Want(404)
	s.change(func() { s.tables["ORDERS"] = "s3://b/db/loud" })
	s.Restart()
	s.Root.Get(tables+"/ORDERS").Want(200, "s3://b/db/loud")
	s.Root.Delete(tables + "/Orders").Want(404)
	s.Root.Delete(tables + "/ORDERS").Want(204)
	s.Root.Get(ordersAt).Want(200, "s3://b/db/orders")
}

func TestABrokenTableIsDroppedUnderItsOwnNameOnly(t *testing.T) {
	v := lakekeeper
	v.quirk = func(route string, r *http.Request, _ string) http.HandlerFunc {
		if r.Method == http.MethodDelete || !strings.HasSuffix(strings.ToLower(route), "/broken") {
			return nil
		}
		return refuse(500, "InternalServerError", "The metadata is corrupt")
	}
	s := v.start(t, "    keep-dropped: 0s\n")
	s.change(func() { s.tables["broken"] = "s3://b/db/broken" })
	s.Root.Delete(tables + "/BROKEN").Want(500)
	require.Zero(t, s.sent("DELETE", ""))
	s.Root.Delete(tables + "/broken").Want(204)
}
