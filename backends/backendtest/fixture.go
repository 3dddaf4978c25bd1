package backendtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

const (
	table = model.KindTable
	view  = model.KindView

	schema = `{"type":"struct","schema-id":0,"fields":[{"id":1,"name":"id","required":false,"type":"long"}]}`

	// bigID is a snapshot id that a float64 cannot hold.
	bigID int64 = 1<<62 + 1
)

// fixture is one test's backend and namespace. Its methods call the backend the way the broker does.
type fixture struct {
	*require.Assertions
	t         *testing.T
	ctx       context.Context
	backend   backends.Backend
	lacks     []Feature
	namespace model.Namespace
}

func newFixture(t *testing.T, backend backends.Backend, lacks []Feature) *fixture {
	f := &fixture{Assertions: require.New(t), t: t, ctx: t.Context(), backend: backend, lacks: lacks}
	f.namespace = f.createNamespace(model.Namespace{randomName()})
	return f
}

func randomName() string { return "n" + strings.ToLower(rand.Text()[:10]) }

func (f *fixture) has(feature Feature) bool { return !slices.Contains(f.lacks, feature) }

func (f *fixture) id(name string) model.Ident { return model.Ident{Namespace: f.namespace, Name: name} }

func (f *fixture) createNamespace(namespace model.Namespace) model.Namespace {
	f.t.Helper()
	_, err := f.backend.CreateNamespace(f.ctx, namespace, map[string]string{})
	f.NoError(err, "creating %q", namespace)
	return namespace
}

func (f *fixture) tryCreate(kind model.Kind, id model.Ident, stage bool) (*backends.Object, error) {
	location, err := f.backend.NewLocation(f.ctx, id)
	if err != nil {
		return nil, err
	}
	fields := map[string]any{"name": id.Name, "schema": jsontext.Value(schema), "properties": map[string]string{"colour": "red"}}
	if kind == view {
		fields["view-version"] = jsontext.Value(viewVersion(1, "select 1 as id"))
	} else {
		fields["stage-create"] = stage
	}
	body, err := json.Marshal(fields)
	f.NoError(err)
	return f.backend.Create(f.ctx, kind, id, backends.CreateRequest{Body: body, Location: location, UUID: uuid.NewString(), Stage: stage})
}

func (f *fixture) create(kind model.Kind, id model.Ident) state {
	f.t.Helper()
	return f.state(f.tryCreate(kind, id, false))
}

func (f *fixture) load(kind model.Kind, id model.Ident) state {
	f.t.Helper()
	return f.state(f.backend.Load(f.ctx, kind, id, backends.LoadOptions{}))
}

func (f *fixture) commit(id model.Ident, commit *metadata.Commit) state {
	f.t.Helper()
	committed := f.state(f.backend.Commit(f.ctx, table, id, commit))
	if !f.has(CommitLocations) {
		return f.load(table, id)
	}
	return committed
}

// appended requires that a table has had exactly these appends, the latest last.
func (f *fixture) appended(s state, snapshots ...int64) {
	f.t.Helper()
	f.EqualValues(len(snapshots), s.LastSequence)
	if !f.has(History) {
		snapshots = snapshots[len(snapshots)-1:]
	}
	f.ElementsMatch(snapshots, s.snapshotIDs())
}

func (f *fixture) list(kind model.Kind, namespace model.Namespace) []string {
	f.t.Helper()
	return f.whole(f.backend.List(f.ctx, kind, namespace, backends.Page{}))
}

func (f *fixture) children(parent model.Namespace) []string {
	f.t.Helper()
	return f.whole(f.backend.ListNamespaces(f.ctx, parent, backends.Page{}))
}

func (f *fixture) whole(listing backends.Listing, err error) []string {
	f.t.Helper()
	f.NoError(err)
	f.Empty(listing.Next, "a listing that was not paged")
	return listing.Names
}

// absent requires exactly the error with which the broker hides an object, so that a caller cannot tell the two apart.
func (f *fixture) absent(kind model.Kind, id model.Ident) {
	f.t.Helper()
	_, err := f.backend.Load(f.ctx, kind, id, backends.LoadOptions{})
	f.Equal(model.Missing(kind, id), err)
	f.Equal(model.Missing(kind, id), f.backend.Exists(f.ctx, kind, id))
}

func (f *fixture) occupied(id model.Ident) bool {
	f.t.Helper()
	occupied, err := f.backend.Occupied(f.ctx, id)
	f.NoError(err)
	return occupied
}

// state is an object, read independently of the metadata package.
type state struct {
	*backends.Object `json:"-"`

	UUID           string            `json:"table-uuid"`
	ViewUUID       string            `json:"view-uuid"`
	Location       string            `json:"location"`
	Properties     map[string]string `json:"properties"`
	LastSequence   int64             `json:"last-sequence-number"`
	CurrentVersion int               `json:"current-version-id"`
	Snapshots      []struct {
		ID int64 `json:"snapshot-id"`
	} `json:"snapshots"`
	Refs map[string]struct {
		ID int64 `json:"snapshot-id"`
	} `json:"refs"`
}

func readState(object *backends.Object, err error) (state, error) {
	s := state{Object: object}
	if err == nil {
		err = json.Unmarshal(object.Metadata, &s)
	}
	return s, err
}

func (f *fixture) state(object *backends.Object, err error) state {
	f.t.Helper()
	s, err := readState(object, err)
	f.NoError(err)
	return s
}

func (s state) snapshotIDs() []int64 {
	var ids []int64
	for _, snapshot := range s.Snapshots {
		ids = append(ids, snapshot.ID)
	}
	return ids
}

// appendTo returns the commit that adds a snapshot to a branch of s, as an engine's append does.
func (s state) appendTo(branch string, id int64) *metadata.Commit {
	return parseCommit(s.appendBody(branch, id))
}

func (s state) appendBody(branch string, id int64) string {
	head := "null"
	if ref, ok := s.Refs[branch]; ok {
		head = fmt.Sprint(ref.ID)
	}
	return fmt.Sprintf(`{"requirements":[{"type":"assert-table-uuid","uuid":%q},{"type":"assert-ref-snapshot-id","ref":%q,"snapshot-id":%s}],
		"updates":[%s]}`, s.UUID, branch, head, s.appendUpdates(branch, id))
}

func (s state) appendUpdates(branch string, id int64) string {
	parent := ""
	if ref, ok := s.Refs["main"]; ok {
		parent = fmt.Sprintf(`"parent-snapshot-id":%d,`, ref.ID)
	}
	return fmt.Sprintf(`{"action":"add-snapshot","snapshot":{"snapshot-id":%[1]d,%[2]s"sequence-number":%[3]d,"timestamp-ms":%[4]d,
			"manifest-list":"%[5]s/metadata/snap-%[1]d.avro","summary":{"operation":"append"},"schema-id":0}},
		{"action":"set-snapshot-ref","ref-name":%[6]q,"type":"branch","snapshot-id":%[1]d}`,
		id, parent, s.LastSequence+1, time.Now().UnixMilli(), s.Location, branch)
}

func setColour(colour string) *metadata.Commit {
	return parseCommit(fmt.Sprintf(`{"requirements":[],"updates":[{"action":"set-properties","updates":{"colour":%q}}]}`, colour))
}

func parseCommit(body string) *metadata.Commit {
	commit, err := metadata.ParseCommit([]byte(body))
	if err != nil {
		panic(err) // the suite's own text
	}
	return commit
}

func viewVersion(id int, sql string) string {
	return fmt.Sprintf(`{"version-id":%d,"timestamp-ms":%d,"schema-id":0,"summary":{},"default-namespace":["db"],
		"representations":[{"type":"sql","dialect":"spark","sql":%q}]}`, id, time.Now().UnixMilli(), sql)
}
