package model

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAStoredPropertyThatIsIgnoredBlocksNoOtherChange(t *testing.T) {
	const key = "polaris.config.allow.unstructured.table.location"
	stored := &Catalog{Entity: Entity{Properties: map[string]string{key: "true"}}}
	changed := &Catalog{Entity: Entity{Properties: map[string]string{key: "true", "team": "sales"}}}
	assert.NoError(t, changed.CheckProperties(stored))
	changed.Properties[key] = "false"
	assert.ErrorContains(t, changed.CheckProperties(stored), key)
}
