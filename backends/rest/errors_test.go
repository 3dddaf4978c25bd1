package rest_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

func TestRepliesKeepTheirMeaning(t *testing.T) {
	redirect := func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) }
	custom := fault.Kind{Status: 422, Type: "QuotaException"}
	for name, c := range map[string]struct {
		reply        http.HandlerFunc
		read, change fault.Kind
		attempts     int
		message      string
	}{
		"missing table":     {refuse(404, "NoSuchTableException", "theirs"), fault.NoSuchTable, fault.NoSuchTable, 1, "Table does not exist: db.orders"},
		"missing namespace": {refuse(404, "NoSuchNamespaceException", ""), fault.NoSuchTable, fault.NoSuchTable, 1, ""},
		"missing in words":  {refuse(404, "NotFoundException", "Table db.orders not found"), fault.NoSuchTable, fault.NoSuchTable, 1, ""},
		"missing file":      {refuse(404, "NotFoundException", "Location does not exist: s3://b"), fault.Unavailable, fault.BadRequest, 1, "s3://b"},
		"missing warehouse": {refuse(404, "NoSuchWarehouseException", "gone"), fault.Unavailable, fault.Unavailable, 1, "gone"},
		"a proxy's 404":     {answer(404, "<html>table not found</html>"), fault.Unavailable, fault.Unavailable, 1, "404"},
		"our token":         {refuse(401, "NotAuthorizedException", ""), fault.Unavailable, fault.Unavailable, 1, "broker's own identity"},
		"our grants":        {refuse(403, "ForbiddenException", "Principal 'b' is not authorized"), fault.Unavailable, fault.Forbidden, 1, "broker's own identity"},
		"a gateway's 403":   {answer(403, `{"message":"expired"}`), fault.Unavailable, fault.Unavailable, 1, "broker's own identity"},
		"not implemented":   {refuse(501, "UnsupportedOperationException", "not here"), fault.Unsupported, fault.Unsupported, 1, "not here"},
		"bad request":       {refuse(400, "IllegalArgumentException", "100% wrong"), fault.IllegalArgument, fault.IllegalArgument, 1, "100% wrong"},
		"their own kind":    {refuse(422, custom.Type, "full"), custom, custom, 1, "full"},
		"rate limit":        {answer(429, `{"Message":"slow down"}`), fault.RateLimited, fault.StateUnknown, 3, "slow down"},
		"gateway timeout":   {answer(408, ""), fault.Unavailable, fault.StateUnknown, 3, ""},
		"server error":      {refuse(500, fault.Internal.Type, "disk"), fault.Internal, fault.StateUnknown, 3, "disk"},
		"unavailable":       {answer(503, ""), fault.Unavailable, fault.StateUnknown, 3, ""},
		"cut":               {hangUp, fault.Unavailable, fault.StateUnknown, 3, ""},
		"redirect":          {redirect, fault.Unavailable, fault.StateUnknown, 1, "302"},
		"sign-in page":      {answer(200, "<html>"), fault.Unavailable, fault.StateUnknown, 1, "not Iceberg's"},
		"unasked 304":       {answer(304, ""), fault.Unavailable, fault.StateUnknown, 1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend, u := scripted(t, c.reply)
			err := backend.Drop(t.Context(), table, orders, false) // on the connection that the config left open
			require.ErrorIs(t, err, c.change)
			require.Contains(t, fault.From(err).Message, c.message)
			require.Len(t, u.lines(), 1, "a mutation is never resent")

			u.CloseClientConnections() // net/http adds an attempt of its own on a reused connection
			require.NoError(t, backend.Close())
			_, err = backend.Load(t.Context(), table, orders, backends.LoadOptions{})
			require.ErrorIs(t, err, c.read)
			require.Contains(t, fault.From(err).Message, c.message)
			require.Len(t, u.lines(), 1+c.attempts)
		})
	}
}

func TestHeadAloneNeverProvesAbsence(t *testing.T) {
	u := startUpstream(t, `{"endpoints":["`+backends.EndpointTableExists.String()+`","`+backends.EndpointLoadTable.String()+`"]}`,
		inTurn(answer(204, ""), answer(404, "no such route")))
	backend := open(t, settings.Connection{URI: u.URL})
	require.NoError(t, backend.Exists(t.Context(), table, orders))
	require.Equal(t, []string{"HEAD /v1/namespaces/db/tables/orders"}, u.lines())
	require.ErrorIs(t, backend.Exists(t.Context(), table, orders), fault.Unavailable)
}

func TestAReadCutShortIsRetried(t *testing.T) {
	backend, _ := scripted(t, inTurn(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "1000")
		answer(200, loadJSON[:20])(w, r)
	}, answer(200, loadJSON)))
	require.NoError(t, backend.Exists(t.Context(), table, orders))
}

func TestAMutationThatNeverLeftIsUnavailable(t *testing.T) {
	backend, u := scripted(t, hangUp)
	_, err := backend.Capabilities(t.Context())
	require.NoError(t, err)
	require.NoError(t, backend.Close())
	u.Close()
	require.ErrorIs(t, backend.Drop(t.Context(), table, orders, false), fault.Unavailable)
}

func TestCommitOutcomes(t *testing.T) {
	const snapshot = `{"snapshot-id":7,"sequence-number":1,"timestamp-ms":1,"manifest-list":"s3://b/t/7.avro","summary":{"operation":"append"}}`
	commit := parseCommit(t, `{"requirements":[],"updates":[{"action":"add-snapshot","snapshot":`+snapshot+`}]}`)
	holding := func(snapshots string) http.HandlerFunc {
		return answer(200, strings.Replace(loadJSON, `"future"`, `"snapshots":[`+snapshots+`],"future"`, 1))
	}
	with, without, conflict := holding(snapshot), holding(""), refuse(409, "Conflict", "stale")
	for name, c := range map[string]struct {
		script []http.HandlerFunc
		want   error
	}{
		"lost reply, landed":       {[]http.HandlerFunc{hangUp, with}, nil},
		"lost reply, lands later":  {[]http.HandlerFunc{hangUp, without, with}, nil},
		"lost reply, not found":    {[]http.HandlerFunc{hangUp, without}, fault.StateUnknown},
		"a proxy's 503, landed":    {[]http.HandlerFunc{answer(503, ""), with}, nil},
		"429, not found":           {[]http.HandlerFunc{answer(429, ""), without}, fault.StateUnknown},
		"garbled 200, landed":      {[]http.HandlerFunc{answer(200, "{"), with}, nil},
		"conflict":                 {[]http.HandlerFunc{conflict, without}, fault.CommitFailed},
		"conflict with itself":     {[]http.HandlerFunc{conflict, with}, nil},
		"400 for its own snapshot": {[]http.HandlerFunc{refuse(400, "ValidationException", "exists"), with}, nil},
		"conflict, cannot look":    {[]http.HandlerFunc{conflict, answer(403, "")}, fault.StateUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend, u := scripted(t, inTurn(c.script...))
			_, err := backend.Commit(t.Context(), table, orders, commit)
			require.ErrorIs(t, err, c.want)
			require.Equal(t, 1, strings.Count(strings.Join(u.lines(), " "), "POST"))
		})
	}

	t.Run("half a transaction", func(t *testing.T) {
		backend, _ := scripted(t, inTurn(conflict, func(w http.ResponseWriter, r *http.Request) {
			map[bool]http.HandlerFunc{true: with, false: without}[strings.HasSuffix(r.URL.Path, "orders")](w, r)
		}))
		other := model.Ident{Namespace: orders.Namespace, Name: "other"}
		require.ErrorIs(t, backend.CommitAll(t.Context(), []backends.TableChange{{Ident: orders, Commit: commit}, {Ident: other, Commit: commit}}), fault.StateUnknown)
	})
}
