package rest

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/outbound"
	"icebroker/internal/settings"
)

const (
	maxMessage = 4096
	// minSecret is the length from which a header's value is hidden in messages. Shorter ones occur in names by chance.
	minSecret = 8
)

// failure is the error for an upstream that did not do its job. Set outcomeUnknown if it may have applied a mutation.
func (b *backend) failure(cause error, outcomeUnknown bool, format string, args ...any) error {
	message := fmt.Sprintf("The upstream of catalog %q ", b.catalog.Name) + fmt.Sprintf(format, args...)
	if outcomeUnknown {
		return fault.StateUnknown.Wrap(cause, "The change may or may not be applied. %s", message)
	}
	return fault.Unavailable.Wrap(cause, "%s", message)
}

func (b *backend) malformed(cause error, mutates bool) error {
	return b.failure(cause, mutates, "sent a reply that is not Iceberg's")
}

func (b *backend) transportError(err error, mutates bool) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	signIn, notSignedIn := errors.AsType[signInError](err)
	reason := "could not be reached, or broke off its reply"
	switch {
	case errors.Is(err, outbound.ErrRefused):
		reason = "cannot be used: " + outbound.ErrRefused.Error()
	case untrusted:
		reason = "has a certificate that is not trusted; see the connection's tls settings"
	case errors.Is(err, context.DeadlineExceeded):
		reason = "did not answer in time"
	case notSignedIn:
		reason = "cannot be used, because " + signIn.Error()
	case errors.Is(err, errTooLarge):
		reason = "sent a reply that is too large"
	}
	return b.failure(err, mutates && !errors.Is(err, errNotSent), "%s", reason)
}

// upstreamError is the specification's error model. Type is empty if the reply is something else.
type upstreamError struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	// Code is a number in Iceberg's format, and a word in Azure's.
	Code any `json:"code"`
}

func (b *backend) parseError(r *reply) upstreamError {
	var body struct {
		Error upstreamError `json:"error"`
		// Gateways, and AWS's front end, send a bare message.
		Message string `json:"message,case:ignore"`
	}
	_ = decode(r.body, &body) // anything else leaves it empty
	message := cmp.Or(body.Error.Message, body.Message, http.StatusText(r.status))
	_, token, _ := strings.Cut(r.sent.Get("Authorization"), " ")
	secrets := []string{token, r.sent.Get("X-Amz-Security-Token")}
	if proxy := b.catalog.Connection.Proxy; proxy != nil && proxy.Password != "" {
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(proxy.User+":"+string(proxy.Password))))
	}
	for name := range b.catalog.Connection.Headers {
		if value := r.sent.Get(name); len(value) >= minSecret {
			secrets = append(secrets, value)
		}
	}
	for _, secret := range secrets {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, settings.Masked)
		}
	}
	return upstreamError{strings.ToValidUTF8(message[:min(len(message), maxMessage)], ""), exceptionName.FindString(body.Error.Type), body.Error.Code}
}

var (
	exceptionName = regexp.MustCompile(`^[\w.$]{1,128}`)

	// A 404 means absence only if it is about an object. It may also be about a route, the warehouse or a metadata file.
	absentType    = regexp.MustCompile(`(?i)table|view|namespace|tabular|entity`)
	absentMessage = regexp.MustCompile(`(?i)^((the|specified|given|requested) )*(table|view|namespace|database|schema|unknownentity)\b.*(not exist|not found)`)
	absentCatalog = regexp.MustCompile(`(?i)warehouse|catalog|bucket`)
	// otherKind is Nessie's 400 for dropping a view as a table, or the reverse.
	otherKind = regexp.MustCompile(`^Expecting an Iceberg (table|view), but got type`)

	// aboutIdentity matches a 403 that concerns who asked, and not what was asked. It may name the broker's roles.
	aboutIdentity = regexp.MustCompile(`(?i)principal|not authorized|permission|privilege|access denied|arn:aws`)
)

func (e upstreamError) isAbsence() bool {
	if e.Type == "" {
		return e.Code == "NotFound" // OneLake
	}
	return !absentCatalog.MatchString(e.Type) && (absentType.MatchString(e.Type) || absentMessage.MatchString(e.Message))
}

// replyError gives an unsuccessful reply the meaning that it has for the broker's caller.
func (b *backend) replyError(op *operation, r *reply) error {
	e := b.parseError(r)
	// The caller's own token is fine, and it has no business with the details of ours.
	denial := fmt.Errorf("%w: %s", backends.ErrDenied, e.Message)
	refusedUs := fmt.Sprintf("refused the broker's own identity (HTTP %d); see the connection's %s settings and its grants there", r.status, r.from.key)
	switch status := r.status; {
	case status == http.StatusForbidden && e.Type != "" && (op.mutates() || op.endpoint == backends.EndpointSign):
		// The catalog's own verdict. A read does not get one, because some engines take a 403 for absence.
		if aboutIdentity.MatchString(e.Message) {
			return fault.Forbidden.Wrap(denial, "The upstream of catalog %q %s", b.catalog.Name, refusedUs)
		}
		return fault.Forbidden.New("The upstream of catalog %q refused: %s", b.catalog.Name, e.Message)
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusProxyAuthRequired, status == statusTokenExpired:
		return b.failure(denial, false, "%s", refusedUs)
	case isUnknownOperation(r.body):
		return b.notOffered(op)
	case status == http.StatusNotImplemented:
		return fault.Unsupported.New("%s", e.Message)
	case status == http.StatusNotFound && slices.Contains(forwardedAbsences, e.Type):
		return fault.Kind{Status: status, Type: e.Type}.New("%s", e.Message)
	case status == http.StatusNotFound && op.missingKind != "" && e.isAbsence(),
		op.endpoint.Method() == http.MethodDelete && otherKind.MatchString(e.Message):
		return op.missing()
	case status == http.StatusNotFound && op.mutates() && e.Type != "" && !absentCatalog.MatchString(e.Type):
		// A file that the request names, or a route that the upstream was only assumed to have.
		return fault.BadRequest.New("The upstream of catalog %q refused %s: %s", b.catalog.Name, op.endpoint, e.Message)
	case status == http.StatusNotFound:
		return b.failure(nil, false, "answered 404 without naming a missing object; see the connection's uri, prefix and remote-catalog: %s", e.Message)
	case e.Type == fault.LoopDetected.Type:
		return fault.LoopDetected.New("%s", e.Message)
	case isRefusalStatus(status) && e.Type != fault.StateUnknown.Type:
		return refusalKind(op, status, e.Type).New("%s", e.Message)
	case op.mutates():
		return b.failure(nil, true, "answered %d: %s", status, e.Message)
	case status == http.StatusTooManyRequests:
		return fault.RateLimited.New("The upstream of catalog %q limits the rate of requests: %s", b.catalog.Name, e.Message)
	case status == http.StatusInternalServerError && e.Type != "":
		return fault.Kind{Status: status, Type: e.Type}.New("%s", e.Message)
	}
	return b.failure(nil, false, "answered %d: %s", r.status, e.Message)
}

// isRefusalStatus leaves out the 4xx statuses that a gateway sends after it has passed a request on.
func isRefusalStatus(status int) bool {
	return status >= http.StatusBadRequest && status <= http.StatusUnavailableForLegalReasons &&
		status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
}

func refusalKind(op *operation, status int, name string) fault.Kind {
	kind := fault.Kind{Status: status, Type: cmp.Or(name, fault.BadRequest.Type)}
	switch {
	case name == fault.NamespaceNotEmpty.Type: // a 400 before Iceberg 1.9
		return fault.NamespaceNotEmpty
	case status == http.StatusMethodNotAllowed || status == fault.Unsupported.Status:
		return fault.Unsupported
	case status == http.StatusConflict && op.conflict.Type != "" && kind != fault.AlreadyExists && kind != fault.CommitFailed:
		return op.conflict
	}
	return kind
}
