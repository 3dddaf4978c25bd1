package console

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"icebroker/broker/inspect"
	"icebroker/broker/inspect/engines"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// card is one catalog on the overview.
type card struct {
	inspect.CatalogStatus
	Charts []chart
}

// urgency puts sick catalogs first, and those of mounts last.
var urgency = map[string]int{inspect.StateDown: 3, inspect.StateDegraded: 2, inspect.StateChecking: 1, "": -1}

// ignoreDenial lets a principal who has no grant see an empty page.
func ignoreDenial(err error) error {
	if errors.Is(err, fault.Forbidden) {
		return nil
	}
	return err
}

func showOverview(p *page) error {
	p.Area, p.Title, p.view = "catalogs", "Catalogs", "overview"
	statuses, err := p.inspect().Overview(p.ctx, p.console.traffic, &p.console.prober)
	slices.SortStableFunc(statuses, func(a, b inspect.CatalogStatus) int { return urgency[b.State] - urgency[a.State] })
	var cards []card
	for _, status := range paged(p, statuses) {
		cards = append(cards, card{status, trafficCharts(status.Traffic)})
	}
	p.Data["Cards"] = cards
	return ignoreDenial(err)
}

func trafficCharts(traffic []inspect.Traffic) []chart {
	if traffic == nil {
		return nil
	}
	var rates, latencies, failures []point
	var elapsed, failed float64
	for _, t := range traffic {
		elapsed, failed = elapsed+t.Length.Seconds(), failed+t.Failures
		rates = append(rates, point{elapsed, t.Requests / t.Length.Seconds()})
		failures = append(failures, point{elapsed, t.Failures})
		if t.Requests > 0 {
			latencies = append(latencies, point{elapsed, t.Seconds / t.Requests})
		}
	}
	errs := newChart("Errors", failures, false, exact)
	if errs.Value, errs.Class = exact(failed), "calm"; failed > 0 {
		errs.Class = "alarm"
	}
	return []chart{newChart("Requests/s", rates, false, count), newChart("Mean latency", latencies, false, latency), errs}
}

func showConnect(p *page) error {
	p.Area, p.Title, p.view = "connect", "Connect an engine", "connect"
	visible, err := p.admin().VisibleCatalogs(p.ctx)
	if len(visible) == 0 {
		return ignoreDenial(err)
	}
	name, engine := cmp.Or(p.Value("catalog"), visible[0].Name), cmp.Or(p.Value("engine"), engines.Names[0])
	for _, other := range engines.Names {
		p.Tabs = append(p.Tabs, anchor{label(other), p.With("engine", other), other == engine})
	}
	ctx, cancel := context.WithTimeout(p.ctx, glanceTimeout)
	defer cancel()
	catalog, err := p.inspect().EngineCatalog(ctx, name)
	if err != nil {
		return err
	}
	clientID := strings.TrimSpace(p.Value("client-id"))
	target := engines.Target{
		Catalog: *catalog, URL: p.origin, Realm: p.Realm,
		ClientID: cmp.Or(clientID, "CLIENT_ID"), ClientSecret: "CLIENT_SECRET",
	}
	p.Data["Catalogs"], p.Data["Catalog"], p.Data["Engine"] = visible, name, engine
	whole := model.CatalogNamed(name)
	p.Data["OnlyAdministers"] = !catalog.Mounts && cmp.Or(clientID, p.Principal) == p.Principal &&
		p.mayOn(policy.GrantOn[model.KindCatalog], whole) && !p.mayOn(policy.ReadData, whole)
	if p.Data["Settings"], err = engines.For(engine, target); err != nil {
		return fault.BadRequest.New("%v", err)
	}
	return nil
}
