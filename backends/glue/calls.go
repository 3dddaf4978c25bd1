package glue

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/smithy-go"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/polling"
	"icebroker/internal/fault"
)

const (
	// A call that Glue throttles is tried this often, after pauses of up to 50 ms, 100 ms and so on: 6 seconds at most.
	throttledAttempts = 8
	firstBackoff      = 50 * time.Millisecond
	// failedReadAttempts is how often a read is tried that gets no answer.
	failedReadAttempts = 3
)

// The codes of Glue's errors that callers tell apart.
const (
	codeNotFound = "EntityNotFoundException"
	codeExists   = "AlreadyExistsException"
	codeInvalid  = "InvalidInputException"
)

// ownBodies gives each request a body that the SDK cannot close. The SDK closes its own as soon as an answer begins. If
// the transport has not yet seen that body's end, it drops the connection, and the rest of the answer with it.
type ownBodies struct{ client *http.Client }

func (c ownBodies) Do(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	return c.client.Do(request)
}

// operation is a method of the SDK's client.
type operation[In, Out any] func(context.Context, *In, ...func(*sdk.Options)) (*Out, error)

// read makes a call that changes nothing.
func read[In, Out any](ctx context.Context, d *driver, call operation[In, Out], input *In) (*Out, error) {
	output, err := send(ctx, d, call, input, failedReadAttempts)
	if fault.OutcomeOf(err) == fault.Unknown || errors.Is(err, bridge.ErrLostRace) {
		err = fault.Unavailable.Wrap(fault.From(err).Cause, "Glue failed or cannot be reached; the server's log has the cause")
	}
	return output, err
}

// mutate sends a change again only if Glue has throttled it, and so has not applied it.
func mutate[In, Out any](ctx context.Context, d *driver, call operation[In, Out], input *In) error {
	_, err := send(ctx, d, call, input, 1)
	return backends.RefuseDenied(err)
}

func send[In, Out any](ctx context.Context, d *driver, call operation[In, Out], input *In, unansweredAttempts int) (*Out, error) {
	if _, err := d.keys.Retrieve(ctx); err != nil {
		return nil, fault.Unavailable.Wrap(errors.New(err.Error()), "The broker could not get AWS credentials for Glue; the server's log has the cause")
	}
	if ctx.Err() != nil {
		return nil, fault.Unavailable.Wrap(ctx.Err(), "Gave up waiting for Glue")
	}
	for attempt := 1; ; attempt++ {
		output, err := call(ctx, input)
		err = classify(err)
		again := fault.Is(err, fault.RateLimited) && attempt < throttledAttempts || fault.Is(err, fault.StateUnknown) && attempt < unansweredAttempts
		if pause := firstBackoff << (attempt - 1); !again || !polling.Sleep(ctx, pause/2+rand.N(pause/2)) {
			return output, err
		}
	}
}

func hasCode(err error, code string) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && answer.ErrorCode() == code
}

// classify says what a failure means for a mutation. Only the answers that it names prove that nothing was changed:
// the status does not, because Glue also sends OperationTimeoutException with 400.
func classify(err error) error {
	if err == nil {
		return nil
	}
	if network, ok := errors.AsType[*net.OpError](err); ok && (network.Op == "dial" || network.Op == "proxyconnect") {
		return fault.Unavailable.Wrap(err, "Glue cannot be reached")
	}
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		switch answer.ErrorCode() {
		case "ConcurrentModificationException":
			return fault.CommitFailed.Wrap(errors.Join(bridge.ErrLostRace, err), "Another writer changed the same object in Glue; try again")
		case codeNotFound, codeExists: // a caller that expects one of these looks for its code
			return fault.Unavailable.Wrap(err, "Glue gave an unexpected answer: %s", answer.ErrorCode())
		case codeInvalid, "ValidationException", "ResourceNumberLimitExceededException":
			return fault.BadRequest.Wrap(err, "Glue refused the request: %s", answer.ErrorMessage())
		case "ThrottlingException":
			return fault.RateLimited.Wrap(err, "Glue is limiting the rate of the broker's calls; try again later")
		case "AccessDeniedException":
			call, _ := errors.AsType[*smithy.OperationError](err)
			return fault.Unavailable.Wrap(errors.Join(backends.ErrDenied, err), "Glue denies glue:%s to the broker's own identity", call.Operation())
		case "UnrecognizedClientException", "InvalidSignatureException", "IncompleteSignatureException", "ExpiredTokenException":
			return fault.Unavailable.Wrap(err, "The broker could not sign in to Glue: %s", answer.ErrorCode())
		}
	}
	return fault.StateUnknown.Wrap(err, "Glue did not confirm the change; the server's log has the cause")
}
