package native

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/internal/model"
)

func TestASurveyCrossesBatchesAndSightsGenericTables(t *testing.T) {
	f := newFixture(t, a)
	for i := range surveyBatch {
		_, err := f.Swap(f.ctx, create(model.KindTable, in(a, fmt.Sprint("t", i))))
		require.NoError(t, err)
	}
	generic := f.Driver.(backends.GenericTables)
	require.NoError(t, generic.CreateGeneric(f.ctx, a, &backends.GenericTable{Name: "nowhere", Format: "kafka"}))
	require.NoError(t, generic.CreateGeneric(f.ctx, a, &backends.GenericTable{Name: "z", Format: "csv", Location: "s3://lake/z"}))

	var found []model.Sighting
	for sighting, err := range f.Driver.(bridge.Surveyable).Records(backends.OpenGate).Survey(f.ctx, a) {
		require.NoError(t, err)
		found = append(found, sighting)
	}
	require.Len(t, found, surveyBatch+1)
	last := found[surveyBatch]
	require.Equal(t, model.Sighting{Ident: in(a, "z"), Kind: model.KindGenericTable, Fingerprint: last.Fingerprint, Directories: []string{"s3://lake/z"}}, last)
}
