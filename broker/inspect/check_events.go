package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"icebroker/broker/events"
)

const (
	// slowDelivery is longer than it takes another replica to take over a sink.
	slowDelivery = time.Minute
	lossShownFor = 7 * 24 * time.Hour
)

// checkSinks reports on the deliveries to each sink that watches the catalog. It sends nothing.
func (s Session) checkSinks(ctx context.Context, c *catalogCheck) {
	sinks := events.SinksOf(s.Caller().Directory())
	for _, name := range slices.Sorted(maps.Keys(sinks)) {
		step, catalogs := "events "+name, sinks[name].Catalogs
		if at := slices.IndexFunc(catalogs, func(catalog string) bool { return !s.holdsObjects(catalog) }); at >= 0 {
			c.record(step+" filter", CheckWarning, fmt.Sprintf("No catalog %s holds tables, so that filter selects nothing", catalogs[at]),
				"Under the sink's catalogs, name those that hold the tables, and not those that mount them.")
		}
		if !events.Watches(new(sinks[name]), c.definition.Name) {
			continue
		}
		status, err := s.Broker().Outbox().Queue(s.Realm(), name).Status(ctx)
		detail := fmt.Sprintf("The backlog is %d", status.Backlog)
		if status.Backlog > 0 {
			detail += ", since " + status.Oldest.Format(time.RFC3339)
		}
		lostLately := time.Since(status.LostAt) < lossShownFor
		if lostLately {
			detail += fmt.Sprintf("; %d were given up, the last at %s", status.Lost, status.LostAt.Format(time.RFC3339))
		}
		switch {
		case err != nil:
			c.fail(step, err, "Check the store.")
		case status.Failure != "":
			c.record(step, CheckFailed, detail+"; the last delivery failed: "+status.Failure, "Start the sink, or correct its settings under events.")
		case lostLately:
			c.record(step, CheckWarning, detail, "Have the consumer read the tables' present state, and raise max-backlog.")
		case status.Backlog > 0 && time.Since(status.Oldest) > slowDelivery:
			c.record(step, CheckWarning, detail, "The sink takes events more slowly than they come; speed it up, or filter them.")
		default:
			c.pass(step, "%s", detail)
		}
	}
}

func (s Session) holdsObjects(catalog string) bool {
	return s.Caller().Directory().Catalogs[catalog] != nil && !s.HasMounts(catalog)
}
