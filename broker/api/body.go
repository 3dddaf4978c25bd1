package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"icebroker/broker"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// smallBodySize is the most that is read before any authorization. Such a body costs little, and names the operation
// and the object that a denial is then audited with.
const smallBodySize = 64 << 10

var errBodyTooLarge = fault.TooLarge.New("A request body may have at most %d MiB", broker.MaxBodySize>>20)

// Body reads the request's JSON body, once. It waits until the server has room to hold and to parse it.
func (x *Exchange) Body() ([]byte, error) {
	if x.body == nil && x.bodyErr == nil {
		x.body, x.bodyErr = x.readBody()
	}
	return x.body, x.bodyErr
}

func (x *Exchange) readBody() ([]byte, error) {
	if x.Request.ContentLength > broker.MaxBodySize {
		return nil, errBodyTooLarge
	}
	source := http.MaxBytesReader(x.ResponseWriter, x.Request.Body, broker.MaxBodySize)
	body, err := x.receive(source)
	if err != nil {
		// Most clients read no answer until they have sent everything, and would only see a broken connection.
		if x.Request.Header.Get("Expect") == "" {
			_, _ = io.Copy(io.Discard, source)
		}
		return nil, err
	}
	// Each value but the outermost follows one of these. Those inside strings count too, which saves parsing.
	values := bytes.Count(body, []byte(",")) + bytes.Count(body, []byte("[")) + bytes.Count(body, []byte("{"))
	if values > broker.MaxBodyValues {
		return nil, fault.TooLarge.New("A request body may have at most %d JSON values, counted by its commas and opening brackets", broker.MaxBodyValues)
	}
	if err := x.Session.ReserveParsing(x.Context(), len(body), values); err != nil {
		return nil, err
	}
	return body, nil
}

func (x *Exchange) receive(source io.Reader) ([]byte, error) {
	var body bytes.Buffer
	size := int(x.Request.ContentLength)
	if size < 0 {
		// A body of unknown length counts as one of the largest, unless it turns out to be small.
		if err := x.readUpTo(&body, source, smallBodySize); err != nil || body.Len() < smallBodySize {
			return body.Bytes(), err
		}
		size = broker.MaxBodySize + 1 // the byte at which source fails
	}
	if size > smallBodySize {
		if err := x.maySend(x); err != nil {
			return nil, err
		}
	}
	err := x.readUpTo(&body, source, size-body.Len())
	return body.Bytes(), err
}

func (x *Exchange) readUpTo(body *bytes.Buffer, source io.Reader, size int) error {
	if err := x.Session.ReserveReading(x.Context(), size); err != nil {
		return err
	}
	body.Grow(size + bytes.MinRead)
	_, err := body.ReadFrom(io.LimitReader(source, int64(size)))
	if _, exceeded := errors.AsType[*http.MaxBytesError](err); exceeded {
		return errBodyTooLarge
	}
	if err != nil {
		return fault.BadRequest.Wrap(err, "The request body did not arrive whole")
	}
	return nil
}

// mayEnterCatalog is the MaySend of a route that sets none.
func mayEnterCatalog(x *Exchange) error {
	if catalog := x.Request.PathValue("prefix"); catalog != "" {
		return x.Session.CheckEntry(x.Context(), catalog)
	}
	_, err := x.Admin().VisibleCatalogs(x.Context())
	return err
}

// MayAdminister returns the denial of an administrative operation on a catalog or, if that is empty, on the realm.
func (x *Exchange) MayAdminister(op *policy.Operation, catalog string) error {
	_, err := x.Session.Caller().Authorize(x.Context(), op, model.CatalogNamed(catalog))
	return err
}
