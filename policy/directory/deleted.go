package directory

import (
	"context"
	"strconv"
	"time"

	"icebroker/internal/model"
	"icebroker/internal/store"
)

// deletedScope lists, by id, the catalogs that are gone and whose other records may still be in the store. A value is
// the time of the deletion, in Unix milliseconds.
const deletedScope = "/deleted-catalogs"

func noteDeletedCatalogs(base, next *model.Directory) (writes []store.Write) {
	for name, catalog := range base.Catalogs {
		if next.Catalogs[name] == nil {
			writes = append(writes, store.Write{
				Key: store.Key{Scope: deletedScope, Name: catalog.ID}, Expect: store.Any, Value: strconv.AppendInt(nil, time.Now().UnixMilli(), 10),
			})
		}
	}
	return writes
}

// EraseDeletedCatalogs calls erase with the id of each catalog that was deleted before a time, until that has succeeded.
func (s *Store) EraseDeletedCatalogs(ctx context.Context, before time.Time, erase func(id string) error) error {
	for record, err := range store.Each(ctx, s.records, store.Range{Scope: deletedScope}) {
		if err != nil {
			return err
		}
		if deleted, _ := strconv.ParseInt(string(record.Value), 10, 64); deleted > before.UnixMilli() {
			continue
		}
		if err := erase(record.Name); err != nil {
			return err
		}
		if err := store.DeleteAll(ctx, s.records, []store.Key{record.Key}); err != nil {
			return err
		}
	}
	return nil
}
