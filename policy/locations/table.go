package locations

import (
	"slices"
	"time"

	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

const (
	// maxPlaces bounds a record, which a table's writers could otherwise grow without end.
	maxPlaces = 64
	// unusedPlaceLifetime lets an engine delete expired files from a place after the last snapshot has let go of it.
	unusedPlaceLifetime = 24 * time.Hour
)

// Table records one table, view or generic table under one name. A table that two catalogs show has two records, and one
// that is dropped and made again has a new one.
type Table struct {
	Realm     string      `json:"realm"`
	CatalogID string      `json:"catalog-id"`
	Kind      model.Kind  `json:"kind"`
	Ident     model.Ident `json:"ident"`
	// UUID is empty for a generic table, and for one whose metadata has never been readable.
	UUID   string  `json:"uuid,omitempty"`
	Places []Place `json:"places"`
	// Exposed is stored before the first credential to write is given out. From then on the table's files may be forged.
	Exposed bool `json:"exposed,omitzero"`
	// Listed is false until the upstream lists the name. One that it never lists is another spelling, or a branch.
	Listed      bool         `json:"listed,omitzero"`
	Reservation *Reservation `json:"reservation,omitempty"`
	// GoneMS is when the name was found no longer to hold the table. Dropped is set if it was certainly not renamed.
	GoneMS  int64 `json:"gone-ms,omitzero"`
	Dropped bool  `json:"dropped,omitzero"`
	// Kept is stored before a drop that can be undone.
	Kept *Kept `json:"kept,omitempty"`

	// Fingerprint and MetadataLocation are as of the last pass.
	Fingerprint      string `json:"fingerprint,omitempty"`
	MetadataLocation string `json:"metadata-location,omitempty"`
	// Vetted is the last metadata file whose locations the broker has seen, in a federated catalog.
	Vetted string `json:"vetted,omitempty"`
	// AuthenticMS is a time at which that file cannot have been forged, if there is one: when the broker wrote it, or gave
	// out the table's first credential to write.
	AuthenticMS int64 `json:"authentic-ms,omitzero"`
	// Scanned is the metadata file whose manifests were last read, and ScanMark is how far. NeedsScan says that they may
	// name a place that the record lacks.
	Scanned   string            `json:"scanned,omitempty"`
	ScanMark  metadata.ScanMark `json:"scan-mark,omitzero"`
	NeedsScan bool              `json:"needs-scan,omitzero"`
	// Problem says why the record may be incomplete.
	Problem string `json:"problem,omitempty"`
	// UnreadableMS is when passes began to fail to read the table.
	UnreadableMS int64 `json:"unreadable-ms,omitzero"`

	version store.Version
}

// Reservation makes a record count before its table exists.
type Reservation struct {
	Principal string `json:"principal"`
	UntilMS   int64  `json:"until-ms"`
	Staged    bool   `json:"staged,omitzero"`
	// Landed says that the table was made. The reservation then only lets its principal send the request again.
	Landed bool `json:"landed,omitzero"`
}

// Role is what a place is to its table.
type Role string

// The roles. A place keeps its role after the table has moved on.
const (
	// Directory is a table's own directory: its location.
	Directory Role = "location"
	// DataPath is a directory that a property sends files to.
	DataPath Role = "data-path"
	// Added holds files that were added where they lay. Credentials only read them.
	Added Role = "added-files"
)

// Place is a directory that holds some of a table's files.
type Place struct {
	// Path is spelled as the table's metadata has it.
	Path string `json:"path"`
	Role Role   `json:"role"`
	// Named is set while the table's location or one of its properties names the place.
	Named bool `json:"named,omitzero"`
	// Unproven marks a place that the table claims, but that is not its own until an administrator adopts it.
	Unproven bool `json:"unproven,omitzero"`
	// Cleared says that the inventory has been searched for other tables in the place, or that there can be none.
	Cleared bool `json:"cleared,omitzero"`
	// UnusedMS is when a former place was found to hold none of the table's live files.
	UnusedMS int64 `json:"unused-ms,omitzero"`

	at location.Location
}

func (t *Table) isReserved() bool {
	return t.Reservation != nil && !t.Reservation.Landed && time.Now().UnixMilli() < t.Reservation.UntilMS
}

// isAttemptOf reports whether a principal has lately tried to make the table.
func (t *Table) isAttemptOf(principal string) bool {
	return t.Reservation != nil && t.Reservation.Principal == principal && time.Now().UnixMilli() < t.Reservation.UntilMS
}

func (t *Table) isStaged() bool { return t.Reservation != nil && t.Reservation.Staged }

// isLive reports whether the table exists, or is about to, as far as the inventory knows.
func (t *Table) isLive() bool { return t.GoneMS == 0 && (!t.isStaged() || t.isReserved()) }

// holdsPlaces reports whether other tables must respect the table's places: whether it is live, or can be again.
func (t *Table) holdsPlaces() bool { return t.isLive() || t.isRecoverable() }

func (t *Table) hasName(catalogID string, id model.Ident) bool {
	return t.CatalogID == catalogID && t.Ident.Key() == id.Key()
}

func (t *Table) is(other *Table) bool {
	return t.UUID == other.UUID && t.hasName(other.CatalogID, other.Ident)
}

// vet notes the metadata file whose locations have just been seen.
func (t *Table) vet(file string, from source) {
	switch {
	case from == committed || from == created:
		t.AuthenticMS = time.Now().UnixMilli()
	case file != t.Vetted:
		t.AuthenticMS = 0
	}
	t.Vetted = file
}

func (t *Table) clone() *Table {
	copied := *t
	copied.Places = slices.Clone(t.Places)
	return &copied
}

// place returns the record's entry for exactly one directory, or nil.
func (t *Table) place(at location.Location) *Place {
	if index := slices.IndexFunc(t.Places, func(p Place) bool { return p.at == at }); index >= 0 {
		return &t.Places[index]
	}
	return nil
}

// placesWhere returns the directories of the places that pass a test.
func (t *Table) placesWhere(test func(Place) bool) (places location.Set) {
	for _, place := range t.Places {
		if test(place) {
			places = append(places, place.at)
		}
	}
	return places
}

func anyPlace(Place) bool { return true }

func (p Place) isProven() bool { return !p.Unproven }

// isOwn reports whether the table may write and delete in the place.
func (p Place) isOwn() bool { return !p.Unproven && p.Role != Added }

func (p Place) isDirectory() bool { return !p.Unproven && p.Role == Directory }

// holdsFiles reports whether opening the place to others would open the table's files.
func (p Place) holdsFiles() bool { return !p.Unproven && p.UnusedMS == 0 }

func (p Place) hasLapsed() bool {
	return p.UnusedMS != 0 && time.Since(time.UnixMilli(p.UnusedMS)) > unusedPlaceLifetime
}

// hasFilesIn leaves out the directories beneath one that files were added from: those files lie beside them.
func (t *Table) hasFilesIn(at location.Location) bool {
	return slices.ContainsFunc(t.Places, func(p Place) bool {
		return p.holdsFiles() && (at.Contains(p.at) || p.at.Contains(at) && (p.Role != Added || partitions.ReplaceAllString(at.Path, "") == p.at.Path))
	})
}

// securable names the table as grants do.
func (t *Table) securable(catalog string) model.Securable {
	kind := model.KindTable
	if t.Kind == model.KindView {
		kind = model.KindView
	}
	return model.Securable{Kind: kind, Catalog: catalog, Namespace: t.Ident.Namespace, Name: t.Ident.Name}
}
