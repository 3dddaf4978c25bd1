package testenv

// A Metastore is a Hive Metastore. It accepts any s3:// or s3a:// location without reaching for it.
type Metastore struct {
	*Process
	Addr string // host:port
	URI  string // thrift://host:port
}

// SharedMetastore returns the test binary's Hive Metastore 2.3.
var SharedMetastore = Shared(StartMetastore)

// StartMetastore starts Hive Metastore 2.3 with its default settings.
func StartMetastore(t T) *Metastore { return StartMetastoreWith(t) }

// StartMetastoreWith starts Hive Metastore 2.3 with settings such as "hive.txn.timeout=5s".
func StartMetastoreWith(t T, settings ...string) *Metastore {
	t.Helper()
	return MetastoreSetup{Settings: settings}.Start(t)
}

// A MetastoreSetup describes a Hive Metastore 2.3.
type MetastoreSetup struct {
	Settings []string
	// SQL runs on the metastore's Derby database before it listens.
	SQL []string
	// Log turns the notification log on.
	Log bool
}

// Start starts the metastore.
func (s MetastoreSetup) Start(t T) *Metastore {
	t.Helper()
	port, dir := FreePort(t), TempDir(t)
	classpath := []string{Installed(t, "metastore", "classes"), Installed(t, "metastore", "jars", "*")}
	if s.Log {
		classpath = append(classpath, Installed(t, "metastore-log", "jars", "*"))
		s.Settings = append([]string{"hive.metastore.transactional.event.listeners=org.apache.hive.hcatalog.listener.DbNotificationListener"}, s.Settings...)
	}
	// Tests that share a metastore can deadlock in its Derby, which by default looks for that only after 20 seconds.
	args := append(JVM(classpath...), "-Dderby.locks.deadlockTimeout=1")
	for _, setting := range s.Settings {
		args = append(args, "-D"+setting)
	}
	args = append(append(args, "Metastore", port, dir), s.SQL...)
	m := &Metastore{Addr: Loopback(port), URI: "thrift://" + Loopback(port)}
	m.Process = Command{Name: "metastore", Args: args, Dir: dir, Ready: Listening(m.Addr)}.Start(t)
	return m
}
