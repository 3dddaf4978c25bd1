// Package changes finds out what a request did to a catalog.
//
// A Watcher wraps the backend for one request. It describes each successful call as a Change, adds that to the
// request's audit entry, and has an Announcer store its events.
//
// It may import broker/history, backends, backends/registry and internal.
package changes

import (
	"context"

	"icebroker/broker/history"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

// Change is what happened to one namespace, table or view.
type Change struct {
	history.Subject
	// Old and New are the metadata before and after, as far as they are known. A rename or drop has only Old.
	Old, New *metadata.Document
	// Commit is the request, if the change is known only by that and by the state that it led to.
	Commit *metadata.Commit
	// Generic says that the table is not Iceberg's.
	Generic bool
}

// Announcer stores the events of one request's changes.
type Announcer interface {
	// Writes returns the events as a part of the transaction that makes the changes. Stored follows if that succeeds.
	Writes(ctx context.Context, changes []Change) ([]store.Write, error)
	Stored()
	// Announce stores the events of changes that an upstream has made. The caller holds the objects' turns.
	Announce(ctx context.Context, changes []Change) error
}

// VersionOf describes a metadata file, whose content may be nil.
func VersionOf(file string, doc *metadata.Document) *history.Version {
	version := &history.Version{MetadataFile: file}
	if doc != nil {
		version.SnapshotID, _ = doc.CurrentSnapshotID()
	}
	return version
}

// OfGeneric describes the create or drop of a generic table.
func OfGeneric(on model.Securable, effect history.Effect) Change {
	return Change{Subject: history.Subject{Securable: on, Effect: effect}, Generic: true}
}

// To describes the change that led to a state, by that state's own logs. content may be unreadable.
func To(on model.Securable, effect history.Effect, file string, content []byte) Change {
	change := Change{Subject: history.Subject{Securable: on, Effect: effect}}
	change.New, _ = metadata.Parse(content)
	if change.After = VersionOf(file, change.New); change.New == nil {
		return change
	}
	change.UUID = change.New.Summary().UUID
	if previous, snapshot := change.New.Predecessor(); previous != "" && effect == history.Committed {
		change.Before = &history.Version{MetadataFile: previous, SnapshotID: snapshot}
	}
	return change
}
