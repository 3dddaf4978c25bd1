package metastore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"icebroker/internal/settings"
)

// MaxReply bounds the bytes of one reply.
const MaxReply = 64 << 20

// transport sends one message and reads its reply. Its errors are ErrNotSent or ErrNoReply.
type transport interface {
	roundTrip(ctx context.Context, request request) (reply, error)
	close()
}

// Server is one metastore.
type Server struct {
	host      string
	timeout   time.Duration
	transport transport
}

func newServer(config *Settings, uri *url.URL) (*Server, error) {
	server := &Server{host: uri.Host, timeout: config.Timeout}
	var err error
	if config.transport == settings.TransportHTTP {
		server.transport, err = newHTTPTransport(config, uri)
	} else {
		server.transport, err = newPool(config, uri)
	}
	return server, err
}

// Invoke calls this metastore alone.
func (s *Server) Invoke(ctx context.Context, method string, args Struct) (Struct, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	answer, err := s.transport.roundTrip(ctx, request{method, args})
	if err == nil && answer.exception != nil {
		err = answer.exception
	}
	if err != nil {
		return nil, fmt.Errorf("%s on %s: %w", method, s.host, errors.Join(err, ctx.Err()))
	}
	return answer.result, nil
}

type request struct {
	method string
	args   Struct
}

// encode always uses sequence number 0, because a connection is dropped unless its call was answered.
func (r request) encode() []byte {
	buffer, protocol := inMemory(nil)
	_ = protocol.WriteMessageBegin(context.Background(), r.method, thrift.CALL, 0)
	return append(buffer.Bytes(), r.args...)
}

// reply holds a result, or an exception that the method does not declare.
type reply struct {
	result    Struct
	exception thrift.TApplicationException
}

// readReply takes exactly one message from a stream. It walks the message before anything decodes it, because the
// stubs allocate whatever size a list claims to have.
func readReply(stream io.Reader, method string) (reply, error) {
	ctx, limited, body := context.Background(), &io.LimitedReader{R: stream, N: MaxReply}, thrift.NewTMemoryBuffer()
	protocol := thrift.NewTBinaryProtocolConf(&thrift.StreamTransport{Reader: io.TeeReader(limited, body)},
		&thrift.TConfiguration{MaxMessageSize: MaxReply, TBinaryStrictRead: new(true)})
	name, kind, _, err := protocol.ReadMessageBegin(ctx)
	if err == nil {
		body.Reset()
		err = protocol.Skip(ctx, thrift.STRUCT)
	}
	switch {
	case err != nil && limited.N == 0:
		return reply{}, fmt.Errorf("the reply is longer than %d bytes", MaxReply)
	case err != nil:
		return reply{}, err
	case kind == thrift.EXCEPTION:
		exception := thrift.NewTApplicationException(thrift.UNKNOWN_APPLICATION_EXCEPTION, "")
		return reply{exception: exception}, Struct(body.Bytes()).Decode(exception)
	case kind != thrift.REPLY || name != method:
		return reply{}, errors.New("the reply belongs to another call")
	}
	return reply{result: body.Bytes()}, nil
}
