package model

import (
	"maps"

	"icebroker/internal/settings"
)

// Annotations are what a Hive Metastore or Glue holds about a table or view beside its metadata file, and forgets when it
// is dropped.
type Annotations struct {
	Owner string `json:"owner,omitempty"`
	// OwnerType is USER, ROLE or GROUP, in a metastore that tells them apart.
	OwnerType   string                       `json:"owner-type,omitempty"`
	Description string                       `json:"description,omitempty"`
	Retention   int32                        `json:"retention,omitzero"`
	Parameters  map[string]string            `json:"parameters,omitempty"`
	Columns     map[string]ColumnAnnotations `json:"columns,omitempty"` // by lower-case name

	// The classes with which Hive itself reads the table.
	InputFormat     string            `json:"input-format,omitempty"`
	OutputFormat    string            `json:"output-format,omitempty"`
	SerDe           string            `json:"serde,omitempty"`
	SerDeParameters map[string]string `json:"serde-parameters,omitempty"`
}

// ColumnAnnotations are those of one top-level column.
type ColumnAnnotations struct {
	Comment    string            `json:"comment,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
}

// Masked returns a copy without the values that look like secrets, or nil for nil.
func (a *Annotations) Masked() *Annotations {
	if a == nil {
		return nil
	}
	masked := *a
	for _, parameters := range []*map[string]string{&masked.Parameters, &masked.SerDeParameters} {
		*parameters = maps.Clone(*parameters)
		for key := range *parameters {
			if IsSecretProperty(key) {
				(*parameters)[key] = settings.Masked
			}
		}
	}
	return &masked
}
