package broker_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
)

// appendIn is bt.Append on main, with its manifest list where an engine puts it.
func appendIn(location string, snapshot int64) string {
	return strings.Replace(bt.Append("main", snapshot-1, snapshot, snapshot), "file:///nowhere", location+"/metadata", 1)
}

func TestAPassWithNoChangeReadsNoObject(t *testing.T) {
	for _, b := range []backend{native, remote} {
		t.Run(b.name, func(t *testing.T) {
			f, s3 := startOnS3(t, b, "sts")
			f.create("empty")
			location := f.create("t")
			f.Root.Post(f.table("t"), appendIn(location, 1)).Want(200)
			f.tableReport()

			before := s3.reads.Load()
			tables, _ := f.tableReport()
			require.EqualValues(t, 2, tables)
			if b.name == native.name {
				before += 2 // the report lists each table's metadata directory, to look for newer files
			}
			assert.Equal(t, before, s3.reads.Load())

			f.Root.Post(f.table("t"), appendIn(location, 2)).Want(200)
			before = s3.reads.Load()
			if f.tableReport(); b.name == native.name {
				before += 2
			}
			assert.Greater(t, s3.reads.Load(), before, "a change is read")
		})
	}
}

func TestACommitDoesNotLoadItsTableFirst(t *testing.T) {
	var loads atomic.Int64
	f, _ := startOnS3(t, backend{"rest", func(t *testing.T, f *fixture) string {
		f.intercept = func(upstream http.Handler, w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/tables/t") {
				loads.Add(1)
			}
			upstream.ServeHTTP(w, r)
		}
		return remote.connect(t, f)
	}}, "sts")
	location := f.create("t")
	f.tableReport()
	asking(f.Root).Get(f.table("t")).Want(200)
	require.Positive(t, loads.Swap(0))
	for snapshot := range int64(3) {
		f.Root.Post(f.table("t"), appendIn(location, snapshot+1)).Want(200)
	}
	assert.Zero(t, loads.Load())
}
