//go:build integration && linux

package limitstest

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	memoryCap = 512 << 20
	lake      = "/api/catalog/v1/lake"
	tables    = lake + "/namespaces/db/tables"
)

// server has default settings, and is told the cap that a container would show it.
// Its principals "writer", "second" and "third" may do anything in the catalog, and "nobody" nothing.
type server struct {
	*testenv.Broker
	t                      *testing.T
	writer, reader, nobody *brokertest.Client
}

func start(t *testing.T) *server {
	s := &server{t: t, Broker: testenv.StartBroker(t, testenv.ServerSection+`  memory: 512MiB
principals:
  writer: {secret: "${ROOT_SECRET}", roles: [writers]}
  second: {secret: "${ROOT_SECRET}", roles: [writers]}
  third: {secret: "${ROOT_SECRET}", roles: [writers]}
  reader: {secret: "${ROOT_SECRET}", roles: [readers]}
  nobody: {secret: "${ROOT_SECRET}"}
catalogs:
  lake:
    keep-dropped: 0s
    storage: {warehouse: "file://`+t.TempDir()+`"}
    roles:
      writers: {members: [writers], grants: [{privileges: [CATALOG_MANAGE_CONTENT]}]}
      readers: {members: [readers], grants: [{privileges: [TABLE_READ_DATA]}]}
`)}
	s.writer, s.reader, s.nobody = s.as("writer"), s.as("reader"), s.as("nobody")
	s.writer.CreateNamespace("lake", "db")
	for _, name := range []string{"read", "written"} {
		s.writer.Post(tables, brokertest.Table(name)).Want(http.StatusOK)
	}
	return s
}

func (s *server) as(principal string) *brokertest.Client {
	return (&brokertest.Client{T: s.t, URL: s.URL, Header: http.Header{}}).SignIn(principal, testenv.RootSecret)
}

// withinCap runs work while the reader loads a table again and again. It plays the part of a container's memory
// limit: it kills the server, and so fails the test, once the kernel says that its resident memory has passed the cap.
func (s *server) withinCap(work func()) {
	stop, pid, loads := make(chan struct{}), s.Pid(), 0
	var watchers sync.WaitGroup
	repeat := func(check func() bool) {
		watchers.Go(func() {
			for check() {
				select {
				case <-stop:
					check()
					return
				case <-time.After(5 * time.Millisecond):
				}
			}
		})
	}
	repeat(func() bool {
		loads++
		status, reply := send(s.reader, http.MethodGet, tables+"/read", "")
		return assert.Equal(s.t, http.StatusOK, status, reply)
	})
	repeat(func() bool {
		within := assert.Less(s.t, s.peakMemory(), memoryCap)
		if !within {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return within
	})
	defer func() {
		close(stop)
		watchers.Wait()
		s.t.Logf("peak resident memory %d MiB; %d loads answered meanwhile", s.peakMemory()>>20, loads)
	}()
	work()
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMemory counts a server that has died as one past the cap.
func (s *server) peakMemory() int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid()))
	found := highWaterMark.FindSubmatch(status)
	if found == nil {
		return memoryCap
	}
	kilobytes, _ := strconv.Atoi(string(found[1]))
	return kilobytes << 10
}

func (s *server) dataDir() string { return filepath.Join(filepath.Dir(s.Config), "data") }

// bytesOnDisk counts the store and the audit log, after a clean stop has flushed both.
func (s *server) bytesOnDisk() (size int64) {
	s.Stop(os.Interrupt)
	files, err := os.ReadDir(s.dataDir())
	require.NoError(s.t, err)
	for _, file := range files {
		info, err := file.Info()
		require.NoError(s.t, err)
		size += info.Size()
	}
	return size
}

// send may be called from any goroutine. Its status is 0 if the connection failed.
func send(caller *brokertest.Client, method, path, body string) (status int, reply string) {
	request, err := http.NewRequest(method, caller.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header = caller.Header.Clone()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1000))
	return response.StatusCode, string(text)
}

// postAtOnce posts several copies of a body, each of which must get the status.
func (s *server) postAtOnce(copies int, caller *brokertest.Client, path, body string, want int) {
	var posts sync.WaitGroup
	for range copies {
		posts.Go(func() {
			status, reply := send(caller, http.MethodPost, path, body)
			assert.Equal(s.t, want, status, reply)
		})
	}
	posts.Wait()
}
