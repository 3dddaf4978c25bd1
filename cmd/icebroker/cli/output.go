package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"icebroker/internal/settings"
)

// colour is the parameter of an ANSI escape sequence.
type colour string

const (
	plain  colour = ""
	bold   colour = "1"
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

// printer writes lines for people, in colour only on a terminal.
type printer struct {
	io.Writer
	terminal bool
}

func newPrinter(out io.Writer) printer {
	file, isFile := out.(*os.File)
	return printer{out, isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"}
}

// line prints one line. Names and properties come from other people, so control characters are spelled out.
func (p printer) line(c colour, format string, args ...any) {
	text := printable(fmt.Sprintf(format, args...))
	if c != plain && p.terminal && os.Getenv("NO_COLOR") == "" {
		text = "\x1b[" + string(c) + "m" + text + "\x1b[0m"
	}
	_, _ = io.WriteString(p, text+"\n")
}

func (p printer) blank() { p.line(plain, "") }

// table aligns the lines that fill prints at their tabs.
func (p printer) table(fill func(row printer)) error {
	columns := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	fill(printer{Writer: columns})
	return columns.Flush()
}

func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\t' {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func (p printer) error(err error) {
	lines := strings.Split(err.Error(), "\n")
	p.line(red, "icebroker: %s", lines[0])
	for _, text := range lines[1:] {
		p.line(plain, "%s", text)
	}
}

func (p printer) json(value any) error {
	encoded, err := json.Marshal(value, settings.JSONOptions, jsontext.EscapeForHTML(false), jsontext.WithIndent("  "))
	if err == nil {
		_, err = p.Write(append(encoded, '\n'))
	}
	return err
}

// progress shows status, once the work has taken a moment, until stop is called. A terminal's line is rewritten. Anything
// else is a log, such as that of a pod or a CI job, and gets a line a minute.
func (p printer) progress(status func() string) (stop func()) {
	interval, clearLine, lineEnd := time.Minute, "", "\n"
	if p.terminal {
		interval, clearLine, lineEnd = 300*time.Millisecond, "\r\x1b[K", ""
	}
	done, started := make(chan struct{}), time.Now()
	var shown sync.WaitGroup
	shown.Go(func() {
		for {
			select {
			case <-done:
				if p.terminal {
					_, _ = io.WriteString(p, clearLine)
				}
				return
			case <-time.After(interval):
				_, _ = fmt.Fprintf(p, "%s%s (%ds)%s", clearLine, printable(status()), int(time.Since(started).Seconds()), lineEnd)
			}
		}
	})
	return func() {
		close(done)
		shown.Wait()
	}
}

// count is a number with its noun, as in "2 grants".
func count(number int, noun string) string {
	if number != 1 {
		noun += "s"
	}
	return strconv.Itoa(number) + " " + noun
}
