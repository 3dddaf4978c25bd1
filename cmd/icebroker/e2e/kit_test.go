//go:build integration

package e2e

import (
	"encoding/json"
	"flag"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/testenv"
)

var kitTests = flag.String("kit", "", "run only the compatibility kit's tests that this regular expression matches")

var wholeKit = flag.Bool("every-backend", false, "also run the compatibility kit on the backends that CI leaves out")

// A kitRun says what a backend can represent, and how many tests the kit skips for what it cannot.
// docs/testing.md lists them.
type kitRun struct {
	nested, dots, slashes bool
	skips                 int
	// onRequest keeps a run out of CI, for the time that it takes.
	onRequest bool
}

var kitRuns = map[string]kitRun{
	"native": {nested: true, dots: true, slashes: true, skips: 5},
	"hive":   {skips: 11},
	"rest":   {nested: true, slashes: true, skips: 7},

	"glue":     {dots: true, slashes: true, skips: 7, onRequest: true},
	"postgres": {nested: true, slashes: true, skips: 7},
	"mariadb":  {nested: true, slashes: true, skips: 7, onRequest: true},
}

func TestIntegrationCompatibilityKit(t *testing.T) {
	kit := testenv.Java(t, "java/CompatibilityKit.java").Dialog(t)
	onEach(t, slices.Sorted(maps.Keys(kitRuns)), func(t *testing.T, catalog string) {
		if kitRuns[catalog].onRequest && !*wholeKit {
			t.Skip("run by `make kit`")
		}
		var b broker
		if pointerCatalogs[catalog] != nil {
			b = pointerBroker(t, catalog)
		} else {
			b = sharedBroker(t)
		}
		// With keys of its own: the kit replaces tables at new locations, and writes there before it commits.
		run, settings := kitRuns[catalog], merged(b.javaSettings(t, catalog, "etl"), testenv.SharedMinIO(t).Properties())
		delete(settings, "header.X-Iceberg-Access-Delegation")
		settings["rest.client.max-retries"] = "1" // one test earns a 500, and five backoffs take half a minute
		results, err := kit.Ask(toJSON(t, map[string]any{
			"properties": settings, "location": testenv.SharedMinIO(t).Location(catalog),
			"nested": run.nested, "dots": run.dots, "slashes": run.slashes, "include": ".*(" + *kitTests + ").*",
			// It moves a metadata file away and expects a load to notice. Those files are cached.
			"exclude": []string{"testLoadTableWithMissingMetadataFile"},
		}))
		require.NoError(t, err)

		byStatus := map[string][]string{}
		for _, line := range results {
			var result struct{ Name, Status, Detail string }
			require.NoError(t, json.Unmarshal([]byte(line), &result))
			byStatus[result.Status] = append(byStatus[result.Status], result.Name)
			if result.Status == "FAILED" {
				t.Errorf("%s: %s", result.Name, result.Detail)
			}
		}
		t.Logf("passed: %d; skipped: %v", len(byStatus["SUCCESSFUL"]), byStatus["ABORTED"])
		if *kitTests == "" {
			assert.Len(t, byStatus["ABORTED"], run.skips)
			assert.Greater(t, len(results), 150)
		}
	})
}
