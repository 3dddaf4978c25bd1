package backendtest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// Appender tries one append. It returns the value of "append" in its snapshot's summary, or none if it lost a race.
type Appender func() (marks []string, err error)

// RunBeside appends to an empty table through the backend while an engine appends to it directly, and checks that
// the history holds exactly the acknowledged snapshots.
func RunBeside(t *testing.T, backend backends.Backend, id model.Ident, engine Appender) {
	const rounds = 20
	f := &fixture{Assertions: require.New(t), t: t, ctx: t.Context(), backend: backend}
	acknowledged, err := engine() // which also writes the manifests that our snapshots share
	f.NoError(err)

	var took time.Duration
	for round := range rounds {
		var theirs []string
		var rival errgroup.Group
		delay := took * time.Duration(round%10) / 10 // so that our commit meets each stage of theirs
		rival.Go(func() (err error) {
			defer func(start time.Time) { took = time.Since(start) }(time.Now())
			theirs, err = engine()
			return err
		})
		time.Sleep(delay)
		ours, err := f.appendMarked(id)
		f.NoError(errors.Join(err, rival.Wait()))
		acknowledged = slices.Concat(acknowledged, ours, theirs)
	}
	f.Greater(len(acknowledged), rounds, "one writer must win each round")

	var marks []string
	for _, snapshot := range snapshotsOf(f.load(table, id)) {
		marks = append(marks, snapshot.Summary["append"])
	}
	t.Logf("the order of the commits: %.4s", marks)
	f.ElementsMatch(acknowledged, marks)
}

type markedSnapshot struct {
	ManifestList string            `json:"manifest-list"`
	Summary      map[string]string `json:"summary"`
}

func snapshotsOf(s state) []markedSnapshot {
	var doc struct {
		Snapshots []markedSnapshot `json:"snapshots"`
	}
	_ = json.Unmarshal(s.Metadata, &doc) // readState has parsed it
	return doc.Snapshots
}

// appendMarked adds a snapshot with the same files as its parent, which an engine can build on.
func (f *fixture) appendMarked(id model.Ident) ([]string, error) {
	base, err := readState(f.backend.Load(f.ctx, table, id, backends.LoadOptions{}))
	if err != nil {
		return nil, err
	}
	snapshots, number := snapshotsOf(base), base.LastSequence+1
	mark := fmt.Sprint("#", number)
	body := strings.NewReplacer(
		fmt.Sprintf("%s/metadata/snap-%d.avro", base.Location, number), snapshots[len(snapshots)-1].ManifestList,
		`"operation":"append"`, fmt.Sprintf(`"operation":"append","append":%q`, mark),
	).Replace(base.appendBody("main", number))
	if _, err = f.backend.Commit(f.ctx, table, id, parseCommit(body)); errors.Is(err, fault.CommitFailed) {
		return nil, nil
	}
	return []string{mark}, err
}
