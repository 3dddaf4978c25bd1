package jobs

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-json-experiment/json"

	"icebroker/internal/store"
)

// Backlog counts the stored jobs of one kind and catalog.
type Backlog struct {
	Kind, CatalogID string
	// Jobs counts all, Failing those whose last run failed, and SetAside those that are now tried only once a day.
	Jobs, Failing, SetAside int
	// LastError is that of one of the failing jobs.
	LastError string
}

// Backlogs describes a realm's jobs, whichever replica runs them.
func (q *Queue) Backlogs(ctx context.Context, realm string) (all []*Backlog, _ error) {
	for registered := range q.wakers.Range {
		kind, byCatalog := registered.(*Kind), map[string]*Backlog{}
		for record, err := range store.Each(ctx, q.store, store.Range{Scope: kind.key("").Scope}) {
			if err != nil {
				return nil, err
			}
			var job Job
			if json.Unmarshal(record.Value, &job) != nil || job.Realm != realm {
				continue
			}
			if byCatalog[job.CatalogID] == nil {
				byCatalog[job.CatalogID] = &Backlog{Kind: kind.Name, CatalogID: job.CatalogID}
				all = append(all, byCatalog[job.CatalogID])
			}
			byCatalog[job.CatalogID].add(&job)
		}
	}
	slices.SortFunc(all, func(a, b *Backlog) int {
		return cmp.Or(b.Failing-a.Failing, cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.CatalogID, b.CatalogID))
	})
	return all, nil
}

func (b *Backlog) add(job *Job) {
	if b.Jobs++; job.Failures > 0 {
		b.Failing, b.LastError = b.Failing+1, job.LastError
	}
	if job.isSetAside() {
		b.SetAside++
	}
}
