//go:build integration && linux

package limitstest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// open makes a connection that sends some text, and then stalls. The server may close it at any time.
func (s *server) open(text string) net.Conn {
	connection, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = connection.Close() })
	_, _ = connection.Write([]byte(text))
	return connection
}

func (s *server) answerOn(connection net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	require.NoError(s.t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestIntegrationStrangersLockNobodyOut(t *testing.T) {
	const idle = "GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n"
	manyHeaders := "GET / HTTP/1.1\r\n" + strings.ReplaceAll(numbered("%x:", 16_000), ",", "\r\n")
	for name, c := range map[string]struct {
		connections int
		text        string
	}{"idle": {5000, idle}, "with endless headers": {600, manyHeaders}} {
		t.Run(name, func(t *testing.T) {
			s, body := start(t), commit("", "")
			head := func(method string, length int) string {
				return fmt.Sprintf("%s %s/written HTTP/1.1\r\nHost: test\r\nAuthorization: %s\r\nContent-Length: %d\r\nExpect: 100-continue\r\n\r\n",
					method, tables, s.writer.Header.Get("Authorization"), length)
			}
			slowCommit := s.open(head(http.MethodPost, len(body)))
			require.Equal(t, http.StatusContinue, s.answerOn(slowCommit))
			first := s.open(idle)
			require.Equal(t, http.StatusOK, s.answerOn(first))
			s.withinCap(func() {
				for range c.connections {
					s.open(c.text)
				}
				require.Equal(t, http.StatusOK, s.answerOn(s.open(head(http.MethodGet, 0))), "a newcomer")
				_, err := slowCommit.Write([]byte(body))
				require.NoError(t, err)
				require.Equal(t, http.StatusOK, s.answerOn(slowCommit), "the oldest connection, which has authenticated")
			})
			if c.text == idle {
				require.NoError(t, first.SetReadDeadline(time.Now().Add(time.Minute)))
				_, err := io.ReadAll(first)
				require.NoError(t, err, "the oldest stranger's connection is closed")
			}
		})
	}
}
