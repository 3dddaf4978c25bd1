package hive

import (
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/stretchr/testify/require"

	"icebroker/backends/hivetable"
)

func TestTypesThatHiveCannotParse(t *testing.T) {
	for text, want := range map[string]bool{
		"bigint": false, "varchar(10)": false, "timestamp with local time zone": false, "struct<>": false,
		"map<string,array<struct<x y:decimal(9,2),größe:struct<a:int>>>>": false,

		"struct<user-agent:string>": true, "struct<a:b:string>": true, "array<struct<@type:int>>": true, "struct<a,b:int>": true,
		"struct<:int>": true, "struct<a>b:int>": true, "struct<sum(x):int>": true, "struct<count(1):int>": true,
	} {
		require.Equal(t, want, isUnparsable(&hms.FieldSchema{Type: text}), text)
	}
}

func FuzzNestedName(f *testing.F) {
	f.Add("user-agent")
	f.Add("")
	f.Fuzz(func(t *testing.T, name string) {
		require.False(t, isUnparsable(&hms.FieldSchema{Type: "struct<" + hivetable.NestedName(name) + ":int>"}))
	})
}
