package server

import (
	"context"
	"io"
	"time"

	"icebroker/broker/history"
	"icebroker/broker/jobs"
)

const tidyInterval = time.Minute

// openHistory bypasses the entity cache, through which nothing reads the history's records.
func (s *Server) openHistory(ctx context.Context, lines io.Writer) (_ *history.Log, err error) {
	log := history.New(lines)
	if s.settings.DisableHistory {
		return log, history.Suspend(ctx, s.db)
	}
	if log.Archive, err = history.Open(ctx, s.db, s.settings.HistoryRetention()); err == nil {
		s.closers = append(s.closers, log.Archive.Close)
	}
	return log, err
}

func (s *Server) scheduleTidying(ctx context.Context) error {
	archive := s.Broker.History().Archive
	if archive == nil {
		return nil
	}
	tidying := &jobs.Kind{Name: "history-upkeep", Every: tidyInterval, Run: func(ctx context.Context, _ *jobs.Job) error {
		return archive.Tidy(ctx, time.Now())
	}}
	s.Broker.Jobs().Register(tidying)
	return s.Broker.Jobs().Add(ctx, tidying, "all", jobs.Job{NotBeforeMS: time.Now().Add(tidyInterval).UnixMilli()}, nil)
}
