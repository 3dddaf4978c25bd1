package directory

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"icebroker/internal/model"
	"icebroker/internal/store"
)

// Limits on reading the change log.
const (
	defaultChanges = 100
	maxChanges     = 1000
	// maxChangesScanned bounds the work of a query whose filters match little.
	maxChangesScanned = 10_000
)

// Change says who makes an edit, and in which request.
type Change struct {
	Actor     string `json:"actor"`
	Operation string `json:"operation"`
	RequestID string `json:"request-id,omitempty"`
	// Also joins the edit's transaction. If a scope that it needs empty is not, the edit fails with store.ErrNotEmpty.
	Also store.Batch `json:"-"`
}

// ChangeRecord is stored in the same transaction as the edit that it describes. It holds names, never values.
type ChangeRecord struct {
	Sequence int64     `json:"sequence"`
	Time     time.Time `json:"time"`
	Change
	Items []ChangeItem `json:"items"`
}

// ChangeItem is one object, link or grant that an edit touched.
type ChangeItem struct {
	// Action is create, update or delete.
	Action string `json:"action"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	// Fields names what an update changed.
	Fields []string `json:"fields,omitempty"`
	// Object is the catalog, or the thing in one, that the item is about. Only a Witness gets it.
	Object model.ObjectKey `json:"-"`
}

// ConcernsAccess is false for the directory's own bookkeeping.
func (i ChangeItem) ConcernsAccess() bool { return i.Kind != "move" && i.Kind != "source" }

// Witness returns further writes for the transaction of an edit, after which the realm's directory is next.
type Witness func(ctx context.Context, realm string, next *model.Directory, record *ChangeRecord) ([]store.Write, error)

// objectOf returns the catalog, or the thing in one, that a key of the directory is about.
func objectOf(kind string, key any) model.ObjectKey {
	switch key := key.(type) {
	case model.Grant:
		return key.On().Key()
	case model.ObjectKey:
		return key
	case model.PolicySlot:
		return key.Target
	case model.RoleName:
		return model.CatalogNamed(key.Catalog).Key()
	case model.Assignment:
		return model.CatalogNamed(key.Catalog).Key()
	case string:
		if kind == "catalog" {
			return model.CatalogNamed(key).Key()
		}
	}
	return model.ObjectKey{}
}

// ChangeQuery selects change records. A zero field selects all.
type ChangeQuery struct {
	Actor, Operation, RequestID string
	// Object is a part of the name of something that was touched, and OperationPart one of the operation's. Case does not count.
	Object, OperationPart string
	Since, Until          time.Time
	// Before is the Next of an earlier page.
	Before int64
	// Limit is 100 by default, and at most 1000.
	Limit int
}

// ChangePage holds change records, newest first.
type ChangePage struct {
	Changes []ChangeRecord `json:"changes"`
	// Next is 0 on the last page. A page that is short, or empty, can still have one.
	Next int64 `json:"next,omitempty"`
}

func changesScope(realm string) string { return realm + "/changes" }

// changeKey sorts the newest first.
func changeKey(realm string, sequence int64) store.Key {
	return store.Key{Scope: changesScope(realm), Name: fmt.Sprintf("%019d", math.MaxInt64-sequence)}
}

func newChangeRecord(sequence int64, change Change, differences []difference) ChangeRecord {
	record := ChangeRecord{Sequence: sequence, Time: time.Now().UTC(), Change: change}
	for _, changed := range differences {
		record.Items = append(record.Items, changed.item)
	}
	slices.SortFunc(record.Items, func(a, b ChangeItem) int {
		return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name))
	})
	return record
}

// Changes reads a realm's change log.
func (s *Store) Changes(ctx context.Context, realm string, query ChangeQuery) (*ChangePage, error) {
	realm = cmp.Or(realm, model.DefaultRealm)
	limit := min(cmp.Or(max(query.Limit, 0), defaultChanges), maxChanges)
	page := &ChangePage{Changes: []ChangeRecord{}, Next: cmp.Or(max(query.Before, 0), math.MaxInt64)}
	for scanned := 0; scanned < maxChangesScanned; scanned += defaultChanges {
		after := changeKey(realm, page.Next)
		records, err := s.records.List(ctx, store.Range{Scope: after.Scope, After: after.Name, Limit: defaultChanges})
		if err != nil {
			return nil, err
		}
		for _, stored := range records {
			if len(page.Changes) == limit {
				return page, nil
			}
			var record ChangeRecord
			if err := s.unseal(stored, &record); err != nil {
				return nil, err
			}
			if page.Next = record.Sequence; query.matches(record) {
				page.Changes = append(page.Changes, record)
			}
		}
		if len(records) < defaultChanges {
			page.Next = 0
			break
		}
	}
	return page, nil
}

// LastOperationOn returns the operation that last updated a field of an object, or "" if none has.
func (s *Store) LastOperationOn(ctx context.Context, realm, kind, name, field string) (string, error) {
	updatesField := func(item ChangeItem) bool {
		return item.Kind == kind && item.Name == name && slices.Contains(item.Fields, field)
	}
	for stored, err := range store.Each(ctx, s.records, store.Range{Scope: changesScope(realm)}) {
		var record ChangeRecord
		if err == nil {
			err = s.unseal(stored, &record)
		}
		if err != nil || slices.ContainsFunc(record.Items, updatesField) {
			return record.Operation, err
		}
	}
	return "", nil
}

func (q ChangeQuery) matches(record ChangeRecord) bool {
	is := func(wanted, actual string) bool { return wanted == "" || strings.EqualFold(wanted, actual) }
	return is(q.Actor, record.Actor) && is(q.Operation, record.Operation) && is(q.RequestID, record.RequestID) &&
		!record.Time.Before(q.Since) && (q.Until.IsZero() || record.Time.Before(q.Until)) &&
		holds(record.Operation, q.OperationPart) && slices.ContainsFunc(record.Items, func(item ChangeItem) bool { return holds(item.Name, q.Object) })
}

func holds(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}
