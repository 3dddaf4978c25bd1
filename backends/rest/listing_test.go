package rest_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// pagesOfTen pages whether it is asked to or not. Its tokens need escaping.
func pagesOfTen(next func(page int) int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Query().Get("pageToken"), "+&= "))
		var names []string
		for i := range 10 {
			names = append(names, fmt.Sprintf(`{"namespace":["db"],"name":"t%d"}`, page*10+i))
		}
		token := "null"
		if next(page) > 0 {
			token = fmt.Sprintf(`"+&= %d"`, next(page))
		}
		fmt.Fprintf(w, `{"identifiers":[%s],"next-page-token":%s}`, strings.Join(names, ","), token)
	}
}

func TestAnUnpagedListingIsWhole(t *testing.T) {
	backend, _ := scripted(t, pagesOfTen(func(page int) int { return (page + 1) % 25 }))
	listing, err := backend.List(t.Context(), table, orders.Namespace, backends.Page{})
	require.NoError(t, err)
	require.Len(t, listing.Names, 250)
	require.Empty(t, listing.Next)

	_, err = backend.List(t.Context(), table, orders.Namespace, backends.Page{Token: "made-up"})
	require.ErrorIs(t, err, fault.BadRequest)
}

func TestALoopingListingEndsInAnError(t *testing.T) {
	for _, period := range []int{1, 2, 7} {
		for _, size := range []int{0, 10} {
			backend, u := scripted(t, pagesOfTen(func(page int) int { return page%period + 1 }))
			listing, err := backend.List(t.Context(), table, orders.Namespace, backends.Page{Size: size})
			for err == nil && len(u.lines()) < 100 {
				listing, err = backend.List(t.Context(), table, orders.Namespace, backends.Page{Token: listing.Next, Size: size})
			}
			require.ErrorContains(t, err, "does not end")
			require.LessOrEqual(t, len(u.lines()), 3*period+1)
		}
	}
}

func TestAFailedListingIsNeverEmpty(t *testing.T) {
	endless := pagesOfTen(func(page int) int { return page + 1 })
	for _, handler := range []http.HandlerFunc{answer(200, `{"status":"ok"}`), answer(200, ""), inTurn(endless, answer(404, ""))} {
		backend, _ := scripted(t, handler)
		_, err := backend.List(t.Context(), table, orders.Namespace, backends.Page{})
		require.ErrorIs(t, err, fault.Unavailable)
	}
}

func TestAnUpstreamThatIgnoresTheParent(t *testing.T) {
	backend, _ := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/namespaces/unknown":
			refuse(404, "NoSuchNamespaceException", "")(w, r)
		case "/v1/namespaces/b":
			fmt.Fprint(w, `{"namespace":["b"]}`)
		default:
			fmt.Fprint(w, `{"namespaces":[["a"],["a","x"],["a","x","y"],["b"]]}`)
		}
	})
	for parent, want := range map[string][]string{"": {"a", "b"}, "a": {"x"}, "b": nil} {
		listing, err := backend.ListNamespaces(t.Context(), model.NamespaceFromKey(parent), backends.Page{})
		require.NoError(t, err)
		require.Equal(t, want, listing.Names)
	}
	_, err := backend.ListNamespaces(t.Context(), model.Namespace{"unknown"}, backends.Page{})
	require.ErrorIs(t, err, fault.NoSuchNamespace)
}
