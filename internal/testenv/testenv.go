// Package testenv starts real servers for tests and benchmarks. Each listens on a free loopback
// port, keeps its state in a temporary folder, and is killed when its owner ends.
//
// StartX gives the caller a server of its own. SharedX gives the one that the whole test binary
// shares, and needs Main. A Command starts a Process, a Proxy injects faults in front of a server,
// and a Scope owns servers outside a test.
//
// It imports no other package of the project.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// T is the part of testing.TB that owns a server. Outside a test, a Scope is one.
type T interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("testenv: %v", err)
	}
}

// root is the nearest folder with a go.mod, from where the process started.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Root returns the path of a file of the checkout in which the process started.
func Root(elem ...string) string { return filepath.Join(root, filepath.Join(elem...)) }

// SpecDir returns the folder of the OpenAPI documents and of Iceberg's metadata test files, which
// ICEBROKER_SPEC_DIR names, absolutely or from the checkout's root. Without it the test is skipped.
func SpecDir(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("ICEBROKER_SPEC_DIR")
	if dir == "" {
		t.Skip("ICEBROKER_SPEC_DIR is not set")
	}
	if !filepath.IsAbs(dir) {
		dir = Root(dir)
	}
	_, err := os.Stat(dir)
	must(t, err)
	return dir
}

var installed sync.Map

// Installed returns a path within a component's folder, after running its recipe
// testdata/services/<component>.sh if the cache lacks it.
func Installed(t T, component string, elem ...string) string {
	t.Helper()
	install, _ := installed.LoadOrStore(component, sync.OnceValues(func() (string, error) {
		var log strings.Builder
		cmd := exec.Command(Root("testdata", "install"), component)
		cmd.Stderr = &log
		dir, err := cmd.Output()
		if err != nil {
			return "", fmt.Errorf("installing %s: %w\n%s", component, err, &log)
		}
		return strings.TrimSpace(string(dir)), nil
	}))
	dir, err := install.(func() (string, error))()
	must(t, err)
	return filepath.Join(dir, filepath.Join(elem...))
}

// TempDir returns a new folder that is removed when t ends. Its path is short enough for a socket.
func TempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "icebroker-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// WriteFile writes a file into dir, making the folders that name asks for, and returns its path.
func WriteFile(t T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}
