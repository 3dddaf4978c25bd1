package locations

import (
	"context"
	"slices"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/policy"
)

// OpenPlain is Open for reading a table that is not Iceberg's, in the directories that its upstream has just reported.
func (i *Inventory) OpenPlain(ctx context.Context, c *Catalog, id model.Ident, directories []string, caller *policy.Caller) (Access, error) {
	reported := namedPlaces(directories[0], directories[1:])
	before, t, err := i.update(ctx, newTable(c.Definition, model.KindGenericTable, id, ""), func(t *Table) error {
		if !t.isLive() || t.Kind != model.KindGenericTable {
			t.Kind, t.Places, t.GoneMS, t.Dropped, t.Fingerprint = model.KindGenericTable, nil, 0, false, ""
		}
		// Only a pass takes places away, because it may know better than this report.
		added := slices.DeleteFunc(slices.Clone(reported), func(p Place) bool { return t.place(p.at) != nil })
		if len(added) == 0 {
			return errUnchanged
		}
		added, err := c.narrow(ctx, id.Namespace, added, t)
		if t.Places, t.Listed = append(t.Places, added...), true; t.Fingerprint != "" {
			t.Fingerprint = "outdated" // a pass takes a table without one for new
		}
		return err
	})
	if err == nil {
		err = i.announce(ctx, before, t)
	}
	if err != nil {
		return Access{}, err
	}
	t = t.clone()
	for index, place := range reported {
		if reported[index] = *t.place(place.at); reported[index].Unproven {
			return Access{}, fault.Forbidden.New("Location %s of table %s is meant for many tables, and no credential covers it", place.Path, id)
		}
	}
	t.Places = reported
	access, _, err := i.openRecord(ctx, c, t, caller, false)
	return access, err
}

// AdoptConverted gives a converted table the places of the partitions that its metastore reported. Its manifests alone do not
// prove them if a credential could write to an earlier table of its name, as after a conversion that was undone.
func (i *Inventory) AdoptConverted(ctx context.Context, c *Catalog, id model.Ident, partitions []string) error {
	state, err := c.Load(ctx, model.KindTable, id)
	if err != nil {
		return err
	}
	t, err := i.examine(ctx, c, state)
	if err != nil {
		return err
	}
	reported := findings{catalog: c, state: state}
	for _, directory := range partitions {
		reported.add(directory + "/")
	}
	places, err := c.narrow(ctx, id.Namespace, reported.places, &Table{})
	var accepted []string
	for _, place := range places {
		if named := t.place(place.at); !place.Unproven && named != nil && named.awaitsAdoption() {
			accepted = append(accepted, place.Path)
		}
	}
	if len(accepted) == 0 {
		return err
	}
	return i.Adopt(ctx, c, state, accepted)
}

// derivedDirectoryAt returns the catalog's directory of derived metadata if a place is in or around it, or "". Whoever could
// write there could make a plain table show any rows.
func (d Definition) derivedDirectoryAt(place location.Location) string {
	if d.PlainTables == nil {
		return ""
	}
	if directory, err := location.Parse(d.PlainTables.MetadataLocation); err != nil || !directory.Contains(place) && !place.Contains(directory) {
		return ""
	}
	return d.PlainTables.MetadataLocation
}

// checkNotDerived refuses a place that overlaps the derived metadata of any catalog.
func (i *Inventory) checkNotDerived(ctx context.Context, place location.Location) error {
	all, err := i.Host.Definitions(ctx)
	if slices.ContainsFunc(all, func(d Definition) bool { return d.derivedDirectoryAt(place) != "" }) {
		return fault.Forbidden.New("Location %s overlaps a directory that is kept for the metadata of plain tables", place)
	}
	return err
}
