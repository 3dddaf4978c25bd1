package moving

import (
	"cmp"
	"context"
	"maps"
	"path"
	"strconv"
	"strings"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/policy/locations"
)

// registration returns what the destination is sent, and notes the source's annotations in f.
func (p pair) registration(ctx context.Context, f *Forward, last *locations.State) (request backends.RegisterRequest, _ error) {
	annotations, err := backends.AnnotationsOf(ctx, p.source.Backend, f.hidden())
	if err == nil && annotations != nil {
		f.Annotations, err = annotations, leaveOutCopies(annotations, last)
	}
	if err != nil {
		return request, err
	}
	request = backends.RegisterRequest{MetadataLocation: last.MetadataLocation, Annotations: f.Annotations}
	if copies, err := p.copiesMetadata(ctx, f); err != nil || !copies {
		return request, err
	}
	// Iceberg takes the number before a hyphen for the file's version.
	directory, name := path.Split(last.MetadataLocation)
	version, _, _ := strings.Cut(name, "-")
	if _, err := strconv.Atoi(version); err != nil {
		version = "00000"
	}
	request.MetadataLocation = directory + version + "-" + strings.TrimPrefix(f.Hidden, hiddenPrefix) + ".metadata.json"
	if err = p.destination.Files.Create(ctx, request.MetadataLocation, last.Metadata); fault.Is(err, fault.AlreadyExists) {
		err = nil // an earlier attempt wrote it
	}
	return request, err
}

// copiesMetadata reports whether the destination needs a metadata file of its own. A remote catalog cannot unregister a view,
// and may delete the file of one that is dropped, as Polaris does by default.
func (p pair) copiesMetadata(ctx context.Context, f *Forward) (bool, error) {
	capabilities, err := p.source.Backend.Capabilities(ctx)
	return f.From.Kind == model.KindView && capabilities.Purges, err
}

// leaveOutCopies removes what only repeats the metadata, because that may have changed by the time the table comes back.
func leaveOutCopies(a *model.Annotations, state *locations.State) error {
	maps.DeleteFunc(a.Parameters, func(key, value string) bool {
		return state.Properties[key] == value || key == "external.table.purge" && state.Properties["gc.enabled"] == value
	})
	if strings.HasPrefix(state.Properties["comment"], a.Description) {
		a.Description = ""
	}
	if len(a.Columns) == 0 {
		return nil
	}
	document, err := metadata.Parse(state.Metadata)
	if err != nil {
		return err
	}
	schema, err := document.Schema()
	if err != nil {
		return err
	}
	for _, field := range schema.Fields {
		name := strings.ToLower(field.Name)
		if column, found := a.Columns[name]; found && strings.HasPrefix(*cmp.Or(field.Doc, new("")), column.Comment) {
			a.Columns[name] = model.ColumnAnnotations{Parameters: column.Parameters}
		}
	}
	return nil
}
