package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestProgress(t *testing.T) {
	for name, c := range map[string]struct {
		terminal bool
		work     time.Duration
		want     string
	}{
		"a terminal's line is rewritten, and cleared at the end": {true, 700 * time.Millisecond, "\r\x1b[Kat a\\nb (0s)\r\x1b[Kat a\\nb (0s)\r\x1b[K"},
		"a log gets a line a minute":                             {false, 150 * time.Second, "at a\\nb (60s)\nat a\\nb (120s)\n"},
		"short work leaves nothing in a log":                     {false, 59 * time.Second, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			var shown strings.Builder
			stop := printer{&shown, c.terminal}.progress(func() string { return "at a\nb" })
			time.Sleep(c.work)
			stop()
			assert.Equal(t, c.want, shown.String(), name)
		})
	}
}
