package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"icebroker/broker/inspect"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// columnSearchTime is shared out among the catalogs, so that a sick upstream spoils only its own result.
const columnSearchTime = 15 * time.Second

// searchResult is what was found in one catalog.
type searchResult struct {
	inspect.Found
	Columns []foundColumn
}

type foundColumn struct {
	Table model.Securable
	Path  string
}

func showSearch(p *page) (err error) {
	p.Title, p.view = "Search", "search"
	p.Data["Catalogs"], err = p.admin().VisibleCatalogs(p.ctx)
	text := strings.TrimSpace(p.Value("q"))
	if err != nil || text == "" {
		return ignoreDenial(err)
	}
	all, err := p.inspect().Search(p.ctx, p.Value("catalog"), text)
	var results []searchResult
	deadline := time.Now().Add(columnSearchTime)
	for i, found := range all {
		result := searchResult{Found: found}
		if p.Value("columns") != "" {
			result.findColumns(p, text, time.Until(deadline)/time.Duration(len(all)-i))
		}
		if len(result.Matches)+len(result.Columns) > 0 || result.Incomplete != "" {
			results = append(results, result)
		}
	}
	p.Data["Results"] = results
	return err
}

// findColumns loads each table and view that the caller may load, since nothing else knows their columns.
func (r *searchResult) findColumns(p *page, text string, within time.Duration) {
	ctx, cancel := context.WithTimeout(p.ctx, within)
	defer cancel()
	for i, table := range r.Tables {
		if ctx.Err() != nil || len(r.Columns) >= pageSize {
			r.Incomplete = cmp.Or(r.Incomplete, fmt.Sprintf("The columns of only %d of %d tables were searched", i, len(r.Tables)))
			return
		}
		doc, err := readDocument(ctx, p.session, table)
		if err != nil {
			if !fault.IsRefusal(err) {
				r.Incomplete = cmp.Or(r.Incomplete, fault.From(err).Message)
			}
			continue
		}
		for _, c := range doc.columns().Columns {
			if holds(c.Name, text) {
				r.Columns = append(r.Columns, foundColumn{table, strings.Join(append(slices.Clip(c.Parents), c.Name), ".")})
			}
		}
	}
}
