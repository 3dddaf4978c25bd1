package hive

import (
	"context"
	"fmt"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends/hive/metastore"
)

// The stubs predate Hive 4 and cannot tell an empty string from none, and an alter replaces the whole object. So an
// object is kept as it was sent, and goes back with only our edits applied.

// recordingStub returns the metastore's methods, and stores the raw result of each call in result.
func (d *driver) recordingStub(result *metastore.Struct) *hms.ThriftHiveMetastoreClient {
	return metastore.Invoker(func(ctx context.Context, method string, args metastore.Struct) (_ metastore.Struct, err error) {
		*result, err = d.invoke(ctx, method, args)
		return *result, err
	}).Stub()
}

// patchingStub decodes sent into object, and returns the metastore's methods. The caller edits object and passes it to
// one of them, as the Thrift argument with this id. What goes out is sent, with only those edits applied.
func patchingStub(invoker metastore.Invoker, argument int16, sent metastore.Struct, object thrift.TStruct) (*hms.ThriftHiveMetastoreClient, error) {
	var before metastore.Struct
	err := sent.Decode(object)
	if err == nil {
		before, err = metastore.Encode(object)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", metastore.ErrNotSent, err)
	}
	return metastore.Invoker(func(ctx context.Context, method string, args metastore.Struct) (metastore.Struct, error) {
		return invoker(ctx, method, args.With(argument, sent.Patch(before, args.Field(argument))))
	}).Stub(), nil
}
