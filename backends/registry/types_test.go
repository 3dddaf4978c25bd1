package registry

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"icebroker/internal/settings"
)

func TestEveryConnectionTypeCanBeOpenedAndDescribed(t *testing.T) {
	var federated []string
	for _, row := range Types {
		assert.NotEmpty(t, row.Label, row.Name)
		assert.NotEmpty(t, row.Summary, row.Name)
		if row.Federated {
			federated = append(federated, row.Name)
			assert.NotNil(t, row.open, row.Name)
		}
	}
	assert.ElementsMatch(t, settings.ConnectionTypes(), federated)
}
