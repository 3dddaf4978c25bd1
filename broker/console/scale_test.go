package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
)

const many = 10_000

// largeUpstream is a REST catalog with one namespace of many tables, each of which has many snapshots.
func largeUpstream(w http.ResponseWriter, r *http.Request) {
	repeat := func(format func(i int) string) string {
		items := make([]string, many)
		for i := range items {
			items[i] = format(i + 1)
		}
		return strings.Join(items, ",")
	}
	switch {
	case strings.HasSuffix(r.URL.Path, "/tables"):
		fmt.Fprintf(w, `{"identifiers":[%s]}`, repeat(func(i int) string { return fmt.Sprintf(`{"namespace":["db"],"name":"t%05d"}`, i) }))
	case strings.Contains(r.URL.Path, "/tables/"):
		fmt.Fprintf(w, `{"metadata-location":"s3://b/t/m.json","metadata":{"format-version":2,"table-uuid":"9c12d441-03fe-4693-9a96-a0705ddf69c1",
			"location":"s3://b/t","current-schema-id":0,"schemas":[%s],"current-snapshot-id":%d,"snapshots":[%s]}}`, brokertest.Schema, many,
			repeat(func(i int) string {
				return fmt.Sprintf(`{"snapshot-id":%d,"parent-snapshot-id":%d,"timestamp-ms":%d,"manifest-list":"s3://b/t/%[1]d.avro",
					"summary":{"operation":"append","total-records":"%[4]d","total-files-size":"%[1]d"}}`, i, i-1, 1_700_000_000_000+60_000*i, 100*i)
			}))
	case strings.HasSuffix(r.URL.Path, "/namespaces") && !r.URL.Query().Has("parent"):
		fmt.Fprint(w, `{"namespaces":[["db"]]}`)
	default:
		fmt.Fprint(w, `{"defaults":{},"overrides":{},"namespace":["db"],"properties":{},"namespaces":[],"identifiers":[]}`)
	}
}

func TestPagesStaySmallWithManyTablesAndSnapshots(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(largeUpstream))
	defer upstream.Close()
	b := brokertest.Start(t, lake+`  big:
    connection: {type: rest, uri: "`+upstream.URL+`"}
    roles: {one: {members: [analysts], grants: [{namespace: [db], table: t09999, privileges: [TABLE_READ_DATA]}]}}
`)
	root, namespace := signIn(t, b, "root"), "browse?catalog=big&namespace=db"
	small := func(path string, texts ...string) answer {
		started := time.Now()
		page := root.get(path)
		t.Logf("%s: %d KiB in %s", path[:min(len(path), 70)], len(page.html)>>10, time.Since(started))
		assert.Less(t, len(page.html), 64<<10, path)
		return page.want(200, texts...)
	}

	for path, first := namespace, 1; first < 700; first += 100 {
		page := small(path)
		names := page.all(`<span>t(\d+)</span>`)
		require.Len(t, names, 100)
		number, _ := strconv.Atoi(names[0])
		require.Equal(t, first, number)
		path = page.all(`href="([^"]*)" rel="next"`)[0]
	}
	small(namespace+"&filter=t1000", "t10000").lacks(`rel="next"`)
	small("search?q=t0", "Only the first 100 matches")
	small(namespace+"&table=t00001", "Rows 1,000,000")
	small(namespace+"&table=t00001&tab=snapshots", "1–100 of 10000", "peak 1,000,000")
	assert.Equal(t, []string{"09999"}, signIn(t, b, "reader").get(namespace).want(200).all(`<span>t(\d+)</span>`))
}
