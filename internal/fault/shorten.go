package fault

import (
	"fmt"
	"strings"
)

// MaxMessageSize bounds a message, which may repeat a caller's text and is then sent, logged and stored.
const MaxMessageSize = 8 << 10

// Shorten returns a text of at most limit bytes, by leaving out the middle of a longer one. The end of a message often
// holds its reason or its remedy.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const gap = "[…]"
	kept := (limit - len(gap)) / 2
	return strings.ToValidUTF8(text[:kept], "") + gap + strings.ToValidUTF8(text[len(text)-kept:], "")
}

// message shortens each text before it is formatted, because quoting can make one four times as long.
func message(format string, args ...any) string {
	for i, arg := range args {
		if text, ok := arg.(string); ok && len(text) > MaxMessageSize {
			args[i] = Shorten(text, MaxMessageSize)
		}
	}
	return Shorten(fmt.Sprintf(format, args...), MaxMessageSize)
}
