package locations

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// CatalogAge is how far one catalog's inventory may be behind its upstream.
type CatalogAge struct {
	Realm, Catalog string
	Age            time.Duration
}

// Ages covers the catalogs that ScheduleDuePasses keeps up. One without a finished pass is as old as the catalog.
func (i *Inventory) Ages(ctx context.Context) (ages []CatalogAge, _ error) {
	all, err := i.Host.Definitions(ctx)
	watched := i.watched.Load()
	if err != nil || watched == nil {
		return nil, err
	}
	for _, d := range all {
		if !slices.Contains(*watched, d.ID) {
			continue
		}
		progress, err := i.progress(ctx, d.ID)
		if err != nil {
			return ages, err
		}
		ages = append(ages, CatalogAge{d.Realm, d.Name, time.Since(time.UnixMilli(cmp.Or(progress.StartedMS, d.CreatedMS)))})
	}
	return ages, nil
}
