package glue

import (
	"strings"
	"unicode/utf8"

	"icebroker/internal/model"
)

// Glue's documented limits, in characters.
const (
	maxName        = 255
	maxComment     = 255
	maxDescription = 2048
	maxLocation    = 2056
	maxType        = 131072
	maxViewText    = 409600
)

// isIllegal holds for the characters that Glue refuses in a single line of text.
func isIllegal(r rune) bool { return r < ' ' && r != '\t' || r == 0xFFFE || r == 0xFFFF }

// fits counts bytes, which are never fewer than Glue's characters.
func fits(text string, limit int) bool {
	return len(text) <= limit && !strings.ContainsFunc(text, isIllegal)
}

// shortened makes one line that fits. It is for text that Glue only displays.
func shortened(text string, limit int) string {
	return strings.Map(func(r rune) rune {
		if isIllegal(r) {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}

// isName reports whether a table or database could have a name.
func isName(name string) bool {
	return name != "" && utf8.RuneCountInString(name) <= maxName && !strings.ContainsFunc(name, isIllegal)
}

func isDatabase(namespace model.Namespace) bool { return len(namespace) == 1 && isName(namespace[0]) }
