package location

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSpellingsOfOnePlaceAreEqual(t *testing.T) {
	for canonical, spellings := range map[string][]string{
		"s3://b/wh/T":                        {"s3a://b/wh/T/", "S3N://B/wh/T//", "s3://b//wh///T"},
		"s3://b":                             {"s3://b/"},
		"file:///srv/a b%20":                 {"file:/srv/a b%20", "/srv/a b%20/", "file:////srv//a b%20", "/srv//a b%20"},
		"abfss://c@a.dfs.core.windows.net/t": {"abfs://c@a.dfs.core.windows.net/t", "wasbs://c@a.blob.core.windows.net/t", "abfss://c@a.blob.core.windows.net/t"},
	} {
		for _, spelling := range spellings {
			parsed, err := Parse(spelling)
			require.NoError(t, err)
			require.Equal(t, canonical, parsed.String())
		}
	}
}

func TestAmbiguousLocationsAreRefused(t *testing.T) {
	for _, text := range []string{
		"", "wh/t", "s3:wh", "s3:/b/t", "s3:///t", "http://b/t", "file://srv/t", "s3://b/a/../t", "s3://b/./t", "s3://b//../t",
		`s3://b/a\t`, "s3://b/a\n", "s3://b*/t", "s3://b/\xff", "s3://b/" + strings.Repeat("x", MaxLength),
	} {
		_, err := Parse(text)
		require.ErrorContains(t, err, "Invalid location", text)
	}
}

func TestNobodyChoosesADoubleSlash(t *testing.T) {
	for _, text := range []string{"s3://b//t", "s3://b/t//data", "file:////srv", "/srv//t"} {
		_, err := ParseExact(text)
		require.ErrorContains(t, err, "empty segment", text)
	}
	for _, text := range []string{"s3://b/t//", "s3://b", "file:///srv", "file:/srv", "/srv"} {
		_, err := ParseExact(text)
		require.NoError(t, err, text)
	}
}

func TestContainsStopsAtSegments(t *testing.T) {
	set, err := ParseSet("s3://b/wh/orders", "gs://whole")
	require.NoError(t, err)
	for text, want := range map[string]bool{
		"s3a://b/wh/orders": true, "s3://b/wh/orders/data": true, "gs://whole/t": true,
		"s3://b/wh/orders2": false, "s3://b/wh": false, "s3://b2/wh/orders": false, "gs://b/wh/orders": false,
	} {
		place, err := Parse(text)
		require.NoError(t, err)
		require.Equal(t, want, set.Contains(place), text)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"s3a://b/wh/t/", "file:/srv//x", "hdfs://nn:8020/a/../b", "/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(text)
		if err != nil || len(parsed.String()) > MaxLength {
			return
		}
		again, err := ParseExact(parsed.String())
		require.NoError(t, err)
		require.Equal(t, parsed, again)
		require.Equal(t, "/"+parsed.Path, path.Clean("/"+parsed.Path))
		if parent, found := parsed.Parent(); found {
			require.True(t, parent.Contains(parsed))
			require.False(t, parsed.Contains(parent))
		}
	})
}

func FuzzJoin(f *testing.F) {
	f.Add("a b", "a_b")
	f.Add("..", "../x*")
	f.Fuzz(func(t *testing.T, name, other string) {
		joined, err := Parse(Join("s3://b/wh/", name))
		require.NoError(t, err)
		require.Regexp(t, `^wh/[\w.-]+$`, joined.Path)
		require.Equal(t, name == other, Join("s3://b", name) == Join("s3://b", other))
	})
}
