package rest_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/internal/model"
)

func TestExamineLoadsConditionallyAndCachesNothing(t *testing.T) {
	backend, u := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("ETag", `W/"a b"`); r.Header.Get("If-None-Match") == `W/"a b"` {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		fmt.Fprint(w, loadJSON)
	})
	surveyor, sighting := backend.Surveyor(backends.OpenGate), model.Sighting{Ident: orders, Kind: table}
	object, known, err := surveyor.Examine(t.Context(), sighting, "")
	require.NoError(t, err)
	require.Equal(t, tableJSON, string(object.Metadata))

	object, same, err := surveyor.Examine(t.Context(), sighting, known)
	require.NoError(t, err)
	require.Nil(t, object)
	require.Equal(t, known, same)
	require.Equal(t, `W/"a b"`, u.last().header.Get("If-None-Match"))

	_, err = backend.Load(t.Context(), table, orders, backends.LoadOptions{})
	require.NoError(t, err)
	require.Empty(t, u.last().header.Get("If-None-Match"))
}
