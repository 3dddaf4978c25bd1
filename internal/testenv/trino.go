package testenv

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// Trino is a one-node Trino with the Iceberg connector. It believes any user name.
type Trino struct {
	*Process
	URL string
}

// StartTrino starts Trino with the properties of each catalog.
func StartTrino(t T, catalogs map[string]map[string]string) *Trino {
	t.Helper()
	home, port, dir := Installed(t, "trino"), FreePort(t), TempDir(t)
	trino := &Trino{URL: "http://" + Loopback(port)}
	must(t, os.Mkdir(filepath.Join(dir, "plugin"), 0o755))
	must(t, os.Symlink(filepath.Join(home, "iceberg"), filepath.Join(dir, "plugin", "iceberg")))
	for name, properties := range catalogs {
		writeProperties(t, dir, "etc/catalog/"+name+".properties", properties)
	}
	config := writeProperties(t, dir, "etc/config.properties", map[string]string{
		"node.environment": "test", "node.internal-address": "127.0.0.1", "node.bind-ip": "127.0.0.1",
		"http-server.http.port": port, "http-server.log.enabled": "false", "discovery.uri": trino.URL,
		"catalog.management": "dynamic", // or a catalog is unusable until the node has announced it
	})
	args := append(JVM(filepath.Join(home, "lib", "*")),
		"-Djdk.attach.allowAttachSelf=true", "-Djava.io.tmpdir="+dir, "-Dconfig="+config, "io.trino.server.TrinoServer")
	args[0] = filepath.Join(home, "env", "bin", "java")
	trino.Process = Command{Name: "trino", Args: args, Dir: dir, Ready: func() error {
		_, err := trino.As("probe").Ask("SELECT count(*) FROM system.runtime.nodes")
		return err
	}}.Start(t)
	return trino
}

func writeProperties(t T, dir, name string, properties map[string]string) string {
	var text strings.Builder
	for key, value := range properties {
		fmt.Fprintf(&text, "%s=%s\n", key, value)
	}
	return WriteFile(t, dir, name, text.String())
}

// A TrinoUser runs queries under one name.
type TrinoUser struct{ url, name string }

// As returns a user of this Trino.
func (t *Trino) As(name string) TrinoUser { return TrinoUser{t.URL, name} }

type trinoPage struct {
	NextURI string
	Data    [][]any
	Error   *struct{ FailureInfo *trinoFailure }
}

type trinoFailure struct {
	Type, Message string
	Cause         *trinoFailure
}

func (f *trinoFailure) Error() string {
	if f.Cause == nil {
		return f.Type + ": " + f.Message
	}
	return f.Type + ": " + f.Message + ": " + f.Cause.Error()
}

// Ask runs a statement and returns its rows, with spaces between the values.
func (u TrinoUser) Ask(sql string) (rows []string, err error) {
	page, err := u.fetch(http.MethodPost, u.url+"/v1/statement", strings.NewReader(sql))
	for ; err == nil; page, err = u.fetch(http.MethodGet, page.NextURI, nil) {
		for _, values := range page.Data {
			rows = append(rows, strings.TrimSuffix(fmt.Sprintln(values...), "\n"))
		}
		if page.Error != nil {
			return nil, page.Error.FailureInfo
		}
		if page.NextURI == "" {
			return rows, nil
		}
	}
	return nil, err
}

func (u TrinoUser) fetch(method, url string, body io.Reader) (page trinoPage, err error) {
	req, err := http.NewRequest(method, url, body)
	if err != nil {
		return page, err
	}
	req.Header.Set("X-Trino-User", u.name)
	resp, err := (&http.Client{Timeout: replyTimeout}).Do(req)
	if err != nil {
		return page, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return page, fmt.Errorf("trino: %s", resp.Status)
	}
	decoder := json.NewDecoder(resp.Body)
	decoder.UseNumber()
	err = decoder.Decode(&page)
	return page, err
}
