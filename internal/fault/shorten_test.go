package fault

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func TestAMessageKeepsItsEndsAndStaysShort(t *testing.T) {
	for _, long := range []any{strings.Repeat("語", 1<<20), []string{strings.Repeat("\x7f", 1<<20)}} {
		text := From(BadRequest.New("Property %q is not allowed", long)).Message
		assert.LessOrEqual(t, len(text), MaxMessageSize)
		assert.True(t, utf8.ValidString(text))
		assert.Regexp(t, `^Property .+\[…\].+ is not allowed$`, text)
	}
}
