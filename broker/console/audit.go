package console

import (
	"strconv"
	"strings"
	"time"

	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy/directory"
)

func auditFrame(p *page, view string) {
	p.Area, p.Title, p.view = "audit", "Audit trail", view
	p.tabs("changes", "Changes", "requests", "Requests")
}

func showRequests(p *page) error {
	auditFrame(p, "requests")
	query := history.Query{
		Principal: strings.TrimSpace(p.Value("principal")), Operation: strings.TrimSpace(p.Value("operation")), Outcome: p.Value("outcome"),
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
		Actor: strings.TrimSpace(p.Value("principal")), Operation: strings.ToUpper(strings.TrimSpace(p.Value("operation"))),
		Object: strings.TrimSpace(p.Value("object")), Since: day(p, "since", 0), Until: day(p, "until", 1), Limit: pageSize / 2,
	}
	query.Before, _ = strconv.ParseInt(p.Value("before"), 10, 64)
	changes, err := p.admin().ListChanges(p.ctx, query)
	if err != nil {
		return err
	}
	if p.Data["Changes"] = changes.Changes; changes.Next != 0 {
		p.Data["Older"] = p.With("before", strconv.FormatInt(changes.Next, 10))
	}
	return nil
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
