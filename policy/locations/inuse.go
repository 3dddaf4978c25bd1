package locations

import (
	"context"
	"slices"
	"strings"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

// RecordedDirectories returns what an upstream's record says of a table's directories, without reading any file.
func RecordedDirectories(sighting model.Sighting) []string {
	if end := strings.LastIndexByte(sighting.MetadataLocation, '/'); end > 0 {
		return append(slices.Clip(sighting.Directories), strings.TrimSuffix(sighting.MetadataLocation[:end], "/metadata"))
	}
	return sighting.Directories
}

// PlacesInUse returns the directories of a table's files as a pass finds them, former and added ones too, for a catalog
// that has no allowed locations yet. With an error, it returns those that it found before.
func PlacesInUse(ctx context.Context, state *State, read func(context.Context, string) ([]byte, error)) (location.Set, error) {
	found := findings{
		catalog: &Catalog{Definition: Definition{Catalog: &model.Catalog{}}}, state: state,
		known: namedPlaces(state.Location, state.Locations()[1:]), used: map[location.Location]bool{},
	}
	var err error
	if state.hasFiles(&Table{}) {
		var document *metadata.Document
		if document, err = metadata.Parse(state.Metadata); err == nil {
			_, err = metadata.ScanFiles(ctx, document, metadata.ScanMark{}, read, found.add)
		}
	}
	if err == nil && found.problem != "" {
		err = fault.Unprocessable.New("%s", found.problem)
	}
	return (&Table{Places: slices.Concat(found.known, found.places)}).placesWhere(anyPlace), err
}
