package inspect

import (
	"context"

	"icebroker/broker/admin"
	"icebroker/broker/events"
	"icebroker/broker/jobs"
	"icebroker/internal/model"
	"icebroker/policy"
)

// BackgroundWork is what a realm's jobs and event sinks have yet to do.
type BackgroundWork struct {
	Jobs  []CatalogBacklog
	Sinks map[string]events.Status
}

// CatalogBacklog is a backlog with the name of its catalog, if it has one that exists.
type CatalogBacklog struct {
	*jobs.Backlog
	Catalog string
}

// BackgroundWork is for administrators of the service.
func (s Session) BackgroundWork(ctx context.Context) (*BackgroundWork, error) {
	return admin.Run(ctx, s.admin(), admin.InRealm(policy.ManageService, "JOBS"), func(directory *model.Directory) (*BackgroundWork, error) {
		backlogs, err := s.Broker().Jobs().Backlogs(ctx, s.Realm())
		if err != nil {
			return nil, err
		}
		work := &BackgroundWork{Sinks: map[string]events.Status{}}
		for _, backlog := range backlogs {
			named := CatalogBacklog{Backlog: backlog}
			if catalog := directory.CatalogByID(backlog.CatalogID); catalog != nil {
				named.Catalog = catalog.Name
			}
			work.Jobs = append(work.Jobs, named)
		}
		for name := range events.SinksOf(directory) {
			if work.Sinks[name], err = s.Broker().Outbox().Queue(s.Realm(), name).Status(ctx); err != nil {
				return nil, err
			}
		}
		return work, nil
	})
}
