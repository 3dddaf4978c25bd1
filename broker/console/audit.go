package console

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/directory"
)

func auditFrame(p *page, view string) {
	p.Area, p.Title, p.view = "audit", "Audit trail", view
	p.tabs("changes", "Changes", "requests", "Requests")
}

func showRequests(p *page) error {
	auditFrame(p, "requests")
	query := history.Query{
		Principal: typedPrincipal(p), Operation: wholeOperation(p), Outcome: p.Value("outcome"),
		Since: day(p, "since", 0), Until: day(p, "until", 1), After: p.Value("after"), Limit: pageSize,
	}
	if text := strings.TrimSpace(p.Value("object")); text != "" {
		var err error
		if query.Object, err = model.ParsePath(text); err != nil {
			return err
		}
	}
	found, err := p.admin().SearchHistory(p.ctx, query)
	if err != nil {
		return err
	}
	if p.Data["Outcomes"], p.Data["Page"] = history.Outcomes, found; found.Next != "" {
		p.Data["Older"] = p.With("after", found.Next)
	}
	return nil
}

func showChanges(p *page) error {
	auditFrame(p, "changes")
	query := directory.ChangeQuery{
		Actor: strings.TrimSpace(p.Value("principal")), OperationPart: typedOperation(p),
		Object: strings.TrimSpace(p.Value("object")), Since: day(p, "since", 0), Until: day(p, "until", 1), Limit: pageSize / 2,
	}
	query.Before, _ = strconv.ParseInt(p.Value("before"), 10, 64)
	changes, err := p.admin().ListChanges(p.ctx, query)
	if err != nil {
		return err
	}
	for _, change := range changes.Changes {
		// Only the start of a long change is shown, so what matches comes first.
		var matching, others []directory.ChangeItem
		for _, item := range change.Items {
			if holds(item.Name, query.Object) {
				matching = append(matching, item)
			} else {
				others = append(others, item)
			}
		}
		copy(change.Items, append(matching, others...))
	}
	if p.Data["Changes"] = changes.Changes; changes.Next != 0 {
		p.Data["Older"] = p.With("before", strconv.FormatInt(changes.Next, 10))
	}
	return nil
}

// typedPrincipal is spelled as the realm does, if the two differ only in case.
func typedPrincipal(p *page) string {
	typed, known := strings.TrimSpace(p.Value("principal")), p.session.Caller().Directory().Principals
	for _, name := range slices.Sorted(maps.Keys(known)) {
		if known[typed] == nil && strings.EqualFold(name, typed) {
			return name
		}
	}
	return typed
}

func typedOperation(p *page) string {
	return strings.ToUpper(strings.Join(strings.Fields(p.Value("operation")), "_"))
}

// wholeOperation completes a part of a name, since the history is indexed by whole ones. Of several, it offers a choice.
func wholeOperation(p *page) string {
	typed := typedOperation(p)
	if op := policy.OperationNamed(typed); op != nil {
		return op.Name
	}
	var choices []anchor
	for _, op := range policy.Operations() {
		if typed != "" && strings.Contains(op.Name, typed) {
			choices = append(choices, anchor{Label: op.Name, URL: p.With("operation", op.Name)})
		}
	}
	if len(choices) == 1 {
		return choices[0].Label
	}
	p.Data["Choices"] = choices
	return typed
}

// day reads a date field, and returns midnight so many days later, or zero.
func day(p *page, name string, later int) time.Time {
	date, err := time.Parse(time.DateOnly, p.Value(name))
	if err == nil {
		return date.AddDate(0, 0, later)
	}
	if p.Value(name) != "" {
		p.refuse(name, fault.BadRequest.New("Write a date such as 2026-01-31"))
	}
	return time.Time{}
}
