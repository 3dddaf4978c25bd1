package external

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/model"
)

const maxOPAAnswer = 64 << 20

// AskOPA returns the indexes of the checks in the input that the policy allows.
func (e *Services) AskOPA(ctx context.Context, opa *model.OPA, input any) ([]uint, error) {
	client, err := e.client(opa.TLS)
	if err != nil {
		return nil, err
	}
	query, err := json.Marshal(map[string]any{"input": input}, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, opa.URL, bytes.NewReader(query))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header["Idempotency-Key"] = nil // lets net/http resend the query if a pooled connection turns out closed
	if opa.Token != "" {
		request.Header.Set("Authorization", "Bearer "+string(opa.Token))
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("OPA answered %s", response.Status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxOPAAnswer))
	if err != nil {
		return nil, err
	}
	var answer struct {
		Result []*uint `json:"result"`
	}
	if err := json.Unmarshal(body, &answer); err != nil || answer.Result == nil {
		return nil, errors.Join(errNoIndexes, err)
	}
	indexes := make([]uint, len(answer.Result))
	for i, index := range answer.Result {
		if index == nil {
			return nil, errNoIndexes
		}
		indexes[i] = *index
	}
	return indexes, nil
}

var errNoIndexes = errors.New("the rule at opa.url is undefined, or is not a set of indexes into input.checks")
