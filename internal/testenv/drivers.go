package testenv

import "strings"

// JVM returns the start of a java command line, tuned for a short life on few cores.
func JVM(classpath ...string) []string {
	return []string{
		"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx2g",
		"-Djava.net.preferIPv4Stack=true", "-Duser.timezone=UTC", "-cp", strings.Join(classpath, ":"),
	}
}

// Python returns the command that runs a script, named from the checkout's testdata folder, with
// PyIceberg and DuckDB installed.
func Python(t T, script string, args ...string) Command {
	t.Helper()
	return Command{
		Name: script,
		Args: append([]string{Installed(t, "python", "env", "bin", "python"), Root("testdata", script)}, args...),
		Env:  []string{"PYTHONUNBUFFERED=1"},
	}
}

// Java returns the command that runs a source file, named from the checkout's testdata folder, with
// Iceberg Java (REST, Hive, Hadoop and JDBC catalogs; S3), its test jars and JUnit on the classpath.
func Java(t T, source string, args ...string) Command {
	t.Helper()
	return javaWith(t, nil, source, args...)
}

func javaWith(t T, jars []string, source string, args ...string) Command {
	t.Helper()
	jvm := JVM(append(jars, Installed(t, "iceberg", "jars", "*"), Installed(t, "spark", "jars", "*"))...) // Spark brings Hive and Hadoop
	return Command{Name: source, Args: append(append(jvm, Root("testdata", source)), args...)}
}
