// Package history records every access decision, and answers questions about them.
//
// An Entry is one decision and its outcome. A Log writes each as a JSON line, and hands it to the Archive, which keeps
// the entries of all replicas in the store. The Archive first appends them to a journal, a few writes a second. Tidy
// later packs each minute's entries into indexed blocks, and removes old ones. Search reads both.
//
// It may import internal.
package history

import (
	"strings"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// The outcomes of a request.
const (
	Allowed = "allowed"
	Denied  = "denied"
	// Refused is a request that got a 4xx answer for another reason than its rights, and Failed one that got a 5xx.
	Refused = "refused"
	Failed  = "failed"
)

// Outcomes lists them.
var Outcomes = []string{Allowed, Denied, Refused, Failed}

// Entry is one decision and what came of it. In the Archive it may stand for several alike in one minute, and then
// describes the first.
type Entry struct {
	// ID is set by the Archive.
	ID        string    `json:"id"`
	Time      time.Time `json:"time"`
	Count     int       `json:"count"`
	RequestID string    `json:"request-id,omitempty"`
	Realm     string    `json:"realm"`
	Principal string    `json:"principal,omitempty"`
	// Actor is the principal that acts for Principal, if any.
	Actor string `json:"actor,omitempty"`
	// Roles are the principal roles that were in effect.
	Roles []string `json:"roles,omitempty"`
	// ClientID is the one that a failed sign-in tried.
	ClientID  string `json:"client-id,omitempty"`
	Address   string `json:"address,omitempty"`
	UserAgent string `json:"user-agent,omitempty"`
	Operation string `json:"operation"`
	// Object is for people to read. Subjects has the parts of it that are catalogs, or in one.
	Object   string    `json:"object,omitempty"`
	Subjects []Subject `json:"subjects,omitempty"`
	Catalog  string    `json:"catalog,omitempty"`
	Backend  string    `json:"backend,omitempty"`
	Outcome  string    `json:"outcome"`
	// Error is the type of the error that the caller got.
	Error string `json:"error,omitempty"`
	// Credential describes what was vended or signed, if anything.
	Credential *Credential `json:"credential,omitempty"`

	// Archived says that the entry was stored in the transaction of the change that it describes.
	Archived bool `json:"-"`
}

// Effect is what a change did to its subject.
type Effect string

// The effects. Moved is Renamed from one catalog to another.
const (
	Created   Effect = "created"
	Committed Effect = "committed"
	Renamed   Effect = "renamed"
	Moved     Effect = "moved"
	Dropped   Effect = "dropped"
)

// Subject is an object that a request named, with what the request did to it.
type Subject struct {
	model.Securable
	UUID   string `json:"uuid,omitempty"`
	Effect Effect `json:"effect,omitempty"`
	// To is the new name of what was renamed or moved.
	To     *model.Securable `json:"to,omitempty"`
	Before *Version         `json:"before,omitempty"`
	After  *Version         `json:"after,omitempty"`
}

// Version is one state of a table or view.
type Version struct {
	MetadataFile string `json:"metadata-file,omitempty"`
	// SnapshotID is the head of the main branch. It is a string in JSON, where many parsers would round it.
	SnapshotID int64 `json:"snapshot-id,omitzero,string"`
}

// Credential is the scope of a storage credential.
type Credential struct {
	KeyID     string   `json:"key-id,omitempty"`
	Locations []string `json:"locations"`
	Write     bool     `json:"write"`
}

// A name may have 25 KB, and a transaction 500 of them, so an entry's Object is shortened. A request that may have
// changed something gets the room to name all of an ordinary transaction's tables.
const (
	maxObjectSize        = 64 << 10
	maxRefusedObjectSize = 2 << 10
	// maxClaimSize bounds what a client says of itself.
	maxClaimSize = 256
)

// AddObject names a further object of the same request.
func (e *Entry) AddObject(other *Entry) {
	e.Object = fault.Shorten(e.Object+", "+other.Object, maxObjectSize)
	e.Subjects = append(e.Subjects, other.Subjects...)
}

// Describe replaces what the entry says of an object, or adds it.
func (e *Entry) Describe(subject Subject) {
	for i, known := range e.Subjects {
		if known.Name == subject.Name && known.Catalog == subject.Catalog && known.Namespace.Key() == subject.Namespace.Key() {
			e.Subjects[i] = subject
			return
		}
	}
	e.Subjects = append(e.Subjects, subject)
}

// shorten bounds the parts of an entry whose size a client chooses.
func (e *Entry) shorten() {
	e.UserAgent, e.ClientID = fault.Shorten(e.UserAgent, maxClaimSize), fault.Shorten(e.ClientID, maxClaimSize)
	if e.Outcome == Allowed || e.Outcome == Failed {
		e.Object = fault.Shorten(e.Object, maxObjectSize)
		return
	}
	e.Object = fault.Shorten(e.Object, maxRefusedObjectSize)
	room := maxRefusedObjectSize
	for i, subject := range e.Subjects {
		if room -= len(subject.String()); room < 0 {
			e.Subjects = append(e.Subjects[:i:i], Subject{Securable: model.CatalogNamed(subject.Catalog)})
			return
		}
	}
}

var readingVerbs = []string{
	"LOAD_", "LIST_", "GET_", "READ_", "SIGN_REQUEST", "REPORT_", "PLAN_", "FETCH_", "BROWSE_", "EXPLAIN_", "APPLICABLE_", "ISSUE_TOKEN",
	"CANCEL_PLAN", "DESCRIBE_", "SWEEP", "TAKE_INVENTORY", "AUTHENTICATE", "ADMIT", "DECODE",
}

// Reads reports whether an operation certainly changes no catalog and nobody's access.
func Reads(operation string) bool {
	for _, verb := range readingVerbs {
		if strings.HasPrefix(operation, verb) {
			return true
		}
	}
	return strings.HasSuffix(operation, "_EXISTS")
}

// PathOf lists an object's catalog, the levels of its namespace, and its name.
func PathOf(on model.Securable) model.Namespace {
	path := append(model.Namespace{on.Catalog}, on.Namespace...)
	if on.Name != "" {
		path = append(path, on.Name)
	}
	return path
}
