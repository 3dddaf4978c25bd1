package console

import (
	"slices"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/locations"
)

// finding is one row of a survey.
type finding struct {
	locations.Finding
	Object model.Securable
	Adopt  *button
}

// holdsFiles reports whether the broker has storage settings for an object's catalog.
func holdsFiles(p *page, on model.Securable) bool {
	catalog := p.session.Caller().Directory().Catalogs[p.resolve(on).Catalog]
	return catalog != nil && len(catalog.Storages()) > 0
}

func maySurvey(p *page, on model.Securable) bool {
	return holdsFiles(p, on) && p.mayOn(policy.CheckTables, on)
}

// showSurvey shows one page of the report. That begins with a pass over every table, so it runs only when asked to.
func showSurvey(p *page, on model.Securable) error {
	if p.Value("run") == "" {
		return p.admin().RefuseUnless(p.ctx, policy.CheckTables, on.Catalog)
	}
	report, err := p.session.CheckTables(p.ctx, on.Catalog, p.Value("token"))
	if err != nil {
		return err
	}
	var findings []finding
	for _, found := range paged(p, report.Findings) {
		row := finding{Finding: found, Object: model.Securable{Kind: model.KindTable, Catalog: on.Catalog, Namespace: found.Table.Namespace, Name: found.Table.Name}}
		if found.Trouble == locations.Unadopted && p.mayOn(policy.AdoptPlaces, row.Object) {
			row.Adopt = new(newButton("Adopt", "adopt", "on", objectQuery(row.Object).Encode(), "table", row.Object.String(), "place", found.Place))
		}
		findings = append(findings, row)
	}
	p.Data["Report"], p.Data["Findings"] = report, findings
	if report.Next != "" && len(findings) == 0 {
		p.Data["Refresh"] = p.With("token", report.Next, "from", "")
	} else if report.Next != "" {
		p.Data["More"] = p.With("token", report.Next, "from", "")
	}
	return nil
}

// previewAdoption ties the answer to the table that has the name now, and names those who share the directory.
func previewAdoption(p *page, asked *confirmation) error {
	unowned, err := p.session.UnownedPlaces(p.ctx, formObject(p))
	if err != nil {
		return err
	}
	at := slices.IndexFunc(unowned.Places, func(place locations.UnownedPlace) bool { return place.Path == p.Value("place") })
	if at < 0 {
		return fault.CommitFailed.New("The table no longer needs to adopt %s", p.Value("place"))
	}
	if others := unowned.Places[at].SharedWith; others != "" {
		asked.Consequence += " It also holds files of " + others + "."
	}
	asked.Form.Set("uuid", unowned.UUID)
	return nil
}

func adopt(p *page) error {
	return p.session.Adopt(p.ctx, formObject(p), p.Value("uuid"), []string{p.Value("place")})
}
