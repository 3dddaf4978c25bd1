package locations

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

// nameMapping is the property that every engine sets when it adds files where they lie.
const nameMapping = "schema.name-mapping.default"

var (
	// partitions matches the directories that partitions add to a path: `day=2024-01-01`, or `2024/01/01`.
	partitions = regexp.MustCompile(`(/([^/]*=[^/]*|[0-9][0-9-]*))+$`)
	// entropy matches what the object-store layout adds: a binary hash, or an older one before the namespace and the table.
	entropy = regexp.MustCompile(`/([01]{4}/[01]{4}/[01]{4}/[01]{8}(/.*)?|[0-9a-f]{8}/[^/]+/[^/]+)$`)
)

func (s *State) takesAddedFiles() bool { return s.Properties[nameMapping] != "" }

// scan reads a table's new manifests, and records the directories of the files that lie outside its known places: those it
// had before the broker met it, and those of added files. If thorough, it also finds the former places that are now unused.
func (i *Inventory) scan(ctx context.Context, c *Catalog, t *Table, state *State, thorough bool, also func(*Table)) (*Table, error) {
	mark := t.ScanMark
	hasFormer := slices.ContainsFunc(t.Places, func(p Place) bool { return !p.Named && p.UnusedMS == 0 })
	found := findings{catalog: c, state: state, known: t.Places, used: map[location.Location]bool{}}
	document, err := metadata.InRoom(state.Metadata, metadata.Parse)
	if err == nil {
		if thorough = thorough && hasFormer && (t.NeedsScan || mark.Expired(document)); thorough {
			mark = metadata.ScanMark{}
		}
		mark, err = metadata.ScanFiles(ctx, document, mark, c.readAllowed, found.add)
	}
	if isPassing(ctx, err) {
		return nil, err
	}
	if err != nil {
		found.problem, thorough = "Its manifests cannot be read: "+fault.From(err).Message, false
	}
	isForgeable := false
	if len(found.places) > 0 {
		if found.places, err = c.narrow(ctx, t.Ident.Namespace, found.places, t); err != nil {
			return nil, err
		}
		past, err := i.provenanceOf(ctx, t, state)
		if err != nil {
			return nil, err
		}
		isForgeable = past.isForgeable
	}
	return i.amend(ctx, t, func(t *Table) {
		for _, place := range found.places {
			if t.place(place.at) == nil {
				place.Named, place.Unproven = false, place.Unproven || isForgeable || t.Exposed
				t.Places = append(t.Places, place)
			}
		}
		for index := range t.Places {
			switch place := &t.Places[index]; {
			case place.Named || found.used[place.at]:
				place.UnusedMS = 0
			case thorough && place.UnusedMS == 0 && slices.ContainsFunc(found.known, func(p Place) bool { return p.at == place.at }):
				place.UnusedMS = time.Now().UnixMilli()
			}
		}
		t.Scanned, t.ScanMark, t.Problem = state.MetadataLocation, mark, found.problem
		t.NeedsScan = t.NeedsScan && hasFormer && !thorough && found.problem == ""
		if also != nil {
			also(t)
		}
	})
}

// readAllowed skips a file outside the catalog's allowed locations, as a walk does a missing one.
func (c *Catalog) readAllowed(ctx context.Context, text string) ([]byte, error) {
	if at, err := location.Parse(text); err != nil || !c.allowed().Contains(at) {
		return nil, fault.NotFound.New("File %s is outside the allowed locations", text)
	}
	return c.Files.Read(ctx, text)
}

// readMetadata is readAllowed for a metadata file, and returns its JSON.
func (c *Catalog) readMetadata(ctx context.Context, file string) ([]byte, error) {
	content, err := c.readAllowed(ctx, file)
	if err != nil {
		return nil, err
	}
	if content, err = metadata.Decode(content); err != nil {
		return nil, err
	}
	// Callers take metadata that they cannot decode for damaged, so the wait for room comes here.
	return metadata.InRoom(content, func(document []byte) ([]byte, error) { return document, nil })
}

// findings gathers the places of the files that a scan visits.
type findings struct {
	catalog *Catalog
	state   *State
	known   []Place
	used    map[location.Location]bool
	places  []Place
	problem string
	// last is the directory of the previous file. The files of a manifest mostly share one.
	last string
}

func (f *findings) add(file string) {
	directory := file[:max(strings.LastIndexByte(file, '/'), 0)]
	if directory == f.last {
		return
	}
	f.last = directory
	at, err := location.Parse(directory)
	if err != nil {
		return
	}
	covered := slices.ContainsFunc(f.places, func(p Place) bool { return p.at.Contains(at) })
	for _, place := range f.known {
		if place.at.Contains(at) {
			f.used[place.at], covered = true, true
		}
	}
	if covered {
		return
	}
	place := f.placeOf(directory)
	f.places = slices.DeleteFunc(f.places, func(p Place) bool { return place.at.Contains(p.at) })
	if len(f.known)+len(f.places) >= maxPlaces {
		f.problem = fmt.Sprintf("Its files lie in more than %d directories, and only those are known", maxPlaces)
		return
	}
	f.places = append(f.places, place)
}

// placeOf guesses which directory was given to the table, from one that holds a file.
func (f *findings) placeOf(directory string) Place {
	place := Place{Role: DataPath}
	if f.state.takesAddedFiles() {
		place.Role = Added
	}
	path, isMetadata := strings.CutSuffix(directory, "/metadata")
	if isMetadata {
		place.Role = Directory
	} else if path = entropy.ReplaceAllString(path, ""); path == directory {
		path = entropy.ReplaceAllString(partitions.ReplaceAllString(path, ""), "")
	}
	at, err := location.Parse(path)
	if err != nil || at.Path == "" || f.catalog.sharedDirectoryIn(at, f.state.Ident.Namespace, "") != "" {
		path = directory
		at, _ = location.Parse(path)
	}
	place.Path, place.at = path, at
	return place
}

// ensureScanned scans a table whose manifests may name a place that its record lacks.
func (i *Inventory) ensureScanned(ctx context.Context, c *Catalog, t *Table, state *State) (*Table, error) {
	if t.Kind != model.KindTable || t.Scanned == state.MetadataLocation || !t.NeedsScan && !state.takesAddedFiles() {
		return t, nil
	}
	if state.Metadata == nil {
		whole, err := c.Load(ctx, t.Kind, t.Ident)
		if err != nil || whole.UUID != t.UUID {
			return t, err
		}
		state = whole
	}
	return i.scan(ctx, c, t, state, false, nil)
}

// hasFiles is false only for a view, and for a table without snapshots or former places.
func (s *State) hasFiles(t *Table) bool {
	return s.Kind == model.KindTable && (bytes.Contains(s.Metadata, []byte(`"snapshot-id"`)) || slices.ContainsFunc(t.Places, func(p Place) bool { return !p.Named }))
}
