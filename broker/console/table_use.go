package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"icebroker/broker/history"
	"icebroker/internal/model"
	"icebroker/policy"
)

const (
	activityHours = 7 * 24
	// activityPages bounds the searches of the history behind one page.
	activityPages = 20
)

func mayCountFiles(p *page, on model.Securable) bool {
	return holdsFiles(p, on) && p.mayOn(policy.DescribeFiles, on)
}

func showFiles(p *page, on model.Securable) error {
	health, err := p.console.Planner.Health(p.ctx, p.session, on)
	if err == nil {
		p.Data["Health"], p.Data["Partitions"] = health, paged(p, health.Partitions)
	}
	return err
}

// user is what one principal did with a table.
type user struct {
	Name          string
	Reads, Writes float64
	Last          time.Time
}

// activity counts the requests for a table that were allowed, by the hour and by principal.
type activity struct {
	// Since is the time from which the counts have every request.
	Since, Until  time.Time
	reads, writes [activityHours + 1]float64
	users         map[string]*user
}

func (a *activity) add(entry *history.Entry) {
	by := cmp.Or(a.users[entry.Principal], &user{Name: entry.Principal, Last: entry.Time}) // the newest comes first
	a.users[entry.Principal] = by
	age, times := min(activityHours, max(0, int(a.Until.Sub(entry.Time).Hours()))), float64(max(1, entry.Count))
	if history.Reads(entry.Operation) {
		by.Reads, a.reads[age] = by.Reads+times, a.reads[age]+times
	} else {
		by.Writes, a.writes[age] = by.Writes+times, a.writes[age]+times
	}
}

func (a *activity) chart(label string, byAge []float64) chart {
	var points []point
	var total float64
	for age, times := range slices.Backward(byAge[:min(activityHours, max(0, int(a.Until.Sub(a.Since).Hours())))+1]) {
		points, total = append(points, point{float64(-age), times}), total+times
	}
	drawn := newChart(label, points, true, exact)
	drawn.Value = exact(total)
	return drawn
}

func showActivity(p *page, on model.Securable) error {
	now := time.Now()
	counted := &activity{Since: now.Add(-activityHours * time.Hour), Until: now, users: map[string]*user{}}
	query := history.Query{Object: history.PathOf(on), Outcome: history.Allowed, Since: counted.Since, Limit: 1000}
	for pages, oldest := 1, now; ; pages++ {
		found, err := p.admin().SearchHistory(p.ctx, query)
		if err != nil {
			return err
		}
		for _, entry := range found.Entries {
			if oldest = entry.Time; !slices.ContainsFunc(administrative, func(op *policy.Operation) bool { return op.Name == entry.Operation }) {
				counted.add(entry)
			}
		}
		if found.CompleteSince.After(counted.Since) {
			counted.Since = found.CompleteSince
		}
		if query.After = found.Next; found.Next == "" {
			break
		} else if pages == activityPages {
			counted.Since = oldest
			break
		}
	}
	p.Data["Activity"] = counted
	p.Data["Charts"] = []chart{counted.chart("Reads", counted.reads[:]), counted.chart("Writes", counted.writes[:])}
	p.Data["Users"] = paged(p, slices.SortedFunc(maps.Values(counted.users), func(a, b *user) int {
		return cmp.Or(b.Last.Compare(a.Last), strings.Compare(a.Name, b.Name))
	}))
	return nil
}

// administrative holds the operations that name a table, but neither read nor write it.
var administrative = []*policy.Operation{
	policy.GrantOn[model.KindTable], policy.RevokeOn[model.KindTable], policy.ExplainAccess, policy.MoveObjects, policy.AdoptPlaces,
}
