package settings

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Duration is a time.Duration that is written as "30s".
type Duration time.Duration

// Or returns the duration, or fallback if it is unset.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if d == 0 {
		return fallback
	}
	return time.Duration(d)
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if number, inDays := strings.CutSuffix(string(text), "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		parsed = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration; write it like 500ms, 30s, 1h or 7d", text)
	}
	*d = Duration(parsed)
	return nil
}

// Problem is one mistake in a group of settings.
type Problem struct {
	// Path holds the keys, and list indexes in decimal, that lead to the mistake.
	Path    []string
	Message string
}

// Problems collects mistakes, so that a file or a form can show them all at once.
type Problems []Problem

// Add records a mistake at a key, or in the group as a whole if key is empty.
func (p *Problems) Add(key, format string, args ...any) {
	problem := Problem{Message: fmt.Sprintf(format, args...)}
	if key != "" {
		problem.Path = []string{key}
	}
	*p = append(*p, problem)
}

// Nest records the mistakes of a group that lies at path.
func (p *Problems) Nest(inner Problems, path ...string) {
	for _, problem := range inner {
		*p = append(*p, Problem{slices.Concat(path, problem.Path), problem.Message})
	}
}
