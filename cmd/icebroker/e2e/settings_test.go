//go:build integration

package e2e

import (
	"encoding/json"

	"icebroker/broker/inspect/engines"
	"icebroker/internal/testenv"
)

// connect returns what `icebroker connect` tells a principal to give an engine.
func (b broker) connect(t testenv.T, engine, catalog, principal string, flags ...string) (settings engines.Settings) {
	t.Helper()
	output := b.Client(t, principal, secretOf(principal), append([]string{"connect", engine, catalog, "--json"}, flags...)...).Run(t)
	if err := json.Unmarshal([]byte(output), &settings); err != nil {
		t.Fatalf("%v in %s", err, output)
	}
	return settings
}

// javaSettings returns the properties of Iceberg Java's REST client, which Flink passes on.
func (b broker) javaSettings(t testenv.T, catalog, principal string) properties {
	settings := b.connect(t, "flink", catalog, principal).Properties
	settings["type"] = settings["catalog-type"]
	return settings
}

func (b broker) trinoSettings(t testenv.T, catalog, principal string) properties {
	return b.connect(t, "trino", catalog, principal, "--trino-version", "476").Properties
}
