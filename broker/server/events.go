package server

import (
	"context"
	"errors"
	"strings"
	"time"

	"icebroker/broker/admin"
	"icebroker/broker/history"
	"icebroker/broker/jobs"
	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/policy"
	"icebroker/policy/directory"
)

const outboxSweepInterval = 6 * time.Hour

// witnessEdit returns the events of an edit to a directory. It adds entries to the history if no request's entry names
// what was edited: the server's own file has no request, and that of an applied file names only its owner.
func (s *Server) witnessEdit(ctx context.Context, realm string, next *model.Directory, record *directory.ChangeRecord) ([]store.Write, error) {
	writes, err := s.Broker.Outbox().OfEdit(ctx, realm, next, record)
	fromFile := record.Actor == policy.SystemPrincipal && record.RequestID == "" || record.Operation == admin.ApplyOperation
	if !fromFile || s.Broker.History().Archive == nil {
		return writes, err
	}
	byCatalog := map[string][]directory.ChangeItem{}
	for _, item := range record.Items {
		if item.ConcernsAccess() {
			byCatalog[item.Object.Catalog] = append(byCatalog[item.Object.Catalog], item)
		}
	}
	// Each catalog gets an entry of its own, because its administrators may not see another's.
	for catalog, items := range byCatalog {
		entry := history.Entry{Time: record.Time, RequestID: record.RequestID, Realm: realm, Principal: record.Actor, Operation: record.Operation, Catalog: catalog}
		var texts []string
		named := map[model.ObjectKey]bool{{}: true}
		for _, item := range items {
			if texts = append(texts, item.Action+" "+item.Kind+" "+item.Name); !named[item.Object] {
				named[item.Object], entry.Subjects = true, append(entry.Subjects, history.Subject{Securable: item.Object.Securable()})
			}
		}
		entry.Object = strings.Join(texts, ", ")
		writes = append(writes, history.AsWrite(entry))
	}
	return writes, err
}

func (s *Server) scheduleOutboxSweeps(ctx context.Context) error {
	sweeps := &jobs.Kind{Name: "outbox-sweeps", Every: outboxSweepInterval, Run: func(ctx context.Context, _ *jobs.Job) error {
		realms, err := s.Broker.Authority().Realms(ctx)
		for _, realm := range realms {
			current, failure := s.Broker.Authority().Directory(ctx, realm)
			if failure == nil {
				failure = s.Broker.Outbox().Sweep(ctx, current, time.Now())
			}
			err = errors.Join(err, failure)
		}
		return err
	}}
	s.Broker.Jobs().Register(sweeps)
	return s.Broker.Jobs().Add(ctx, sweeps, "all", jobs.Job{NotBeforeMS: time.Now().Add(outboxSweepInterval).UnixMilli()}, nil)
}
