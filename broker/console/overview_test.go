package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
)

// await reloads a page until it says something.
func (v *visitor) await(path, text string) answer {
	v.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if page := v.get(path); strings.Contains(page.text(), text) || time.Now().After(deadline) {
			return page.want(http.StatusOK, text)
		}
	}
}

func TestTheOverviewShowsTheProbedState(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusNotImplemented)
		}
		fmt.Fprint(w, `{"defaults":{},"overrides":{},"namespaces":[]}`)
	}))
	defer upstream.Close()
	b := brokertest.Start(t, lake+`  partner: {connection: {type: rest, uri: "`+upstream.URL+`"}}`)
	root := signIn(t, b, "root")
	root.await("", "lake healthy")
	require.Contains(t, root.await("", "partner down").html, `class="trouble"`)

	root.get("browse?catalog=partner").lacks("Nothing here yet")
	root.get("").want(200, "Errors 0").lacks("alarm")
	b.Root.Get("partner/namespaces")
	root.await("", "Errors 1")

	up.Store(true)
	root.await("", "partner healthy").lacks(`class="trouble"`)
}

func TestPagesOpenWhileAnUpstreamHangs(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer upstream.Close()
	b := brokertest.Start(t, lake+`  slow: {connection: {type: rest, uri: "`+upstream.URL+`", timeout: 1h}}`)
	defer close(release)
	root := signIn(t, b, "root")
	root.get("connect?catalog=slow").want(200, "Spark settings")
	root.get("browse?catalog=slow&namespace=n&tab=access").want(200, "did not say whether this namespace exists", "Grant access")
	root.await("", "slow down").want(200, "The upstream did not answer within")
}
