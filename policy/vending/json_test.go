package vending

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2/google/downscope"
)

// A policy's length is limited, and a grant's tag is in clients' ETags, so the exact bytes matter.
func TestMarshalAgreesWithTheStandardLibrary(t *testing.T) {
	const text = "a<b>&\"\\ é\u2028😀"
	for _, value := range []any{
		[]statement{allow([]string{text}, "s3:GetObject"), allow([]string{"b"}, "s3:ListBucket").whenLike("s3:prefix", []string{text})},
		downscope.AccessBoundaryRule{AvailablePermissions: []string{"p"}, Condition: &downscope.AvailabilityCondition{Expression: text}},
		map[string]any{"z": 900, "config": map[string]string{"b": text, "a": "", "c": "1"}, "storage-credentials": []Credential{}},
	} {
		want, err := json.Marshal(value)
		require.NoError(t, err)
		got, err := marshal(value)
		require.NoError(t, err)
		require.Equal(t, string(want), string(got))
	}
}
