package console

import (
	"icebroker/broker/history"
	"icebroker/internal/model"
	"icebroker/policy"
)

func quotedPath(on model.Securable) string { return history.PathOf(on).Quoted() }

func showMoveForm(p *page, on model.Securable) error {
	p.Data["From"] = quotedPath(p.resolve(on))
	return p.admin().RefuseUnless(p.ctx, policy.MoveObjects, p.resolve(on).Catalog)
}

func startMove(p *page) error {
	var ends []model.Securable
	for _, name := range []string{"from", "to"} {
		path, err := model.ParsePath(p.typed(name))
		if err != nil {
			return p.admin().RefuseInput(p.ctx, policy.ManageService, "", err)
		}
		ends = append(ends, model.NamespaceNamed(path[0], path[1:]))
	}
	report, err := p.session.Move(p.ctx, ends[0], ends[1], p.Value("do") == "plan-move")
	if err == nil {
		p.next = link("move", "catalog", report.Source.Catalog, "id", report.ID)
	}
	return err
}

func showMove(p *page) error {
	p.Area, p.Title, p.view = "catalogs", "Move", "move-report"
	report, err := p.session.MoveReport(p.ctx, p.Value("catalog"), p.Value("id"))
	if err != nil {
		return err
	}
	if p.Crumbs = crumbs(model.CatalogNamed(report.Source.Catalog)); report.DryRun {
		p.Title = "Dry run of a move"
	}
	p.Data["Report"], p.Data["Problems"] = report, paged(p, report.Problems)
	p.Data["From"], p.Data["To"] = quotedPath(report.Source), quotedPath(report.Destination)
	if !report.Done {
		p.Data["Refresh"] = p.With()
	}
	return nil
}
