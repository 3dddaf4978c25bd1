package locations

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/policy"
)

// UnownedPlace is a directory that a table names, or has files in, but is not known to own.
type UnownedPlace struct {
	Path string `json:"path"`
	Role Role   `json:"role"`
	// SharedWith names the other tables that have files there.
	SharedWith string `json:"shared-with,omitempty"`
	// Outside says that the catalog does not allow the place, so it cannot be adopted.
	Outside bool `json:"outside,omitzero"`
}

var plainWord = regexp.MustCompile(`^[\w.-]+$`)

// shellWord is safe to paste into a shell, whatever a table's maker called it.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func pathWord(catalog string, id model.Ident) string {
	return shellWord(slices.Concat(model.Namespace{catalog}, id.Namespace.Child(id.Name)).Quoted())
}

func adoptCommand(catalog string, id model.Ident) string {
	return "icebroker adopt " + pathWord(catalog, id)
}

func (p Place) awaitsAdoption() bool { return p.Unproven && p.UnusedMS == 0 }

// examine returns a table's record with every place that its metadata and manifests name now.
func (i *Inventory) examine(ctx context.Context, c *Catalog, state *State) (*Table, error) {
	t, err := i.observe(ctx, c, state, loaded, nil)
	if err == nil && c.hasStorage() && state.hasFiles(t) {
		return i.scan(ctx, c, t, state, false, nil)
	}
	return t, err
}

// Unowned returns the places that Adopt could give a table, each with the other tables that are there now.
func (i *Inventory) Unowned(ctx context.Context, c *Catalog, state *State, caller *policy.Caller) (places []UnownedPlace, _ error) {
	t, err := i.examine(ctx, c, state)
	if err == nil {
		err = i.refresh(ctx, t.placesWhere(Place.awaitsAdoption), freshness{realm: c.Realm, since: time.Now()})
	}
	if err != nil {
		return nil, err
	}
	for _, place := range t.Places {
		if !place.awaitsAdoption() {
			continue
		}
		here := location.Set{place.at}
		records, err := i.neighbors(ctx, t, here)
		if err != nil {
			return nil, err
		}
		holders, err := i.holdersAmong(ctx, t, slices.DeleteFunc(records, func(other *Table) bool { return !overlap(other.placesWhere(Place.holdsFiles), here) }))
		if err != nil {
			return nil, err
		}
		_, outside := CheckAllowed(c.Catalog, t.Ident.Namespace, place.Path)
		unowned := UnownedPlace{Path: place.Path, Role: place.Role, Outside: outside != nil}
		if len(holders) > 0 {
			unowned.SharedWith = describe(ctx, caller, holders)
		}
		places = append(places, unowned)
	}
	return places, nil
}

// Adopt makes exactly the accepted places a table's own. It refuses all if the table does not name one of them.
func (i *Inventory) Adopt(ctx context.Context, c *Catalog, state *State, accepted []string) error {
	t, err := i.examine(ctx, c, state)
	if err != nil {
		return err
	}
	var places location.Set
	for _, text := range accepted {
		at, err := CheckAllowed(c.Catalog, t.Ident.Namespace, text)
		if err != nil {
			return err
		}
		// A place that it owns already is no mistake, so that the request can be sent again.
		if place := t.place(at); place == nil || place.UnusedMS != 0 {
			return fault.BadRequest.New("Table %s does not name %s; nothing was adopted", t.Ident, text)
		}
		places = append(places, at)
	}
	// The table may have records under other names, in catalogs that share its upstream.
	others, err := i.neighbors(ctx, t, t.placesWhere(anyPlace))
	if err != nil {
		return err
	}
	records := []*Table{t}
	for _, other := range others {
		if same, err := i.isSameTable(ctx, t, other); err != nil {
			return err
		} else if same {
			records = append(records, other)
		}
	}
	for _, record := range records {
		_, err := i.amend(ctx, record, func(t *Table) {
			for index, place := range t.Places {
				if place.Unproven && slices.Contains(places, place.at) {
					t.Places[index].Unproven, t.Places[index].Cleared = false, false
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
