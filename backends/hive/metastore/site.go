package metastore

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/net/html/charset"

	"icebroker/internal/settings"
)

// site holds the properties of a hive-site.xml.
type site map[string]string

func readSite(path string) (site, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("hive-site: %w", err)
	}
	defer file.Close()
	var document struct {
		XMLName    xml.Name `xml:"configuration"`
		Properties []struct {
			Name  string `xml:"name"`
			Value string `xml:"value"`
		} `xml:"property"`
	}
	decoder := xml.NewDecoder(file)
	decoder.CharsetReader = charset.NewReaderLabel
	if err := decoder.Decode(&document); err != nil {
		return nil, fmt.Errorf("hive-site %s is not a Hadoop configuration file: %w", path, err)
	}
	properties := site{}
	for _, property := range document.Properties {
		properties[strings.TrimSpace(property.Name)] = strings.TrimSpace(property.Value)
	}
	return properties, nil
}

var reference = regexp.MustCompile(`\$\{[^}]+\}`)

// get takes a name without its prefix: Hive 3 added metastore.* beside hive.metastore.*, and prefers it. A value may
// refer to other properties of the file.
func (s site) get(name string) string {
	return reference.ReplaceAllStringFunc(cmp.Or(s["metastore."+name], s["hive.metastore."+name]), func(found string) string {
		return cmp.Or(s[found[2:len(found)-1]], found)
	})
}

func (s site) enabled(name string) bool { return strings.EqualFold(s.get(name), "true") }

// catalog leaves out the usual default, which Hive 2 would not know by name.
func (s site) catalog() string {
	if name := s.get("catalog.default"); name != "hive" {
		return name
	}
	return ""
}

func (s site) transport() string {
	switch {
	case strings.EqualFold(cmp.Or(s.get("client.thrift.transport.mode"), s.get("server.thrift.transport.mode")), "http"):
		return settings.TransportHTTP
	case s.enabled("thrift.framed.transport.enabled"):
		return settings.TransportFramed
	}
	return settings.TransportBuffered
}
