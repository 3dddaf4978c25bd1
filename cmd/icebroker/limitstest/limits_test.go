//go:build integration && linux

package limitstest

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
)

func repeated(item string, count int) string { return strings.Repeat(item+",", count-1) + item }

func numbered(format string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i+1)
	}
	return strings.Join(items, ",")
}

func commit(requirements, updates string) string {
	return `{"requirements":[` + requirements + `],"updates":[` + updates + `]}`
}

// manyMembers is the costliest body known: it reaches the limits of bytes and of values together.
func manyMembers(count int) string { return `{"updates":0,` + numbered(`"%056d":0`, count) + "}" }

func TestIntegrationLargeBodiesAtOnce(t *testing.T) {
	const tiny, written = `{"type":"assert-create"}`, tables + "/written"
	tinyRequirements := commit(repeated(tiny, 31<<20/len(tiny+",")), "")
	t.Run("from a principal with no grant", func(t *testing.T) {
		s := start(t)
		s.withinCap(func() { s.postAtOnce(16, s.nobody, written, tinyRequirements, http.StatusForbidden) })
	})
	for name, c := range map[string]struct {
		path, body string
		status     int
	}{
		"too many requirements": {written, tinyRequirements, http.StatusRequestEntityTooLarge},
		"the most requirements": {written, commit(repeated(`{"type":"assert-table-uuid","uuid":""}`, 166_000), ""), http.StatusConflict},
		"the smallest ones":     {written, commit(repeated(tiny, 249_000), ""), http.StatusBadRequest},
		"a very long expiry":    {written, commit("", numbered(`{"action":"remove-snapshots","snapshot-ids":[%d]}`, 120_000)), http.StatusOK},
		"one long text":         {written, commit("", `{"action":"remove-properties","removals":["`+strings.Repeat("k", 31<<20)+`"]}`), http.StatusOK},
		"empty columns":         {tables, `{"name":"t","schema":{"type":"struct","fields":[` + repeated("{}", 249_000) + `]}}`, http.StatusBadRequest},
		"many members":          {written, manyMembers(499_000), http.StatusBadRequest},
		"a long transaction": {
			lake + "/transactions/commit",
			`{"table-changes":[` + repeated(`{"identifier":{"namespace":["db"],"name":"t"},"updates":[]}`, 71_000) + "]}", http.StatusBadRequest,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.withinCap(func() { s.postAtOnce(4, s.writer, c.path, c.body, c.status) })
		})
	}
}

func TestIntegrationPrincipalsWhoFillTheBudgetTogether(t *testing.T) {
	for filled, sizes := range map[string]map[string]int{
		"of reading": {"writer": 499_000, "second": 370_000, "third": 180_000},
		"of parsing": {"writer": 499_000, "second": 160_000, "third": 30_000},
	} {
		t.Run(filled, func(t *testing.T) {
			s := start(t)
			s.withinCap(func() {
				var principals sync.WaitGroup
				for name, count := range sizes {
					caller, body := s.as(name), manyMembers(count)
					principals.Go(func() { s.postAtOnce(2, caller, tables+"/written", body, http.StatusBadRequest) })
				}
				principals.Wait()
			})
		})
	}
}

func TestIntegrationStalledUploadsHoldUpNoOtherPrincipalsCommit(t *testing.T) {
	s := start(t)
	for range 50 {
		connection, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
		require.NoError(t, err)
		defer connection.Close()
		_, err = fmt.Fprintf(connection, "POST %s/written HTTP/1.1\r\nHost: test\r\nAuthorization: %s\r\nContent-Length: %d\r\n\r\n{",
			tables, s.reader.Header.Get("Authorization"), 20<<20)
		require.NoError(t, err)
	}
	s.withinCap(func() {
		large := commit("", `{"action":"remove-properties","removals":["`+strings.Repeat("k", 16<<20)+`"]}`)
		s.postAtOnce(2, s.writer, tables+"/written", large, http.StatusOK)
	})
}

func TestIntegrationRefusedRequestsLeaveLittleOnDisk(t *testing.T) {
	s, key := start(t), strings.Repeat("k", 8<<20)
	namespace := repeated(`"`+strings.Repeat("n", 768)+`"`, 32)
	changes := numbered(`{"identifier":{"namespace":[`+namespace+`],"name":"t%d"},"updates":[]}`, 499)
	transaction := `{"table-changes":[` + changes + `,{"identifier":{"namespace":["db"],"name":".."},"updates":[]}]}`
	s.withinCap(func() {
		for range 10 {
			for _, c := range []struct {
				caller     *brokertest.Client
				path, body string
				status     int
			}{
				{s.nobody, lake + "/namespaces", `{"` + key + `":1,"` + key + `":2}`, http.StatusForbidden},
				{s.reader, lake + "/namespaces", `{"` + key + `":1,"` + key + `":2}`, http.StatusBadRequest},
				{s.reader, lake + "/namespaces", `{"properties":{"` + key + `":1}}`, http.StatusBadRequest},
				{s.writer, lake + "/namespaces/db/properties", `{"removals":["` + key + `"]}`, http.StatusOK},
				{s.writer, lake + "/transactions/commit", transaction, http.StatusBadRequest},
			} {
				s.postAtOnce(1, c.caller.With("Idempotency-Key", uuid.NewString()), c.path, c.body, c.status)
			}
		}
	})
	assert.Less(t, s.bytesOnDisk(), int64(1<<20))
}
