package events

import (
	"context"
	"crypto/rand"
	"slices"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/policy/directory"
)

// One event has at most so many items of an edit, each with a name of at most so many bytes.
const maxItems, maxItemName = 100, 2 << 10

// OfEdit returns the events of an edit to a realm's directory, for the edit's own transaction. next has its sinks.
func (o *Outbox) OfEdit(ctx context.Context, realm string, next *model.Directory, record *directory.ChangeRecord) ([]store.Write, error) {
	if len(SinksOf(next)) == 0 {
		return nil, nil
	}
	var objects []model.ObjectKey
	items := map[model.ObjectKey][]directory.ChangeItem{}
	for _, item := range record.Items {
		if !item.ConcernsAccess() {
			continue
		}
		if items[item.Object] == nil {
			objects = append(objects, item.Object)
		}
		item.Name = fault.Shorten(item.Name, maxItemName)
		items[item.Object] = append(items[item.Object], item)
	}
	if len(objects) == 0 {
		return nil, nil
	}
	d := o.draft(realm, next)
	h, err := d.head(ctx, store.Key{Scope: "/events/heads", Name: realm})
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		for part := range slices.Chunk(items[object], maxItems) {
			data := Data{Realm: realm, Origin: Origin{Principal: record.Actor, Operation: record.Operation, RequestID: record.RequestID}, Changes: part}
			if object.Catalog != "" {
				data.Object = new(object.Securable())
			}
			d.add(newEvent(rand.Text(), "access.changed", data), h)
		}
	}
	return d.writes(), nil
}
