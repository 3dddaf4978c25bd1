package conf

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

func write(t testing.TB, dir, name, text string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func loadText(t testing.TB, text string) (*File, error) {
	file, err := Load(write(t, t.TempDir(), "f.yaml", text))
	if file != nil {
		file.Paths = nil
	}
	return file, err
}

func mistakesOf(t *testing.T, text string) Mistakes {
	t.Helper()
	_, err := loadText(t, text)
	var mistakes Mistakes
	require.ErrorAs(t, err, &mistakes)
	return mistakes
}

const clean = `principals:
  etl: {secret: "0123", roles: [engineers]}
catalogs:
  lake:
    storage: {warehouse: "s3://lake/main", path-style-access: true}
    roles:
      readers:
        members: [engineers]
        grants:
          - {namespace: [sales], table: "007", privileges: [TABLE_READ_DATA]}
`

func TestSpellingsGiveTheSameResult(t *testing.T) {
	want, err := loadText(t, clean)
	require.NoError(t, err)
	require.Equal(t, settings.Secret("0123"), want.Principals["etl"].Secret)
	require.Equal(t, []Grant{{Namespace: model.Namespace{"sales"}, Table: "007", Privileges: []model.Privilege{"TABLE_READ_DATA"}}},
		want.Catalogs["lake"].Roles["readers"].Grants)

	change := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"CRLF":            change("\n", "\r\n"),
		"byte-order mark": "\ufeff" + clean,
		"lower case":      change("TABLE_READ_DATA", "table_Read_data", "true", "Yes"),
		"single values":   change("[sales]", "sales", "[engineers]", "engineers", "[TABLE_READ_DATA]", "TABLE_READ_DATA"),
		"bare digits":     change(`"0123"`, "0123", `"007"`, "007"),
		"documents":       "---\n" + change("catalogs:", "---\ncatalogs:") + "---\n",
		"anchors": "x-s3: &s3 {warehouse: s3://other, path-style-access: true}\n" +
			change("path-style-access: true", "<<: *s3", "roles: [engineers]", "roles: &team [engineers]", "members: [engineers]", "members: *team"),
	} {
		got, err := loadText(t, text)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestSecretsArriveIntact(t *testing.T) {
	const awkward = `a$b:c #d ${HOME} $$ "'\`
	dir := t.TempDir()
	t.Setenv("SECRET", awkward)
	secretFile := write(t, dir, "secret", "\ufeff"+awkward+"\r\n")
	for typed, want := range map[string]string{
		"${SECRET}": awkward, "${file:secret}": awkward, "${SECRET} #note": awkward, "pa$$w:o#rd$": "pa$$w:o#rd$", "1e3": "1e3",
		"0x1F": "0x1F", "12345678901234567890123": "12345678901234567890123", "'a: #b'": "a: #b", "$${SECRET}": "${SECRET}",
		"abc # note": "abc", "|\n      abc": "abc", "${stored}": settings.Masked,
	} {
		file, err := Load(write(t, dir, "f.yaml", "principals:\n  etl:\n    secret: "+typed+"\n"))
		require.NoError(t, err, typed)
		assert.Equal(t, want, string(file.Principals["etl"].Secret), typed)
		if typed == "${file:secret}" {
			assert.Equal(t, []string{filepath.Join(dir, "f.yaml"), secretFile}, file.Paths)
		}
	}
}

func TestMistypedSecretsAreRefusedAndNotShown(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	for _, typed := range []string{
		"etl:\n    secret: *hunter2", "etl:\n    secret: !hunter2", "etl:\n    secret: &hunter2", "etl:\n    secret: #hunter2",
		"etl:\n    secret: a #hunter2", "etl:\n    secret: a: hunter2", "etl:\n    secret: {hunter2}", "etl:\n    secret: @hunter2",
		"etl:\n    secret: 'hunter2", "etl:\n    secret: x${hunter2", "etl:\n    secret:hunter2", "etl:\n    secret: !!int hunter2",
		"etl: {secret: a,hunter2}", "etl: {secret:hunter2}", "etl: hunter2", "etl: {secret: ''}", "etl: {secret: ${SECRET}}",
		"etl: {}\nserver: {store: 'postgres://u:hunter2%@db/x', cache-size: '${SECRET}', secret-key: hunter2}",
	} {
		mistakes := mistakesOf(t, "principals:\n  "+typed+"\n")
		assert.NotContains(t, mistakes.Error(), "hunter2", typed)
		assert.Greater(t, mistakes[0].Line, 1, typed)
	}
}

func TestAllMistakesAreReportedAtOnce(t *testing.T) {
	t.Setenv("EMPTY", "")
	lines := [][2]string{
		{"server:"},
		{"  listen: 0.0.0.0:8181", "allow-plain-http"},
		{"  root-secret: ${NO_SUCH_VARIABLE}", "NO_SUCH_VARIABLE is not set"},
		{"  token-lifetime: 60", "like 500ms, 30s, 1h or 7d"},
		{"  secret-key: ${stored}", "must be given"},
		{"principals:"},
		{"  root: {}", "root-secret"},
		{"  etl:"},
		{"    roles: a, b", "write [a, b]"},
		{"  etl: {}", "also set on line 8"},
		{"catalogs:"},
		{"  lake:"},
		{"    storage:"},
		{"      warehose: s3://lake", "did you mean warehouse?"},
		{"    roles:"},
		{"      r:"},
		{"        grants:"},
		{"          - {privileges: [TABLE_READ_DAT]}", "did you mean TABLE_READ_DATA?"},
		{"          - {namespace: a.b, privileges: [TABLE_LIST]}", `[a, b] for nested namespaces, or ["a.b"]`},
		{"          - {table: a.t, privileges: [TABLE_LIST]}", "needs a namespace"},
		{"          - {namespace: a, table: '*', privileges: [TABLE_LIST]}", "no wildcards"},
		{"          - {namespace: a, table: '${EMPTY}', privileges: [TABLE_LIST]}", "EMPTY is empty"},
		{"          - {namespace: a, table: '', privileges: [TABLE_LIST]}", "whole namespace"},
		{"          - {namespace: [], privileges: [TABLE_LIST]}", "no levels"},
		{"          - {namespace: a, view: v, privileges: [TABLE_LIST]}", "cannot be granted on a view"},
		{"  legacy:", "hive catalog needs storage"},
		{"    connection: {type: hive, uri: 'thrift://hms:9083'}"},
		{"  a:"},
		{"    mounts:"},
		{"      x: {catalog: lak}", "did you mean lake?"},
		{"      y: {catalog: b}"},
		{"  b: {mounts: {z: {catalog: a}}}", "a → b → a"},
	}
	var text string
	want := map[int]string{}
	for i, line := range lines {
		if text += line[0] + "\r\n"; line[1] != "" {
			want[i+1] = line[1]
		}
	}
	mistakes := mistakesOf(t, text)
	require.Len(t, mistakes, len(want), mistakes.Error())
	for _, mistake := range mistakes {
		require.Contains(t, want, mistake.Line, mistake.String())
		assert.Contains(t, mistake.Message, want[mistake.Line])
	}
}

func TestSyntaxErrorsNameTheirCause(t *testing.T) {
	assert.ErrorContains(t, mistakesOf(t, "server:\n\tlisten: x"), "f.yaml:2: not valid YAML")
	assert.ErrorContains(t, mistakesOf(t, "#\nserver:\u00a0\n  listen: x"), "line 2 has a no-break space")
	assert.ErrorContains(t, mistakesOf(t, "server:\n  listen:\u00a0x"), "it has a no-break space")
}

func TestFilesMerge(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a.yaml", "owner: platform\n"+clean)
	write(t, dir, "b.yml", "owner: platform\ncatalogs: {lake: {roles: {writers: {members: [ops]}}}}")
	write(t, dir, "README.md", "not: [yaml")
	file, err := Load(dir)
	require.NoError(t, err)
	assert.Equal(t, []string{"readers", "writers"}, sortedKeys(file.Catalogs["lake"].Roles))
	assert.Contains(t, file.Paths, dir)

	write(t, dir, "c.yaml", "owner: sales\nprincipals: {etl: {secret: other}}")
	_, err = Load(dir)
	assert.ErrorContains(t, err, "c.yaml:1: owner: "+filepath.Join(dir, "a.yaml:1")+" names another owner")
	assert.ErrorContains(t, err, "c.yaml:2: principals.etl.secret: it is also set at "+filepath.Join(dir, "a.yaml:3"))
}

func TestLoadRealmNeedsOnlyItsOwnVariables(t *testing.T) {
	path := write(t, t.TempDir(), "f.yaml", `
owner: platform
server: {root-secret: "${UNSET}"}
principals: {top: {}}
realms:
  a: {root-secret: "${UNSET}", principals: {inner: {}}}
  b: {principals: {other: {secret: "${UNSET}"}}}`)
	for name, principal := range map[string]string{"": "top", model.DefaultRealm: "top", "a": "inner"} {
		realm, err := LoadRealm(name, path)
		require.NoError(t, err)
		assert.Equal(t, []string{principal}, sortedKeys(realm.Principals))
		assert.Equal(t, model.Owner("platform"), realm.Owner)
	}
	_, err := LoadRealm("c", path)
	assert.ErrorContains(t, err, `no realm "c"`)
}

func TestDefaults(t *testing.T) {
	file, err := loadText(t, "server: {data-dir: /srv/broker}")
	require.NoError(t, err)
	assert.Equal(t, Server{
		Listen: "127.0.0.1:8181", DataDir: "/srv/broker", AuditLog: "/srv/broker/audit.log",
		TokenLifetime: settings.Duration(time.Hour), MaxRequests: 4096,
	}, file.Server)
	builtIn := Default("/srv/broker")
	assert.Equal(t, file.Server, builtIn.Server)
	assert.Equal(t, "file:///srv/broker/lake", builtIn.Catalogs["lake"].Storage.Warehouse)
}

func TestLimits(t *testing.T) {
	repeat := func(format string) string {
		var text strings.Builder
		for i := range 300 {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	bomb := "x-m: &m [" + repeat(strings.Repeat("m", 500)+"%d, ") + "]\nx-r: &r {" + repeat("r%d: {members: *m}, ") +
		"}\ncatalogs: {" + repeat("c%d: {roles: *r}, ") + "}"
	for text, want := range map[string]string{
		"# nothing yet\n":                      "no settings",
		strings.Repeat("#", MaxSize+1):         "at most 8 MiB",
		bomb:                                   "at most 32 MiB",
		"server: &s {<<: [*s, *s]}":            "cannot merge a group into itself",
		"x-a: " + strings.Repeat("[", 100_000): "depth",
	} {
		assert.ErrorContains(t, mistakesOf(t, text), want)
	}
}

// Whatever loads must also survive being written and loaded again.
func FuzzLoad(f *testing.F) {
	f.Add(clean)
	f.Add("x-a: &a {secret: s}\nprincipals: {p: {<<: *a}}\ncatalogs: {c: {storage: {warehouse: /w}, properties: {'<<': '$${x}', k: ''}}}")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "file:") {
			t.Skip("it would read files outside the test's folder")
		}
		file, err := Load(write(t, dir, "in.yaml", text))
		if err != nil {
			require.NotEmpty(t, err.Error())
			return
		}
		requireRoundTrip(t, dir, &file.Realm)
	})
}

func requireRoundTrip(t *testing.T, dir string, realm *Realm) {
	written, err := Marshal(realm, nil)
	require.NoError(t, err)
	again, err := Load(write(t, dir, "out.yaml", string(written)))
	require.NoError(t, err, string(written))
	want := settings.Flatten(realm)
	for key, setting := range want {
		if setting.Secret {
			want[key] = settings.Setting{Text: settings.Masked, Secret: true}
		}
	}
	require.Equal(t, want, settings.Flatten(&again.Realm), string(written))
}
