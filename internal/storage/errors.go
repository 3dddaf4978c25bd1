package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/aws/smithy-go"
	"google.golang.org/api/googleapi"
)

// isMissing does not unwrap further than a path error: deep in an SDK's error, the missing file is a token file or a
// socket, not the object.
func isMissing(err error) bool {
	if pathErr, ok := err.(*fs.PathError); ok { //nolint:errorlint // see above
		return errors.Is(pathErr.Err, fs.ErrNotExist)
	}
	return err == fs.ErrNotExist //nolint:errorlint // see above
}

func unlessMissing(err error) error {
	if isMissing(err) {
		return nil
	}
	return err
}

// StatusError is an HTTP status other than success, from a service that is called without an SDK.
type StatusError struct {
	Status int
	Body   string
}

func (e *StatusError) Error() string { return fmt.Sprintf("status %d: %s", e.Status, e.Body) }

// HTTPStatusCode has the name by which AWS's errors give theirs.
func (e *StatusError) HTTPStatusCode() int { return e.Status }

// Status returns the HTTP status with which a cloud service refused, or 0 if it gave none.
func Status(err error) int {
	var (
		aws    interface{ HTTPStatusCode() int }
		google *googleapi.Error
		azure  *azcore.ResponseError
	)
	switch {
	case errors.As(err, &aws):
		return aws.HTTPStatusCode()
	case errors.As(err, &google):
		return google.Code
	case errors.As(err, &azure):
		return azure.StatusCode
	}
	return 0
}

// Reason says why a cloud service failed, in words that are safe to show: the service's own text may hold keys and
// internal addresses.
func Reason(err error) string {
	var network *net.OpError
	switch status := Status(err); {
	case status >= http.StatusMultipleChoices:
		return strings.TrimSpace(fmt.Sprintf("the service answered %d %s", status, cmp.Or(AWSCode(err), http.StatusText(status)))) + remedy(err)
	case errors.Is(err, context.DeadlineExceeded):
		return "the service did not answer in time"
	case errors.As(err, &network):
		return "the service cannot be reached"
	case errors.Is(err, fs.ErrPermission):
		return "permission denied"
	}
	return "the server's log has the cause"
}

// SessionTagsRemedy is for a server whose own AWS session has tags, which pass to each role that it assumes.
const SessionTagsRemedy = "under EKS Pod Identity, disable session tags in the pod identity association"

// BlamesSessionTags reports whether STS refused because session tags are too large or not allowed.
func BlamesSessionTags(err error) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && (strings.Contains(refusal.ErrorMessage(), "session tags") || strings.Contains(refusal.ErrorMessage(), "sts:TagSession"))
}

// remedy continues a reason, for the refusals whose code does not lead to their cause.
func remedy(err error) string {
	switch {
	case BlamesSessionTags(err):
		return ", because of the tags on the server's own AWS session; " + SessionTagsRemedy
	case AWSCode(err) == "PublicEndpointForbidden":
		return "; this account may not use OSS's public endpoint, so set storage.endpoint to https://oss-<region>-internal.aliyuncs.com"
	}
	return ""
}

// AWSCode returns the error code of S3 or STS, or "".
func AWSCode(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}
