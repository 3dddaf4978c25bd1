// Package metastore carries Thrift calls to Hive Metastores: transports, authentication, pooling and failover. It never
// sends a mutation twice.
//
// Resolve makes Settings of a connection. A Client fails over between the connection's Servers. Arguments and results
// travel as a Struct, which keeps the fields that the generated stubs do not know, and an Invoker puts those stubs on
// top. ErrNotSent and ErrNoReply say whether a failed call may have been acted on.
//
// It may import backends and internal.
package metastore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"
)

var (
	// ErrNotSent marks the failure of a call that the metastore has certainly not acted on.
	ErrNotSent = errors.New("the call did not reach the metastore")
	// ErrNoReply marks the failure of a call that the metastore may have acted on, or may yet.
	ErrNoReply = errors.New("the metastore did not reply")
	// ErrSignIn marks, together with ErrNotSent, a failure to authenticate.
	ErrSignIn = errors.New("signing in failed")
)

// Invoker sends a method's arguments and returns its result, which holds any exception that the method declares.
type Invoker func(ctx context.Context, method string, args Struct) (Struct, error)

// Stub returns the metastore's methods, for use by one goroutine.
func (invoke Invoker) Stub() *hms.ThriftHiveMetastoreClient {
	return hms.NewThriftHiveMetastoreClient(invoke)
}

// Call implements thrift.TClient.
func (invoke Invoker) Call(ctx context.Context, method string, args, result thrift.TStruct) (thrift.ResponseMeta, error) {
	encoded, err := Encode(args)
	if err != nil {
		return thrift.ResponseMeta{}, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	reply, err := invoke(ctx, method, encoded)
	if err != nil {
		return thrift.ResponseMeta{}, err
	}
	return thrift.ResponseMeta{}, reply.Decode(result)
}

// IsUnknownMethod reports whether the metastore is too old or too new for the method that was called.
func IsUnknownMethod(err error) bool {
	exception, ok := errors.AsType[thrift.TApplicationException](err)
	return ok && exception.TypeId() == thrift.UNKNOWN_METHOD
}

func repeatable(method string) bool {
	return strings.HasPrefix(method, "get") || slices.Contains([]string{"show_locks", "check_lock", "heartbeat", "unlock"}, method)
}

// Client reaches a group of metastores that share one database. It stays with one until that one fails.
type Client struct {
	servers   []*Server
	preferred atomic.Int64
}

// New does not use the network.
func New(settings *Settings) (*Client, error) {
	client := new(Client)
	for _, uri := range settings.uris {
		server, err := newServer(settings, uri)
		if err != nil {
			return nil, err
		}
		client.servers = append(client.servers, server)
	}
	return client, nil
}

// Preferred returns the metastore that the next call will try first.
func (c *Client) Preferred() *Server { return c.servers[c.preferred.Load()] }

// Invoke calls the preferred metastore. It moves on to the next if the call was not sent, or if repeating it is
// harmless.
func (c *Client) Invoke(ctx context.Context, method string, args Struct) (result Struct, err error) {
	index := c.preferred.Load()
	for range c.servers {
		result, err = c.servers[index].Invoke(ctx, method, args)
		unanswered := errors.Is(err, ErrNoReply)
		if !unanswered && !errors.Is(err, ErrNotSent) || errors.Is(ctx.Err(), context.Canceled) {
			break
		}
		next := (index + 1) % int64(len(c.servers))
		c.preferred.CompareAndSwap(index, next)
		if index = next; ctx.Err() != nil || unanswered && !repeatable(method) {
			break
		}
	}
	return result, err
}

// Close releases idle connections. Later calls still work, but keep nothing open.
func (c *Client) Close() {
	for _, server := range c.servers {
		server.transport.close()
	}
}
