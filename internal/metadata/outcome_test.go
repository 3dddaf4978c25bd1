package metadata

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheOutcomeOfAChangeOfLayout(t *testing.T) {
	const (
		column  = `{"id":1,"name":"id","required":false,"type":"long"}`
		onFirst = `{"type":"assert-current-schema-id","current-schema-id":0}`
		widen   = `{"action":"add-schema","schema":{"type":"struct","fields":[` + column + `,{"id":2,"name":"note","required":false,"type":"string"}]}},
			{"action":"set-current-schema","schema-id":-1}`
		partition = `{"action":"add-spec","spec":{"spec-id":1,"fields":[{"source-id":1,"field-id":1000,"name":"id","transform":"identity"}]}},
			{"action":"set-default-spec","spec-id":-1}`
		order = `{"action":"add-sort-order","sort-order":{"order-id":1,"fields":[{"source-id":1,"transform":"identity","direction":"asc","null-order":"nulls-first"}]}},
			{"action":"set-default-sort-order","sort-order-id":-1}`
		paint = `{"action":"set-properties","updates":{"colour":"blue"}}`
	)
	parse := func(requirements, updates string) *Commit {
		commit, err := ParseCommit([]byte(`{"requirements":[` + requirements + `],"updates":[` + updates + `]}`))
		require.NoError(t, err)
		return commit
	}
	create, err := ParseCreate([]byte(`{"name":"t","schema":{"type":"struct","fields":[` + column + `]}}`))
	require.NoError(t, err)
	base, err := NewTable(create, "s3://bucket/t", time.Now())
	require.NoError(t, err)

	for name, test := range map[string]struct {
		applied, requirements, updates string
		landed                         bool
	}{
		"schema":                       {widen, onFirst, widen, true},
		"partitioning":                 {partition, `{"type":"assert-default-spec-id","default-spec-id":0}`, partition, true},
		"sort order":                   {order, `{"type":"assert-default-sort-order-id","default-sort-order-id":0}`, order, true},
		"schema with a property":       {widen + "," + paint, onFirst, widen + "," + paint, true},
		"not applied":                  {paint, onFirst, widen, false},
		"a part is missing":            {widen, onFirst, widen + "," + paint, false},
		"another table":                {widen, onFirst + `,{"type":"assert-table-uuid","uuid":"6f1c1e0e-0000-4000-8000-000000000000"}`, widen, false},
		"a branch has moved":           {widen, onFirst + `,{"type":"assert-ref-snapshot-id","ref":"main","snapshot-id":7}`, widen, false},
		"it only asserts the schema":   {widen + "," + paint, onFirst, paint, false},
		"it would have left no trace":  {paint, onFirst, `{"action":"set-current-schema","schema-id":0}`, false},
		"it returns to the old schema": {widen, onFirst, `{"action":"set-current-schema","schema-id":0}`, false},
	} {
		doc, err := base.Apply(parse("", test.applied), "s3://bucket/t/metadata/0.metadata.json", time.Now())
		require.NoError(t, err, name)
		landed, err := Outcome(doc.JSON(), parse(test.requirements, test.updates))
		require.NoError(t, err, name)
		require.Equal(t, test.landed, landed, name)
	}
}
