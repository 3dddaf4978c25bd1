package backendtest

import (
	"context"
	"errors"
	"testing"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

func (f *fixture) surveyor() backends.Surveyor { return f.backend.Surveyor(backends.OpenGate) }

// survey returns the namespace's sightings by name.
func (f *fixture) survey() map[string]model.Sighting {
	f.t.Helper()
	found := map[string]model.Sighting{}
	for sighting, err := range f.surveyor().Survey(f.ctx, f.namespace) {
		f.NoError(err)
		f.NotContains(found, sighting.Ident.Name, "sighted twice")
		found[sighting.Ident.Name] = sighting
	}
	return found
}

func (f *fixture) sight(id model.Ident) model.Sighting {
	f.t.Helper()
	sighting, err := f.surveyor().Sight(f.ctx, id)
	f.NoError(err)
	return sighting
}

// examine requires that what has the name differs from the known fingerprint, and is then known by the new one.
func (f *fixture) examine(id model.Ident, known string) (state, string) {
	f.t.Helper()
	object, fingerprint, err := f.surveyor().Examine(f.ctx, f.survey()[id.Name], known)
	f.NoError(err)
	f.NotNil(object)
	f.NotEmpty(fingerprint)
	f.NotEqual(known, fingerprint)

	unchanged, same, err := f.surveyor().Examine(f.ctx, f.sight(id), fingerprint)
	f.NoError(err)
	f.Nil(unchanged)
	f.Equal(fingerprint, same)
	return f.state(object, nil), fingerprint
}

func testSurvey(f *fixture) {
	f.Empty(f.survey())
	kinds := map[string]model.Kind{"a": table, "b": table}
	if f.has(Views) {
		kinds["v"] = view
	}
	for name, kind := range kinds {
		created := f.create(kind, f.id(name))
		sighting := f.survey()[name]
		f.Equal(f.id(name), sighting.Ident)
		f.Equal(kind, sighting.Kind)
		f.Equal(sighting, f.sight(f.id(name)))
		f.Contains([]string{"", created.MetadataLocation}, sighting.MetadataLocation)
		if len(sighting.Directories) > 0 {
			f.Equal(created.Location, sighting.Directories[0])
		}
		examined, _ := f.examine(f.id(name), "")
		f.Equal(created.MetadataLocation, examined.MetadataLocation)
	}
	f.Len(f.survey(), len(kinds))
	for range f.surveyor().Survey(f.ctx, f.namespace) {
		break // an iterator that went on would panic
	}

	first, fingerprint := f.examine(f.id("a"), "")
	f.commit(f.id("a"), setColour("blue"))
	committed, fingerprint := f.examine(f.id("a"), fingerprint)
	f.Equal("blue", committed.Properties["colour"])

	f.NoError(f.backend.Drop(f.ctx, table, f.id("a"), false))
	f.create(table, f.id("a"))
	rebuilt, _ := f.examine(f.id("a"), fingerprint)
	f.NotEqual(first.UUID, rebuilt.UUID)
}

func testSurveyOfWhatIsGone(f *fixture) {
	f.create(table, f.id("t"))
	f.NoError(f.backend.Drop(f.ctx, table, f.id("t"), false))
	f.Empty(f.survey())
	f.Empty(f.sight(f.id("t")).Kind)

	missing := model.Namespace{randomName()}
	f.Empty(f.sight(model.Ident{Namespace: missing, Name: "t"}).Kind)
	var failures []error
	for _, err := range f.surveyor().Survey(f.ctx, missing) {
		failures = append(failures, err)
	}
	f.Len(failures, 1)
	f.True(fault.IsAbsent(failures[0]), "%v", failures[0])
}

// testSurveyPassesItsGate also shows that a failure never looks like an empty namespace or a free name.
func testSurveyPassesItsGate(f *fixture) {
	f.create(table, f.id("t"))
	errShut := errors.New("the gate is shut")
	shut := f.backend.Surveyor(func(context.Context, func(context.Context) error) error { return errShut })
	var failures []error
	for _, err := range shut.Survey(f.ctx, f.namespace) {
		failures = append(failures, err)
	}
	f.Equal([]error{errShut}, failures)
	_, err := shut.Sight(f.ctx, f.id("t"))
	f.ErrorIs(err, errShut)
	_, _, err = shut.Examine(f.ctx, f.sight(f.id("t")), "")
	f.ErrorIs(err, errShut)
}

// RunChanges is the part of Run that depends on whether the upstream keeps a log.
func RunChanges(t *testing.T, backend backends.Backend) { testChanges(newFixture(t, backend, nil)) }

func testChanges(f *fixture) {
	changes, err := f.surveyor().Changes(f.ctx, "")
	f.NoError(err)
	f.False(changes.Complete, "there was no cursor")
	expect := func(names ...string) {
		f.t.Helper()
		changes, err = f.surveyor().Changes(f.ctx, changes.Cursor)
		f.NoError(err)
		f.Equal(changes.Cursor != "", changes.Complete, "only an upstream with a log gives a cursor")
		if changes.Complete {
			for _, name := range names {
				f.Contains(changes.Names, f.id(name))
			}
		}
	}
	f.create(table, f.id("a"))
	f.create(table, f.id("b"))
	expect("a", "b")
	f.commit(f.id("a"), setColour("blue"))
	f.NoError(f.backend.Drop(f.ctx, table, f.id("b"), false))
	expect("a", "b")
	if f.has(Rename) {
		f.NoError(f.backend.Rename(f.ctx, table, f.id("a"), f.id("c")))
		expect("a", "c")
	}
}
