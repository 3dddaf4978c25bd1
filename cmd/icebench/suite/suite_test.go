package suite

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/cmd/icebench/measure"
)

// The suite starts its floor by running its own program again.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "-floor" {
		panic(http.ListenAndServe(os.Args[2], new(measure.Floor)))
	}
	m.Run()
}

const twoLakes = `catalogs:
  lake: {storage: {warehouse: "file://$DIR/lake"}}
  pond: {storage: {warehouse: "file://$DIR/pond"}}
`

func briefly(t *testing.T, url string, groups ...string) (string, error) {
	var out strings.Builder
	options := Options{Groups: groups, Schedule: measure.Schedule{Rounds: 1, Round: time.Millisecond}, Scale: 0.001, Out: &out}
	for _, name := range []string{"lake", "pond"} {
		require.NoError(t, options.AddCatalog(name+"="+url+"/api/catalog,warehouse="+name+",credential=root:"+brokertest.Secret))
	}
	_, err := Run(options)
	return out.String(), err
}

func TestCatalogsByURL(t *testing.T) {
	b := brokertest.Start(t, twoLakes)
	table, err := briefly(t, b.URL)
	require.NoError(t, err)
	for _, row := range []string{`Load, 545 KB.*\| floor \(`, `Commit, 8 writers on one table.*\| pond \(`, `Replace view.*\| pond \(`, `Load, 16 levels deep`} {
		require.Regexp(t, row, table)
	}
	require.Empty(t, b.Root.Get("lake/namespaces").Get("namespaces").Array(), "the run cleans up")
}

func TestAWrongAnswerFailsTheRun(t *testing.T) {
	b := brokertest.Start(t, twoLakes)
	var loads atomic.Int64
	forgetful := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/lake/") && strings.HasSuffix(r.URL.Path, "/t0") && r.Method == http.MethodGet && loads.Add(1) > 8 {
			_, _ = w.Write([]byte("{}"))
			return
		}
		b.Server().ServeHTTP(w, r)
	}))
	defer forgetful.Close()
	_, err := briefly(t, forgetful.URL, "load")
	require.ErrorContains(t, err, "changed to {}")
}

func TestMistakenOptions(t *testing.T) {
	var options Options
	require.ErrorContains(t, options.AddCatalog("http://127.0.0.1:1"), "name=http")
	require.ErrorContains(t, options.AddCatalog("a=http://127.0.0.1:1,warehous=b"), `"warehous" is not`)
	_, err := Run(options)
	require.ErrorContains(t, err, "either -catalog or -broker")
	_, err = briefly(t, "http://127.0.0.1:1", "hive")
	require.ErrorContains(t, err, "needs -broker")
}

func TestAnswersMayDifferOnlyInCredentialsAndOrder(t *testing.T) {
	want := []byte(`{"metadata":{"snapshots":[{"id":1},{"id":2}]},"config":{"key":"a"}}`)
	require.True(t, sameAnswer([]byte(`{"storage-credentials":[1],"config":{"key":"bb"},"metadata":{"snapshots":[{"id":2},{"id":1}]}}`), want))
	require.False(t, sameAnswer([]byte(`{"metadata":{"snapshots":[{"id":1},{"id":3}]},"config":{"key":"a"}}`), want))
}
