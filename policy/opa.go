package policy

import (
	"context"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/model"
)

const defaultOPATimeout = 5 * time.Second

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
	indexes, err := c.authority.external.AskOPA(ctx, opa, map[string]any{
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
