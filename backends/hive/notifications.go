package hive

import (
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/backends"
	"icebroker/backends/hive/metastore"
	"icebroker/internal/model"
)

const (
	// eventBatch is how many events one call reads. Each can hold two whole tables.
	eventBatch = 100
	// maxBacklog is the most events that are read in place of a survey.
	maxBacklog = 50_000

	// Only a listener in the change's own transaction logs every change.
	listenersSetting = "hive.metastore.transactional.event.listeners"
	logListener      = "DbNotificationListener"
)

// Changes reads the metastore's notification log. The cursor is the id of an event.
func (r records) Changes(ctx context.Context, cursor string) (model.Changes, error) {
	end, err := backends.Through(ctx, r.gate, r.driver.endOfLog)
	if err != nil || end == nil {
		return model.Changes{}, err
	}
	changes := model.Changes{Cursor: strconv.FormatInt(end.EventId, 10)}
	start, err := strconv.ParseInt(cursor, 10, 64)
	if err != nil || start > end.EventId || start < end.EventId-maxBacklog {
		return changes, nil
	}
	names, err := r.changedBetween(ctx, start, end.EventId)
	if err != nil { // a survey gets past what cannot be read; another try from the same cursor would not
		slog.InfoContext(ctx, "The metastore's notification log does not tell all that changed", "catalog", r.driver.catalog.Name, "reason", err)
		return changes, ctx.Err()
	}
	changes.Complete, changes.Names = true, names
	return changes, nil
}

// endOfLog returns nil if the metastore keeps no log, or does not let the broker read it. It asks for the setting,
// because a log that is no longer written looks like one in which nothing happens.
func (d *driver) endOfLog(ctx context.Context) (end *hms.CurrentNotificationEventId, err error) {
	listeners, err := d.stub().GetConfigValue(ctx, listenersSetting, "")
	if err == nil && strings.Contains(listeners, logListener) {
		end, err = d.stub().GetCurrentNotificationEventId(ctx)
	}
	if errors.Is(err, metastore.ErrNotSent) || errors.Is(err, metastore.ErrNoReply) {
		return nil, unavailable(err)
	}
	return end, nil
}

// changedBetween fails unless the log holds every event after start, up to end. It does not tell a metastore's catalogs
// apart, because a name too many is harmless.
func (r records) changedBetween(ctx context.Context, start, end int64) ([]model.Ident, error) {
	changed := map[string]model.Ident{}
	for last := start; last < end; {
		request := &hms.NotificationEventRequest{LastEvent: last, MaxEvents: new(int32(min(eventBatch, end-last)))}
		response, err := backends.Through(ctx, r.gate, func(ctx context.Context) (*hms.NotificationEventResponse, error) {
			response, err := r.driver.stub().GetNextNotification(ctx, request)
			return response, unavailable(err)
		})
		if err != nil {
			return nil, err
		}
		if response == nil || len(response.Events) == 0 {
			return nil, fmt.Errorf("event %d is missing", last+1)
		}
		for _, event := range response.Events {
			if last++; event.EventId != last {
				return nil, fmt.Errorf("event %d is missing", last)
			}
			names, err := namesIn(event)
			if err != nil {
				return nil, fmt.Errorf("event %d: %w", last, err)
			}
			for _, id := range names {
				changed[id.Key()] = id
			}
		}
	}
	return slices.SortedFunc(maps.Values(changed), func(a, b model.Ident) int { return strings.Compare(a.Key(), b.Key()) }), nil
}

// namesIn returns the tables that an event is about. An alter has the new name in the event, and the old one in its message.
func namesIn(event *hms.NotificationEvent) ([]model.Ident, error) {
	switch {
	case event.EventType == "DROP_DATABASE":
		return nil, errors.New("a database was dropped, with whatever it held")
	case event.GetDbName() == "" || event.GetTableName() == "":
		return nil, nil
	}
	names := []model.Ident{foldedName(event.GetDbName(), event.GetTableName())}
	if event.EventType != "ALTER_TABLE" {
		return names, nil
	}
	before, err := nameInMessage(event)
	return append(names, before), err
}

func nameInMessage(event *hms.NotificationEvent) (id model.Ident, err error) {
	var text io.Reader = strings.NewReader(event.Message)
	if strings.HasPrefix(event.GetMessageFormat(), "gzip") {
		if text, err = gzip.NewReader(base64.NewDecoder(base64.StdEncoding, text)); err != nil {
			return id, err
		}
	}
	var message struct {
		Database string `json:"db"`
		Table    string `json:"table"`
	}
	if err := json.UnmarshalRead(io.LimitReader(text, metastore.MaxReply), &message, jsontext.AllowInvalidUTF8(true)); err != nil {
		return id, err
	}
	if message.Database == "" || message.Table == "" {
		return id, errors.New("its message names no table")
	}
	return foldedName(message.Database, message.Table), nil
}

// foldedName is a name as the metastore stores it. An event has it as the client spelled it.
func foldedName(database, table string) model.Ident {
	return model.Ident{Namespace: model.Namespace{strings.ToLower(database)}, Name: strings.ToLower(table)}
}
