package console

import (
	"crypto/rand"
	"fmt"
	"html/template"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"icebroker/backends/registry"
	"icebroker/broker/inspect"
	"icebroker/internal/model"
)

// The most that a page shows of text from an upstream.
const (
	maxTextLength = 2000
	maxRows       = 2000
)

var functions = template.FuncMap{
	"link": link, "pairs": pairs, "object": objectLink, "query": objectQuery, "child": inspect.Child, "button": newButton,
	"catalog": func(name string) model.Securable { return model.Securable{Kind: model.KindCatalog, Catalog: name} },
	"exact":   exact, "size": size, "clip": clip, "clock": clock, "label": label, "join": strings.Join, "properties": properties,
	"random": rand.Text, "float": func(n int64) float64 { return float64(n) },
}

var labels = map[string]string{
	"catalog": "Catalog", "namespace": "Namespace", "table": "Table", "view": "View", "generic": "Generic table", "policy": "Policy",
	"namespaces": "Namespaces", "tables": "Tables", "views": "Views", "generics": "Generic tables", "policys": "Policies",
	"principal": "Principal", "role": "Principal role", "catalog-role": "Catalog role",
	"spark": "Spark", "trino": "Trino", "flink": "Flink", "pyiceberg": "PyIceberg", "duckdb": "DuckDB",
}

// label is the name that people know a backend, a kind of object or an engine by.
func label(key any) string {
	if known, found := labels[fmt.Sprint(key)]; found {
		return known
	}
	for _, backendType := range registry.Types {
		if backendType.Name == fmt.Sprint(key) {
			return backendType.Label
		}
	}
	return fmt.Sprint(key)
}

func clock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05") }

func clip(text string) string {
	if len(text) <= maxTextLength {
		return text
	}
	return strings.ToValidUTF8(text[:maxTextLength], "") + "…"
}

func holds(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(strings.TrimSpace(part)))
}

// scaled writes a number to about three digits, in the largest unit that it fills. NaN stands for unknown.
func scaled(value, step float64, units ...string) string {
	if math.IsNaN(value) {
		return "–"
	}
	for ; math.Round(math.Abs(value)) >= step && len(units) > 1; units = units[1:] {
		value /= step
	}
	precision := math.Pow(10, min(2, max(0, 2-math.Floor(math.Log10(math.Abs(value))))))
	return strconv.FormatFloat(math.Round(value*precision)/precision, 'f', -1, 64) + units[0]
}

// exact writes a whole number with all its digits, in groups of three. NaN stands for unknown.
func exact(value float64) string {
	if math.IsNaN(value) {
		return "–"
	}
	digits := strconv.FormatFloat(value, 'f', 0, 64)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func count(value float64) string { return scaled(value, 1000, "", "k", "M", "B", "T") }

func size(value float64) string {
	return scaled(value, 1024, " B", " KiB", " MiB", " GiB", " TiB", " PiB")
}

func latency(seconds float64) string { return scaled(seconds*1000, 1000, " ms", " s") }

// fact is one row of a list of names and values.
type fact struct{ Name, Value string }

func properties(all map[string]string) (facts []fact) {
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if len(facts) == maxRows {
			return append(facts, fact{"…", fmt.Sprintf("and %d more", len(all)-maxRows)})
		}
		facts = append(facts, fact{key, all[key]})
	}
	return facts
}
