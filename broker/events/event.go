// Package events turns changes into CloudEvents, and queues them in the store for each sink that wants them.
//
// An Outbox gives each request an Announcer, which stores the events of its changes: in their own transaction if the
// catalog is native, and otherwise within their turns. It does the same for edits of the directory, and for changes
// that the inventory finds. A Queue is one sink's share of the Outbox, which package sinks delivers.
//
// It may import broker/changes, broker/history and the layers beneath broker.
package events

import (
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"icebroker/broker/history"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy/directory"
)

// TypePrefix comes before each of settings.EventTypes in an event.
const TypePrefix = "icebroker."

// Event is a CloudEvent in its JSON format.
type Event struct {
	SpecVersion string    `json:"specversion"`
	ID          string    `json:"id"`
	Source      string    `json:"source"`
	Type        string    `json:"type"`
	Subject     string    `json:"subject,omitempty"`
	Time        time.Time `json:"time"`
	ContentType string    `json:"datacontenttype"`
	// PartitionKey is the same for all events that must stay in order.
	PartitionKey string `json:"partitionkey"`
	Data         Data   `json:"data"`
}

// Data is what happened.
type Data struct {
	Realm string `json:"realm"`
	Origin
	// Observed marks a change that the broker found afterwards, and so has no Origin.
	Observed bool `json:"observed"`
	// Object is nil for a change of access that concerns no one catalog.
	Object   *model.Securable       `json:"object,omitempty"`
	UUID     string                 `json:"uuid,omitempty"`
	To       *model.Securable       `json:"to,omitempty"`
	Before   *history.Version       `json:"before,omitempty"`
	After    *history.Version       `json:"after,omitempty"`
	Snapshot *Snapshot              `json:"snapshot,omitempty"`
	Schema   jsontext.Value         `json:"schema,omitzero"`
	Changes  []directory.ChangeItem `json:"changes,omitempty"`
	// Truncated says that a summary or a schema was too large to include.
	Truncated bool `json:"truncated,omitzero"`
}

// Origin is the request that made a change.
type Origin struct {
	Principal string `json:"principal,omitempty"`
	Actor     string `json:"actor,omitempty"`
	Operation string `json:"operation,omitempty"`
	RequestID string `json:"request-id,omitempty"`
}

// Snapshot is one that a commit added.
type Snapshot struct {
	ID          int64             `json:"snapshot-id,string"`
	ParentID    int64             `json:"parent-snapshot-id,omitzero,string"`
	Sequence    int64             `json:"sequence-number"`
	TimestampMS int64             `json:"timestamp-ms"`
	Summary     map[string]string `json:"summary"`
}

func newEvent(id, eventType string, data Data) *Event {
	e := &Event{
		SpecVersion: "1.0", ID: id, Source: "/realms/" + data.Realm, Type: TypePrefix + eventType, Time: time.Now().UTC(),
		ContentType: "application/json", PartitionKey: data.Realm, Data: data,
	}
	if on := data.Object; on != nil {
		e.Source += "/catalogs/" + model.Escape(on.Catalog)
		e.Subject = on.String()
	}
	if data.UUID != "" {
		e.PartitionKey = data.UUID
	}
	return e
}

// Watches reports whether a sink may want events of a catalog.
func Watches(sink *settings.Sink, catalog string) bool {
	return len(sink.Catalogs) == 0 || slices.Contains(sink.Catalogs, catalog)
}

// wants lets a rename or move through if either of its ends is selected.
func wants(realm *model.Directory, sink *settings.Sink, e *Event) bool {
	selects := func(on *model.Securable) bool {
		if on == nil || !Watches(sink, on.Catalog) {
			return false
		}
		return len(sink.Namespaces) == 0 || slices.ContainsFunc(sink.Namespaces, func(levels []string) bool {
			if catalog := realm.Catalogs[on.Catalog]; catalog != nil {
				levels = catalog.Fold(levels)
			}
			return model.Namespace(levels).Contains(on.Namespace)
		})
	}
	return (len(sink.Types) == 0 || slices.Contains(sink.Types, strings.TrimPrefix(e.Type, TypePrefix))) &&
		(len(sink.Catalogs)+len(sink.Namespaces) == 0 || selects(e.Data.Object) || selects(e.Data.To))
}

// SinksOf returns a realm's sinks by name.
func SinksOf(realm *model.Directory) map[string]settings.Sink {
	if realm.Settings == nil {
		return nil
	}
	return realm.Settings.Events
}
