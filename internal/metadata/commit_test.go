package metadata

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
)

func TestParseCommit(t *testing.T) {
	body := `{"identifier":{"namespace":["a","b"],"name":"t"},"requirements":[{"type":"assert-create"}],"updates":[
		{"action":"assign-uuid","uuid":"` + tableUUID + `"},{"action":"set-location","loc\u0061tion":"s3://b/1"},
		{"action":"set-properties","updates":{"write.data.path":"s3://b/2","write.object-storage.path":"s3://b/4","x":"y",
			"write.metadata.path":"s3://b/3"}},
		{"action":"set-properties","updates":{"write.folder-storage.p\u0061th":"s3://b/5"}},
		{"action":"set-location","location":"s3://b/6"},` + addSnapshot(1<<62+1, "") + `]}`
	c, err := ParseCommit([]byte(body))
	require.NoError(t, err)
	assert.Equal(t, body, string(c.Body))
	assert.Equal(t, []string{"a", "b"}, c.Namespace)
	assert.Equal(t, "t", c.Name)
	assert.Equal(t, []string{"assign-uuid", "set-location", "set-properties", "set-properties", "set-location", "add-snapshot"}, c.Actions())
	assert.Equal(t, []string{"s3://b/1", "s3://b/2", "s3://b/3", "s3://b/4", "s3://b/5", "s3://b/6"}, c.Locations())
	assert.True(t, c.IsTraceable())
	assert.Equal(t, tableUUID, c.AssignedUUID())
	assert.True(t, c.Creates() && c.NewLocation() != "")

	c, err = ParseCommit([]byte(`{"identifier":null,"updates":[]}`))
	require.NoError(t, err)
	assert.False(t, c.Creates() || c.NewLocation() != "")
	assert.Empty(t, c.Name+c.AssignedUUID())
}

func TestParseCommitRefuses(t *testing.T) {
	deep := strings.Repeat("[", MaxRequestDepth) + strings.Repeat("]", MaxRequestDepth)
	for body, message := range map[string]string{
		``:                                              "Malformed",
		`[]`:                                            "expected {",
		`{}`:                                            "updates is missing",
		`{"updates":[]} {}`:                             "Malformed",
		`{"updates":[],"updates":[]}`:                   "duplicate",
		`{"updates":[],"Updates":[]}`:                   "Ambiguous",
		`{"updates":[],"updateſ":[]}`:                   "Ambiguous",
		`{"updates":[],"x":` + deep + `}`:               "nests more than",
		"{\"updates\":[],\"x\":\"\xff\"}":               "UTF-8",
		`{"updates":[null]}`:                            "Invalid update",
		`{"updates":[],"identifier":{}}`:                "namespace is missing",
		commitBody(`{"type":"assert-x"}`):               "Unknown requirement type",
		commitBody("", `{"action":"x"}`):                "Unknown update action",
		commitBody("", `{"Action":"x"}`):                "action is missing",
		commitBody("", `{"action":"add-schema"}`):       "schema is missing",
		commitBody("", `{"action":"add-view-version"}`): "view-version is missing",
		commitBody("", `{"action":"assign-uuid","uuid":"x"}`):                                 "must be a UUID",
		commitBody("", `{"action":"remove-snapshots","snapshot-ids":[1.5]}`):                  "64-bit integer",
		commitBody("", `{"action":"set-location","location":"a","LOCATION":"b"}`):             "Ambiguous",
		commitBody("", `{"action":"set-location","location":"a","loc\u0061tion":"b"}`):        "duplicate",
		commitBody("", `{"action":"set-properties","updates":{},"updated":{}}`):               "Ambiguous",
		commitBody("", `{"action":"set-properties","updated":{"a":"b"}}`):                     `write "updates"`,
		commitBody("", `{"action":"remove-properties","removed":["a"]}`):                      `"removals"`,
		commitBody("", `{"action":"set-properties","updates":{"a":"b","a":"c"}}`):             "duplicate",
		commitBody("", `{"action":"set-properties","updates":{"write.data.path":["s3://"]}}`): "values are strings",
	} {
		_, err := ParseCommit([]byte(body))
		require.ErrorContains(t, err, message, body)
		assert.Equal(t, 400, fault.From(err).Kind.Status, body)
	}
}

func TestOutcome(t *testing.T) {
	base := newTable(t, 2, 1)
	sent := updates{appendOn(base, "main", 2), addColumn(`"int"`), chooseSchema, setProperty("a", "b")}
	landed := apply(t, base, sent...)
	later := apply(t, landed, appendOn(landed, "main", 3))
	onBranch := updates{appendOn(base, "b", 2)}
	branched := apply(t, base, onBranch...)
	for name, tc := range map[string]struct {
		doc             *Document
		commit          updates
		landed, unknown bool
	}{
		"not yet":                      {doc: base, commit: sent},
		"just now":                     {doc: landed, commit: sent, landed: true},
		"before another append":        {doc: later, commit: sent, landed: true},
		"before a rollback":            {doc: apply(t, landed, setRef("main", "branch", 1)), commit: sent, landed: true},
		"on a branch that moved on":    {doc: apply(t, branched, addSnapshot(3, `,"sequence-number":3,"parent-snapshot-id":2`), setRef("b", "branch", 3)), commit: onBranch, landed: true},
		"without a snapshot":           {doc: landed, commit: updates{setProperty("a", "b")}},
		"another snapshot has its id":  {doc: patched(t, landed, "snap-2.avro", "other.avro"), commit: sent},
		"only the snapshot is there":   {doc: branched, commit: updates{appendOn(base, "main", 2)}, unknown: true},
		"its property was overwritten": {doc: apply(t, landed, setProperty("a", "c")), commit: sent, unknown: true},
		"it has expired since":         {doc: apply(t, later, removeSnapshot(2)), commit: sent, unknown: true},
	} {
		t.Run(name, func(t *testing.T) {
			c := commitOf(t, "", tc.commit...)
			landed, err := tc.doc.Outcome(c)
			assert.Equal(t, tc.landed, landed)
			assert.Equal(t, tc.landed, hasLanded(tc.doc.JSON(), c))
			if tc.unknown {
				assert.ErrorIs(t, err, fault.StateUnknown)
			} else {
				assert.NoError(t, err)
			}
		})
	}
	newer := strings.Replace(string(later.JSON()), `"format-version":2`, `"format-version":4`, 1)
	assert.True(t, hasLanded([]byte(newer), commitOf(t, "", sent...)), "a remote catalog may hold a newer format")
	assert.False(t, hasLanded([]byte("{"), commitOf(t, "", sent...)))
}
