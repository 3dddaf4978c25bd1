package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync/atomic"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy/locations"
)

// tableReport is all the pages of a report.
type tableReport struct {
	Catalog  string              `json:"catalog"`
	Tables   int                 `json:"tables"`
	Refused  int                 `json:"refused"`
	Findings []locations.Finding `json:"findings"`
}

func checkTables(ctx context.Context, c *client, catalog string) error {
	report, err := c.tableReport(ctx, catalog)
	if err != nil {
		return err
	}
	if c.asJSON {
		err = c.out.json(report)
	} else {
		printTableReport(c.out, report)
	}
	if err == nil && report.Refused > 0 {
		return exitCode(1)
	}
	return err
}

func (c *client) tableReport(ctx context.Context, catalog string) (*tableReport, error) {
	var status atomic.Value
	status.Store("Surveying " + catalog)
	defer c.status.progress(func() string { return fmt.Sprint(status.Load()) })()
	report := &tableReport{Catalog: catalog, Findings: []locations.Finding{}}
	for token, more := "", true; more; more = token != "" {
		var page locations.Report
		route := ownAPI + "/catalogs/" + model.Escape(catalog) + "/table-report?" + url.Values{"page": {token}}.Encode()
		err := c.get(ctx, route, &page)
		if token != "" && errors.Is(err, fault.Unauthenticated) && c.signIn(ctx) == nil {
			err = c.get(ctx, route, &page) // the survey has outlasted the token
		}
		if err != nil {
			return nil, err
		}
		report.Tables, report.Findings, token = report.Tables+page.Tables, append(report.Findings, page.Findings...), page.Next
		if report.Tables > 0 {
			status.Store("Checked " + count(report.Tables, "table"))
		} else {
			status.Store("Surveyed " + count(page.Surveyed, "table"))
		}
	}
	slices.SortStableFunc(report.Findings, func(a, b locations.Finding) int { return cmp.Compare(a.Table.Key(), b.Table.Key()) })
	refused := map[string]bool{}
	for _, finding := range report.Findings {
		if finding.Refused {
			refused[finding.Table.Key()] = true
		}
	}
	report.Refused = len(refused)
	return report, nil
}

func printTableReport(out printer, report *tableReport) {
	for i, finding := range report.Findings {
		if i == 0 || finding.Table.Key() != report.Findings[i-1].Table.Key() {
			out.line(bold, "%s", slices.Concat(path{report.Catalog}, path(finding.Table.Namespace)).child(finding.Table.Name))
		}
		tone := yellow
		if finding.Refused {
			tone = red
		}
		out.line(tone, "  %-9s  %s", finding.Trouble, finding.Detail)
		if finding.Place != "" {
			out.line(plain, "             %s", finding.Place)
		}
		out.line(plain, "             → %s", finding.Remedy)
	}
	if len(report.Findings) > 0 {
		out.blank()
	}
	out.line(bold, "%s checked, %d would be refused.", count(report.Tables, "table"), report.Refused)
	if report.Tables == 0 {
		out.line(yellow, "If it should have tables, run `icebroker check %s` to test its settings.", path{report.Catalog})
	}
	if unserved := slices.DeleteFunc(slices.Clone(report.Findings), func(f locations.Finding) bool { return f.Trouble != locations.Unserved }); len(unserved) > 0 {
		out.line(bold, "%s cannot be served as Iceberg.", count(len(unserved), "table"))
	}
}
