package metadata

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Properties that this package acts on.
const (
	metadataPath        = "write.metadata.path"
	compressionCodec    = "write.metadata.compression-codec"
	deleteAfterCommit   = "write.metadata.delete-after-commit.enabled"
	previousVersionsMax = "write.metadata.previous-versions-max"
	versionHistorySize  = "version.history.num-entries"
	dropDialectAllowed  = "replace.drop-dialect.allowed"
)

// pathProperties send a table's files somewhere other than its location. The last two are older names of the first.
var pathProperties = []string{"write.data.path", metadataPath, "write.object-storage.path", "write.folder-storage.path"}

// IsPathProperty reports whether a table property names a folder for the table's files.
func IsPathProperty(name string) bool { return slices.Contains(pathProperties, name) }

// Summary is what access control needs to know of a table or a view. Properties is shared: do not change it.
type Summary struct {
	UUID, Location string
	Properties     map[string]string
}

var summaryRules = objectRules{
	required("location", aString), optional("table-uuid", aString), optional("view-uuid", aString), optional("properties", aStringMap),
}

// Summarize reads a Summary from table or view metadata of any format version, in one pass.
func Summarize(doc []byte) (Summary, error) {
	members, err := splitObject(doc)
	if err != nil {
		return Summary{}, illegalArgument("Invalid metadata: %v", err)
	}
	if err := checkTopLevel(members); err != nil {
		return Summary{}, err
	}
	return summarize(members), nil
}

// maxTopLevelMembers bounds what a cached document's index takes beyond its lists. The format defines about 25.
const maxTopLevelMembers = 10_000

func checkTopLevel(members *rawObject) error {
	if len(members.entries) > maxTopLevelMembers {
		return illegalArgument("Invalid metadata: it has more than %d members at the top level", maxTopLevelMembers)
	}
	seen := make(map[string]bool, len(members.entries))
	for _, member := range members.entries {
		if seen[member.key] {
			return illegalArgument("Invalid metadata: %s appears twice", member.key)
		}
		seen[member.key] = true
	}
	return summaryRules.check("metadata", members.get)
}

func summarize(members *rawObject) Summary {
	return Summary{
		UUID:       cmp.Or(members.text("table-uuid"), members.text("view-uuid")),
		Location:   members.text("location"),
		Properties: textMapOf(members.get("properties")),
	}
}

// Locations returns every folder that the table writes to: its location, then those that its properties name.
func (s Summary) Locations() []string {
	return append([]string{s.Location}, PropertyLocations(s.Properties)...)
}

// KeepsFiles reports whether a purge must leave the table's files. It reads gc.enabled as Iceberg Java does: anything
// but "true" is false.
func (s Summary) KeepsFiles() bool {
	value, set := s.Properties["gc.enabled"]
	return set && !isTrue(value)
}

// PropertyLocations returns the folders that table properties name.
func PropertyLocations(props map[string]string) []string {
	var locations []string
	for _, name := range pathProperties {
		if location, set := props[name]; set {
			locations = append(locations, location)
		}
	}
	return locations
}

// checkProperty refuses a value that would make later commits fail, here or in an engine.
func checkProperty(name, value string) error {
	count, err := strconv.ParseInt(value, 10, 32)
	switch name {
	case previousVersionsMax:
		if err != nil {
			return validationFailed("Table property %s must have integer value", name)
		}
	case "commit.retry.num-retries", "commit.retry.min-wait-ms", "commit.retry.max-wait-ms", "commit.retry.total-timeout-ms":
		if err != nil || count < 0 {
			return validationFailed("Table property %s must have non negative integer value", name)
		}
	case versionHistorySize:
		if err != nil || count <= 0 {
			return illegalArgument("%s must be positive but was %s", name, value)
		}
	case compressionCodec:
		if !strings.EqualFold(value, "gzip") && !strings.EqualFold(value, "none") {
			return illegalArgument("Invalid codec name: %s (%s must be gzip or none)", value, name)
		}
	}
	return nil
}

func intProperty(props map[string]string, name string, fallback int) int {
	if value, err := strconv.Atoi(props[name]); err == nil {
		return value
	}
	return fallback
}

func isTrue(value string) bool { return strings.EqualFold(value, "true") }
