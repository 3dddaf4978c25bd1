package brokertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/tidwall/gjson"
)

const specDirVariable = "ICEBROKER_SPEC_DIR"

// documents maps each OpenAPI document to the path that its routes are served under.
var documents = [][2]string{
	{"iceberg-rest-catalog.yaml", "/api/catalog"},
	{"polaris-catalog.yaml", "/api/catalog"},
	{"polaris-management.yaml", "/api/management/v1"},
}

// errata make the documents satisfiable. They define the ETag header by reference to a parameter, which OpenAPI does
// not allow, and their alternatives overlap: "variant" is also a primitive type, and an integer also a long.
var errata = strings.NewReplacer("$ref: '#/components/parameters/etag'", "schema: {type: string}", "oneOf:", "anyOf:")

type specRoute struct {
	segments []string
	item     *openapi3.PathItem
}

var specRoutes = sync.OnceValues(func() (routes []specRoute, _ error) {
	dir := os.Getenv(specDirVariable)
	for _, document := range documents {
		text, err := os.ReadFile(filepath.Join(dir, document[0]))
		if err != nil {
			return nil, err
		}
		spec, err := openapi3.NewLoader().LoadFromData([]byte(errata.Replace(string(text))))
		if err != nil {
			return nil, err
		}
		for path, item := range spec.Paths.Map() {
			routes = append(routes, specRoute{strings.Split(document[1]+path, "/"), item})
		}
	}
	return routes, nil
})

func (r specRoute) matches(segments []string) bool {
	for i, want := range r.segments {
		if len(segments) != len(r.segments) || want != segments[i] && !strings.HasPrefix(want, "{") {
			return false
		}
	}
	return true
}

// checkAgainstSpec validates a body by the first document that has its route. The documents list only some of the
// errors that a route can have, so every error is held to the common format.
func checkAgainstSpec(request *http.Request, reply *Reply) error {
	if os.Getenv(specDirVariable) == "" {
		reportSkipped(reply.t)
		return nil
	}
	routes, err := specRoutes()
	if err != nil || request.Method == http.MethodHead {
		return err
	}
	segments := strings.Split(request.URL.EscapedPath(), "/")
	for _, route := range routes {
		operation := route.item.GetOperation(request.Method)
		if operation == nil || !route.matches(segments) {
			continue
		}
		if reply.Status >= http.StatusBadRequest && operation.OperationID != "getToken" {
			failure := reply.Get("error")
			if failure.Get("code").Int() != int64(reply.Status) || failure.Get("type").Str == "" || failure.Get("message").Type != gjson.String {
				return errors.New("the error is not in the specification's format")
			}
			return nil
		}
		return checkBody(operation.Responses.Status(reply.Status), reply)
	}
	return nil
}

var skipReported atomic.Bool

// reportSkipped shows, once for each test binary, that no answer is checked. It skips a subtest, so the test goes on.
func reportSkipped(tb testing.TB) {
	if t, isTest := tb.(*testing.T); isTest && !skipReported.Swap(true) {
		t.Run("answers match the OpenAPI documents", func(t *testing.T) {
			t.Skip(specDirVariable + " is not set, so no test of this package checks its answers against them")
		})
	}
}

func checkBody(documented *openapi3.ResponseRef, reply *Reply) error {
	if documented == nil {
		if reply.Status >= http.StatusBadRequest {
			return nil
		}
		return fmt.Errorf("the specification has no answer with status %d", reply.Status)
	}
	media := documented.Value.Content.Get("application/json")
	if media == nil || media.Schema == nil {
		return nil
	}
	var body any
	if err := json.Unmarshal([]byte(reply.Body), &body); err != nil {
		return err
	}
	return media.Schema.Value.VisitJSON(body, openapi3.VisitAsResponse(), openapi3.SetSchemaRegexCompiler(compilePattern))
}
