package rest_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/internal/settings"
)

// BenchmarkLoad compares a guarded load with a bare GET, on an upstream without ETags. A relayed load is never cached.
func BenchmarkLoad(b *testing.B) {
	for _, size := range []int{8 << 10, 545 << 10, 5450 << 10} {
		const entry = `{"snapshot-id":4611686018427387905,"manifest-list":"s3://b/t/metadata/snap.avro"},`
		body := []byte(strings.Replace(loadJSON, `"future"`, `"snapshots":[`+strings.Repeat(entry, size/len(entry))+`{}],"future"`, 1))
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/v1/config" {
				fmt.Fprint(w, `{}`)
				return
			}
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
			_, _ = w.Write(body)
		}))
		b.Cleanup(server.Close)
		b.Run(fmt.Sprintf("%dKB/bare", size>>10), func(b *testing.B) {
			for b.Loop() {
				response, err := server.Client().Get(server.URL)
				require.NoError(b, err)
				_, err = io.Copy(io.Discard, response.Body)
				require.NoError(b, err)
				response.Body.Close()
			}
		})
		backend := guarded(b, settings.Connection{URI: server.URL})
		for name, relay := range map[string]backends.Access{"unchanged": backends.NoAccess, "relayed": backends.WriteAccess} {
			b.Run(fmt.Sprintf("%dKB/%s", size>>10, name), func(b *testing.B) {
				for b.Loop() {
					_, err := backend.Load(b.Context(), table, orders, backends.LoadOptions{Relay: relay})
					require.NoError(b, err)
				}
			})
		}
	}
}
