package rest

import (
	"bytes"
	"errors"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"icebroker/backends"
	"icebroker/internal/fault"
)

// answerMembers lists, for each operation that answers with a JSON object, the members by which that answer is known.
// The operations that answer with metadata are checked as they are parsed.
var answerMembers = map[backends.Endpoint][]string{
	backends.EndpointConfig:          {"defaults", "overrides", "endpoints"},
	backends.EndpointListNamespaces:  {"namespaces", "next-page-token"},
	backends.EndpointListTables:      {"identifiers", "next-page-token"},
	backends.EndpointListViews:       {"identifiers", "next-page-token"},
	backends.EndpointCreateNamespace: {"namespace", "properties"},
	backends.EndpointLoadNamespace:   {"namespace", "properties"},
	backends.EndpointUpdateNamespace: {"updated", "removed", "missing"},
	backends.EndpointCredentials:     {"storage-credentials", "config"},
	backends.EndpointPlanScan:        {"status"},
	backends.EndpointFetchPlan:       {"status"},
	backends.EndpointFetchTasks:      {"file-scan-tasks", "plan-tasks"},
	backends.EndpointListFunctions:   {"identifiers", "next-page-token"},
	backends.EndpointLoadFunction:    {"metadata"},
}

var errNotTheAnswer = errors.New("the reply is not the operation's answer")

// decodeAnswer accepts a successful reply only if its body is the operation's own answer. A gateway's sign-in page, or
// an error sent with status 200, acknowledges nothing. An empty object passes, because servers that are generated from
// protocol buffers leave out empty lists.
func decodeAnswer(endpoint backends.Endpoint, body []byte, result any) error {
	if result == nil && len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	var members map[string]jsontext.Value
	if err := decode(body, &members); err != nil {
		return err
	}
	known := slices.ContainsFunc(answerMembers[endpoint], func(name string) bool { return members[name] != nil })
	// Early versions of the specification answered a drop with {"dropped": true}.
	if len(members) > 0 && !known && string(members["dropped"]) != "true" {
		return errNotTheAnswer
	}
	if result == nil {
		return nil
	}
	return decode(body, result)
}

// unknownOperation is how AWS's front end says that a service has no such route: Glue in JSON with status 200, and
// S3 Tables in XML with status 404.
var unknownOperation = regexp.MustCompile(`^\s*(<UnknownOperationException\b|\{\s*"Output"\s*:\s*\{\s*"__type"\s*:\s*"[\w.#]*UnknownOperationException")`)

func isUnknownOperation(body []byte) bool { return unknownOperation.Match(body[:min(len(body), 256)]) }

func (b *backend) notOffered(op *operation) error {
	return fault.Unsupported.New("The upstream of catalog %q does not offer %s", b.catalog.Name, op.endpoint)
}
