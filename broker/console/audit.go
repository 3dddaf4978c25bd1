package console

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/policy/directory"
)

func auditFrame(p *page, view string) {
	p.Area, p.Title, p.view = "audit", "Audit trail", view
	p.tabs("changes", "Changes", "requests", "Recent requests")
}

func showRequests(p *page) error {
	auditFrame(p, "requests")
	entries, err := p.inspect().RecentRequests(p.ctx)
	p.Data["Outcomes"] = []string{history.Allowed, history.Denied, history.Refused, history.Failed}
	p.Data["Entries"] = paged(p, slices.DeleteFunc(entries, func(e history.Entry) bool {
		return !holds(e.Principal+" "+e.Actor, p.Value("principal")) || !holds(e.Operation, p.Value("operation")) ||
			!holds(e.Object, p.Value("object")) || !holds(e.Outcome, p.Value("outcome"))
	}))
	return err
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
