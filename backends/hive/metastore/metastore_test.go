package metastore

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/stretchr/testify/require"

	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

func replyTo(method string, body ...byte) []byte {
	message := request{method, body}.encode()
	message[3] = byte(thrift.REPLY)
	return message
}

func clientOf(t *testing.T, connection settings.Connection) *Client {
	config, err := Resolve(&connection)
	require.NoError(t, err)
	client, err := New(config)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// serve answers pings, and hands every other request's connection to handle.
func serve(t *testing.T, handle func(net.Conn)) string {
	listener, err := net.Listen("tcp", testenv.Loopback("0"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				buffer := make([]byte, 1024)
				for n, _ := conn.Read(buffer); n > 0; n, _ = conn.Read(buffer) {
					if !bytes.Equal(buffer[:n], ping.encode()) {
						handle(conn)
						return
					}
					_, _ = conn.Write(replyTo(ping.method, thrift.STOP))
				}
			}()
		}
	}()
	return "thrift://" + listener.Addr().String()
}

func TestOnlyReadsMoveOnToTheNextMetastore(t *testing.T) {
	var received atomic.Int32
	cut := func(net.Conn) { received.Add(1) }
	client := clientOf(t, settings.Connection{URI: serve(t, cut) + "," + serve(t, cut)})
	for method, times := range map[string]int32{"get_table_req": 2, "alter_table": 1, "lock": 1, "drop_table": 1} {
		_, err := client.Invoke(t.Context(), method, Struct{thrift.STOP})
		require.ErrorIs(t, err, ErrNoReply)
		require.Equal(t, times, received.Swap(0), method)
	}
}

func TestAHangingMetastoreIsLeftBehind(t *testing.T) {
	hang := func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
	answer := func(conn net.Conn) { _, _ = conn.Write(replyTo("get_all_databases", thrift.STOP)) }
	client := clientOf(t, settings.Connection{URI: serve(t, hang) + "," + serve(t, answer)})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := Invoker(client.Invoke).Stub().GetAllDatabases(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = Invoker(client.Invoke).Stub().GetAllDatabases(t.Context())
	require.NoError(t, err)
}

func TestHTTPAnswers(t *testing.T) {
	var status, received atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metastore" && r.Header.Get("Authorization") == "Bearer jwt" {
			received.Add(1)
		}
		w.Header().Set("Location", "/metastore")
		w.WriteHeader(int(status.Load()))
	}))
	defer server.Close()
	client := clientOf(t, settings.Connection{URI: server.URL, Auth: &settings.Auth{Type: settings.AuthBearer, RESTAuth: settings.RESTAuth{Token: "jwt"}}})
	for code, want := range map[int32]error{200: ErrNoReply, 307: ErrNoReply, 401: ErrSignIn, 503: ErrNoReply} {
		status.Store(code)
		_, err := client.Invoke(t.Context(), "alter_table", Struct{thrift.STOP})
		require.ErrorIs(t, err, want)
		require.Equal(t, int32(1), received.Swap(0))
	}
}

type endless struct{}

func (endless) Read(into []byte) (int, error) { return len(into), nil }

func TestRepliesAreBounded(t *testing.T) {
	text := binary.BigEndian.AppendUint32([]byte{thrift.STRING, 0, 1}, MaxReply-8)
	_, err := readReply(io.MultiReader(bytes.NewReader(replyTo("m", text...)), endless{}), "m")
	require.ErrorContains(t, err, "longer than")

	claimsMuch := binary.BigEndian.AppendUint32([]byte{thrift.LIST, 0, 0, thrift.STRUCT}, 50_000_000)
	for _, message := range [][]byte{replyTo("m", claimsMuch...), replyTo("other", thrift.STOP), []byte("HTTP/1.1 400 Bad Request\r\n")} {
		_, err = readReply(bytes.NewReader(message), "m")
		require.Error(t, err)
	}
}

func FuzzReply(f *testing.F) {
	table, err := Encode(&hms.Table{TableName: "t", Sd: &hms.StorageDescriptor{Cols: []*hms.FieldSchema{{Name: "c"}}}})
	require.NoError(f, err)
	f.Add([]byte(table))
	f.Fuzz(func(t *testing.T, body []byte) {
		answer, err := readReply(bytes.NewReader(replyTo("m", body...)), "m")
		if err != nil {
			return
		}
		require.Equal(t, body[:len(answer.result)], []byte(answer.result))
		require.Equal(t, answer.result.fields(), answer.result.Patch(table, table).fields())
	})
}

func TestPatchKeepsWhatTheStubsDoNotKnow(t *testing.T) {
	encode := func(stub thrift.TStruct) Struct {
		encoded, err := Encode(stub)
		require.NoError(t, err)
		return encoded
	}
	future := encode(&hms.FieldSchema{Name: "from the future"})
	sent := Struct{thrift.STOP}.With(7, encode(&hms.StorageDescriptor{Location: "old"}).With(99, future)).With(98, future)
	table := hms.NewTable()
	require.NoError(t, sent.Decode(table))
	before := encode(table)
	table.Owner, table.Sd.Location = "us", "new"

	patched := sent.Patch(before, encode(table))
	require.Equal(t, []Struct{future, future}, []Struct{patched.Field(98), patched.Field(7).Field(99)})
	require.NotContains(t, patched.fields(), int16(10), "an absent view text must not become an empty one")
	decoded := hms.NewTable()
	require.NoError(t, patched.Decode(decoded))
	require.Equal(t, []string{"us", "new"}, []string{decoded.Owner, decoded.Sd.Location})
}

func siteWith(t *testing.T, prolog string, properties ...string) *settings.Connection {
	var text strings.Builder
	for pair := range slices.Chunk(properties, 2) {
		text.WriteString("<property>\r\n<name> " + pair[0] + "</name><value>\r\n " + pair[1] + "\r\n</value></property>")
	}
	path := testenv.WriteFile(t, t.TempDir(), "hive-site.xml", prolog+"<!-- ours --><configuration>"+text.String()+"</configuration>")
	return &settings.Connection{HiveOptions: settings.HiveOptions{HiveSite: path}}
}

func TestHiveSite(t *testing.T) {
	for _, prolog := range []string{"", "\ufeff<?xml version=\"1.0\"?>", `<?xml version="1.0" encoding="ISO-8859-1"?><?xml-stylesheet href="c.xsl"?>`} {
		connection := siteWith(t, prolog, "host", "b", "hive.metastore.uris", "thrift://a:1,\n thrift://${host}:2", "metastore.catalog.default", "Spark",
			"hive.metastore.thrift.framed.transport.enabled", "TRUE", "hive.metastore.use.SSL", "true")
		config, err := Resolve(connection)
		require.NoError(t, err)
		require.Equal(t, []any{"a:1", "b:2", "spark", "framed", true},
			[]any{config.uris[0].Host, config.uris[1].Host, config.Catalog, config.transport, config.tls != nil})

		connection.URI, connection.Transport = "thrift://c", "buffered"
		config, err = Resolve(connection)
		require.NoError(t, err)
		require.Equal(t, []string{"c", "buffered"}, []string{config.uris[0].Host, config.transport})
	}
	for message, connection := range map[string]*settings.Connection{
		"needs a uri":        siteWith(t, ""),
		"not a Hadoop":       siteWith(t, "<html/>"),
		"type kerberos":      siteWith(t, "", "hive.metastore.uris", "thrift://a", "hive.metastore.sasl.enabled", "true"),
		"only the binary":    siteWith(t, "", "hive.metastore.uris", "thrift://a", "metastore.thrift.compact.protocol.enabled", "true"),
		"no such file":       {HiveOptions: settings.HiveOptions{HiveSite: t.TempDir() + "/absent"}},
		"without a password": {URI: "thrift://user:secret@a"},
	} {
		_, err := Resolve(connection)
		require.ErrorContains(t, err, message)
	}
}
