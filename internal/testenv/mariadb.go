package testenv

import (
	"fmt"
	"os/exec"
	"sync/atomic"
)

// MariaDB is a server with Debian's character set and collation, which ignores case. It lets in root without a password.
type MariaDB struct {
	*Process
	Addr string // host:port

	port      string
	databases atomic.Int64
}

// SharedMariaDB returns the test binary's MariaDB. Tests keep apart with NewDatabase.
var SharedMariaDB = Shared(StartMariaDB)

// StartMariaDB starts MariaDB.
func StartMariaDB(t T) *MariaDB {
	t.Helper()
	Installed(t, "mariadb")
	port, dir := FreePort(t), TempDir(t)
	m := &MariaDB{Addr: Loopback(port), port: port}
	options := []string{"--no-defaults", "--datadir=" + dir + "/data", "--innodb-log-file-size=8M"}
	Command{
		Name: "mariadb-install-db", Dir: dir, Unprivileged: true,
		Args: append([]string{"mariadb-install-db"}, append(options, "--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve")...),
	}.Run(t)
	ping := m.client("SELECT 1")
	m.Process = Command{
		Name: "mariadb", Dir: dir, Unprivileged: true,
		Args: append([]string{"/usr/sbin/mariadbd"}, append(options,
			"--bind-address=127.0.0.1", "--port="+port, "--socket="+dir+"/socket", "--skip-name-resolve", "--character-set-server=utf8mb4")...),
		Ready: func() error { return exec.Command(ping[0], ping[1:]...).Run() },
	}.Start(t)
	return m
}

func (m *MariaDB) client(statement string) []string {
	return []string{"mariadb", "--no-defaults", "--host=127.0.0.1", "--port=" + m.port, "--user=root", "--execute", statement}
}

// NewDatabase creates an empty database and returns its name.
func (m *MariaDB) NewDatabase(t T) string {
	t.Helper()
	name := fmt.Sprintf("db%d", m.databases.Add(1))
	Command{Name: "mariadb", Args: m.client("CREATE DATABASE " + name)}.Run(t)
	return name
}
