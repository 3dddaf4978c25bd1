//go:build integration

package upgradetest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/internal/testenv"
)

type release struct{ version, commit string }

// releases has a row for each release that changed what is stored, or how. No row is ever removed.
var releases = []release{
	{"0.1.0", "5163ae8bc2516ce4ea90eb432cc2698e010583f1"},
}

// program returns the path of the release's binary, which is built once and kept beside the installed servers.
func (r release) program(t *testing.T) string {
	cache := os.Getenv("ICEBROKER_CACHE")
	if cache == "" {
		home, err := os.UserHomeDir()
		require.NoError(t, err)
		cache = filepath.Join(home, ".cache", "icebroker")
	}
	cache, err := filepath.Abs(cache)
	require.NoError(t, err)
	binary := filepath.Join(cache, "icebroker-"+r.commit)
	if _, err := os.Stat(binary); err == nil {
		return binary
	}

	source := testenv.TempDir(t)
	unfinished := filepath.Join(cache, filepath.Base(source))
	testenv.Command{
		Name: "git archive, which needs a clone with its whole history", Dir: testenv.Root(),
		Args: []string{"git", "archive", "--output", filepath.Join(source, "source.tar"), r.commit},
	}.Run(t)
	testenv.Command{Name: "tar", Dir: source, Args: []string{"tar", "-xf", "source.tar"}}.Run(t)
	testenv.Command{Name: "go build", Dir: source, Args: []string{"go", "build", "-ldflags=-s -w", "-o", unfinished, "./cmd/icebroker"}}.Run(t)
	require.NoError(t, os.Rename(unfinished, binary))
	return binary
}
