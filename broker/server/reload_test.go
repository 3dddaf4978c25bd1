package server

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/conf"
	"icebroker/internal/model"
	"icebroker/policy/directory"
)

const team = "principals: {ann: {}, bob: {}}\n"

// watchedFolder is a server on a folder of files. A test polls it itself, so it needs no clock.
type watchedFolder struct {
	*testing.T
	*watcher
	dir string
}

// watchFolder starts with team.yaml, whose principal ann the API has put in a role.
func watchFolder(t *testing.T) *watchedFolder {
	f := &watchedFolder{T: t, dir: t.TempDir()}
	f.write("server.yaml", "server: {data-dir: "+filepath.Join(f.dir, "data")+"}")
	f.write("team.yaml", team)
	load := func() (*conf.File, error) { return conf.Load(f.dir) }
	file, err := load()
	require.NoError(t, err)
	s, err := Open(t.Context(), file, io.Discard)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	f.watcher = newWatcher(s, load, file.Paths, configurationStamp(file.Paths))
	require.NoError(t, s.Broker.Authority().Edit(t.Context(), "", directory.Change{}, func(d *model.Directory) error {
		d.Memberships[madeThroughAPI] = ""
		return nil
	}))
	return f
}

var madeThroughAPI = model.Membership{Principal: "ann", PrincipalRole: model.ServiceAdminRole}

func (f *watchedFolder) write(name, text string) {
	require.NoError(f, os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600))
}

func (f *watchedFolder) after(polls int) *model.Directory {
	for range polls {
		f.poll(f.Context())
	}
	current, err := f.server.Broker.Authority().Directory(f.Context(), "")
	require.NoError(f, err)
	return current
}

func TestAnEmptiedFileRevokesNothing(t *testing.T) {
	f := watchFolder(t)
	for _, text := range []string{"", "# generated\n"} {
		f.write("team.yaml", text)
		require.Contains(t, f.after(2*lossPolls).Principals, "bob")
		_, err := f.load()
		require.ErrorContains(t, err, "team.yaml: there are no settings", "nor does a server start with it")
	}
	f.write("team.yaml", team)
	require.Contains(t, f.after(2).Memberships, madeThroughAPI)
}

func TestAFileThatIsBrieflyGoneOrCutShortLosesNoMembership(t *testing.T) {
	f := watchFolder(t)
	require.NoError(t, os.Remove(filepath.Join(f.dir, "team.yaml")))
	f.after(lossPolls - 1)
	f.write("team.yaml", "principals: {bob: {}}")
	f.after(lossPolls - 1)
	f.write("team.yaml", "principals: {ann: {}}  # bob has left")
	current := f.after(2)
	require.Contains(t, current.Memberships, madeThroughAPI)
	require.NotContains(t, current.Principals, "bob", "a revocation that can be undone does not wait")

	f.write("team.yaml", "principals: {}")
	require.NotContains(t, f.after(lossPolls+1).Principals, "ann")
}

func TestANewFileIsAppliedOnceItIsFilled(t *testing.T) {
	f := watchFolder(t)
	f.write("new.yaml", "")
	f.after(2)
	f.write("new.yaml", "principals: {cy: {}}")
	require.Contains(t, f.after(2).Principals, "cy")
}

func TestAFileIsAppliedOnceTheSecretThatItNamesArrives(t *testing.T) {
	f := watchFolder(t)
	f.write("new.yaml", `principals: {cy: {secret: "${file:secret}"}}`)
	require.NotContains(t, f.after(2*retryPolls).Principals, "cy")
	f.write("secret", "it came later")
	require.Contains(t, f.after(retryPolls).Principals, "cy")
	require.False(t, f.server.rejected.Load())
}
