package vending

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"

	"icebroker/internal/fault"
	"icebroker/internal/location"
)

// maxPolicyLength is the limit of AWS, MinIO and Alibaba alike.
const maxPolicyLength = 2048

// statement is one of a session policy, in the grammar that AWS and Alibaba share.
type statement struct {
	Effect    string
	Action    []string
	Resource  []string
	Condition map[string]map[string][]string `json:",omitempty"`
}

func allow(resources []string, actions ...string) statement {
	return statement{Effect: "Allow", Action: actions, Resource: resources}
}

func (s statement) whenLike(key string, patterns []string) statement {
	s.Condition = map[string]map[string][]string{"StringLike": {key: patterns}}
	return s
}

// encodePolicy writes ASCII, since STS refuses most other characters.
func encodePolicy(version string, statements []statement, dirs location.Set) (string, error) {
	encoded, err := marshal(struct {
		Version   string
		Statement []statement
	}{version, statements})
	var text strings.Builder
	for _, unit := range utf16.Encode([]rune(string(encoded))) {
		if unit < 0x7f {
			text.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	if text.Len() > maxPolicyLength {
		return "", tooManyPlaces(dirs)
	}
	return text.String(), err
}

// refuseWildcards is for the policy languages that have no way to write these characters as themselves.
func refuseWildcards(dirs location.Set) error {
	for _, dir := range dirs {
		if strings.ContainsAny(dir.Path, "*?$") {
			return fault.BadRequest.New("Location %s holds *, ? or $, which this store's policies would read as a pattern", dir)
		}
	}
	return nil
}

var notInSessionName = regexp.MustCompile(`[^\w.@-]`)

// sessionName shows the principal in the cloud's logs, in the 64 characters that AWS and Alibaba both accept.
// A name that had to change ends in a hash, which keeps principals apart.
func sessionName(principal string) string {
	const longest, hashLength = 64, 12
	name := "icebroker-" + principal
	plain := notInSessionName.ReplaceAllString(name, "_")
	if plain == name && len(name) <= longest {
		return name
	}
	sum := sha256.Sum256([]byte(principal))
	return plain[:min(len(plain), longest-hashLength-1)] + "-" + hex.EncodeToString(sum[:])[:hashLength]
}
