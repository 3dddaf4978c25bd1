package api

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/broker/admission"
)

func TestJoinedAnswersArriveWhole(t *testing.T) {
	text := bytes.Repeat([]byte("0123456789abcdefg"), 10_000)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		length, _ := strconv.Atoi(r.URL.Path[1:])
		WriteParts(&Exchange{ResponseWriter: w, Request: r}, http.StatusOK, text[:length/3], text[length/3:length])
	})}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = Serve(server, admission.NewConnections(100, 1<<20).Listener(listener)) }()
	defer server.Close()

	lengths := []int{0, 2 * serverBuffer, joinLimit, joinLimit + 1, len(text)}
	for length := serverBuffer - 150; length < serverBuffer+3; length++ { // wherever the headers end
		lengths = append(lengths, length, length+serverBuffer)
	}
	client := http.Client{Timeout: time.Minute}
	for _, length := range lengths {
		for method, want := range map[string][]byte{http.MethodGet: text[:length], http.MethodHead: {}} {
			request, err := http.NewRequest(method, fmt.Sprintf("http://%s/%d", listener.Addr(), length), nil)
			require.NoError(t, err)
			response, err := client.Do(request)
			require.NoError(t, err)
			body, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			require.Equal(t, want, body)
		}
	}
}
