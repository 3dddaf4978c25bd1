package policy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/fault"
	"icebroker/internal/model"
)

const (
	defaultOPATimeout = 5 * time.Second
	maxOPAAnswer      = 64 << 20
)

// opaCheck is one question to OPA. Every call is a list of them, so one rule serves single decisions and listings.
type opaCheck struct {
	Operation  string           `json:"operation"`
	Privileges []string         `json:"privileges,omitempty"`
	Object     *model.Securable `json:"object,omitempty"`
}

func newOPACheck(op *Operation, on model.Securable) opaCheck {
	asked := opaCheck{Operation: op.Name}
	if !op.needs.empty() {
		asked.Privileges = op.needs.names()
	}
	if op.rule != onRealm {
		asked.Object = &on
	}
	return asked
}

// opaFor returns the policy agent that takes part in deciding an operation, or nil. OPA is never asked about root's
// administration, so root can repair a policy that locks everyone out.
func (c *Caller) opaFor(op *Operation) *model.OPA {
	settings := c.state.directory.Settings
	if settings == nil || op.administers() && c.name == model.RootPrincipal {
		return nil
	}
	return settings.OPA
}

// withOPA combines the decision of the grants with OPA's, which it gets in one call.
func (c *Caller) withOPA(ctx context.Context, opa *model.OPA, op *Operation, on model.Securable, d decision) (decision, error) {
	alone := opa.Mode == model.OPAAlternative && !op.administers()
	if alone {
		d = decision{seesCatalog: true, seesAnchor: true, allowed: true, reads: on.Kind == model.KindTable, writes: on.Kind == model.KindTable}
	} else if !d.seesCatalog || !d.seesAnchor {
		return d, nil
	}
	checks, answers := []opaCheck{newOPACheck(op, on)}, []*bool{&d.allowed}
	add := func(answer *bool, op *Operation, on model.Securable) {
		if *answer {
			checks, answers = append(checks, newOPACheck(op, on)), append(answers, answer)
		}
	}
	if anchor := op.anchor(on); !op.administers() {
		add(&d.seesCatalog, GetConfig, container(on.Catalog, nil))
		add(&d.seesAnchor, visibilityOperation[anchor.Kind], anchor)
		add(&d.reads, ReadData, on)
		add(&d.writes, WriteData, on)
	}
	allowed, err := c.askOPA(ctx, opa, checks)
	if err != nil {
		return decision{}, err
	}
	for i, answer := range answers {
		*answer = *answer && allowed[i]
	}
	d.allowed = d.allowed && d.seesAnchor
	return d, nil
}

// askOPA returns OPA's answer to each check. A failure is an error, so that it looks neither like consent nor like absence.
func (c *Caller) askOPA(ctx context.Context, opa *model.OPA, checks []opaCheck) ([]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, opa.Timeout.Or(defaultOPATimeout))
	defer cancel()
	indexes, err := c.authority.external.query(ctx, opa, map[string]any{
		"realm": c.state.realm, "principal": c.name, "actor": c.actor, "roles": c.roles, "checks": checks,
	})
	if err != nil {
		return nil, fault.Unavailable.Wrap(err, "The policy agent gave no decision, so the request is refused")
	}
	allowed := make([]bool, len(checks))
	for _, index := range indexes {
		if index < uint(len(allowed)) {
			allowed[index] = true
		}
	}
	return allowed, nil
}

func (e *externalServices) query(ctx context.Context, opa *model.OPA, input any) ([]uint, error) {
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
