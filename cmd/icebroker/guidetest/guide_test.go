package guidetest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/testenv"
)

// A step is one thing that a guide tells its reader to do: save a file, or run commands.
type step struct {
	line     int            // in the page
	file     string         // if set, text is saved under this name and not run
	text     string         // a file's content, or commands for the shell
	exitCode int            // with which the commands should end
	shown    string         // the output that the guide shows
	output   *regexp.Regexp // matches shown; nil if the guide shows none
}

var (
	fence     = regexp.MustCompile("(?m)^[ >]*(```|~~~)")
	block     = regexp.MustCompile("(?ms)^(<!-- not run: \\S[^\n]* -->\n)?```(\\w*)\n(.*?)^```$")
	fileName  = regexp.MustCompile(`^# ([\w-]+\.(?:yaml|py))\n`)
	prompt    = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n`)
	exitsWith = regexp.MustCompile(`# exits with (\d+)$`)
	serve     = regexp.MustCompile(`(?m)^.*\bicebroker serve\b.*$`)

	onlyServers = regexp.MustCompile(`\A(.*\bicebroker serve\b.* &\n)+\z`)
)

func guides(t *testing.T) []string {
	pages, err := filepath.Glob(testenv.Root("docs", "guides", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	return append(pages, testenv.Root("docs", "quickstart.md"))
}

// parse returns a page's steps. It refuses any block of code that would escape the test without saying why.
func parse(page string) (steps []step, err error) {
	blocks := block.FindAllStringSubmatchIndex(page, -1)
	if len(fence.FindAllString(page, -1)) != 2*len(blocks) {
		return nil, errors.New("every block of code must be closed, and start a line with ``` and one word")
	}
	for _, at := range blocks {
		excused, language, text := at[2] >= 0, page[at[4]:at[5]], page[at[6]:at[7]]
		line := 1 + strings.Count(page[:at[6]], "\n")
		switch name := fileName.FindStringSubmatch(text); {
		case excused:
		case language == "sh":
			steps = append(steps, step{line: line, text: text})
		case language == "console" && strings.HasPrefix(text, "$ "):
			steps = append(steps, parseTranscript(line, text)...)
		case name != nil && (language == "yaml" || language == "python"):
			steps = append(steps, step{line: line, file: name[1], text: text})
		default:
			return nil, fmt.Errorf("line %d: make this an sh or console block or a named file, or put <!-- not run: REASON --> above it", line)
		}
	}
	for _, step := range steps {
		// A reader pastes a block whole, and a command after the server's would not wait for it.
		if at := serve.FindStringIndex(step.text); at != nil && step.file == "" && !onlyServers.MatchString(step.text[at[0]:]) {
			return nil, fmt.Errorf("line %d: start a server on one line that ends with &, at the end of an sh block", step.line)
		}
	}
	if len(steps) == 0 {
		return nil, errors.New("a guide needs a command that runs")
	}
	return steps, nil
}

// parseTranscript splits a console block into commands, each with the output below it.
func parseTranscript(line int, text string) (steps []step) {
	outputs := prompt.Split(text, -1)[1:]
	for i, at := range prompt.FindAllStringSubmatchIndex(text, -1) {
		command := step{line: line + strings.Count(text[:at[0]], "\n"), text: text[at[2]:at[3]], shown: outputs[i], output: outputPattern(outputs[i])}
		if code := exitsWith.FindStringSubmatch(command.text); code != nil {
			command.exitCode, _ = strconv.Atoi(code[1])
		}
		steps = append(steps, command)
	}
	return steps
}

// outputPattern matches exactly what is shown, where "..." stands for any text in a line or, alone, for any lines.
func outputPattern(shown string) *regexp.Regexp {
	var pattern strings.Builder
	for line := range strings.Lines(shown) {
		if line == "...\n" {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, `.*`))
		}
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`)
}

func TestEveryBlockOfAGuideIsRunOrExcused(t *testing.T) {
	for _, path := range guides(t) {
		page, err := os.ReadFile(path)
		require.NoError(t, err)
		_, err = parse(string(page))
		assert.NoError(t, err, path)
	}
}

func TestABlockCannotEscape(t *testing.T) {
	const runs = "```sh\ntrue\n```\n\n"
	for _, escaping := range []string{
		"```bash\nfalse\n```\n",
		"```\nfalse\n```\n",
		"```sh title=x\nfalse\n```\n",
		"~~~sh\nfalse\n~~~\n",
		"1. Run:\n   ```sh\n   false\n   ```\n",
		"```console\nfalse\n```\n",
		"```yaml\nunnamed: file\n```\n",
		"<!-- not run:  -->\n```bash\nfalse\n```\n",
		"```sh\nicebroker serve\n```\n",
		"```sh\nicebroker serve &\nicebroker ls\n```\n",
	} {
		_, err := parse(runs + escaping)
		assert.Error(t, err, escaping)
	}
	steps, err := parse(runs + "<!-- not run: it needs root -->\n```sh\nfalse\n```\n")
	require.NoError(t, err)
	assert.Equal(t, []step{{line: 2, text: "true\n"}}, steps)
}

func TestShownOutputMustMatch(t *testing.T) {
	steps, err := parse("```console\n$ first \\\n  --flag  # exits with 2\nid: ...\n...\nend.\n$ second\n```\n")
	require.NoError(t, err)
	require.Len(t, steps, 2)
	assert.Equal(t, 2, steps[0].exitCode)
	for output, matches := range map[string]bool{
		"id: 7\nend.\n": true, "id: 7\na\nb\nend.\n": true,
		"id: 7\nend!\n": false, "id: 7\nend.\nmore\n": false, "more\nid: 7\nend.\n": false, "": false,
	} {
		assert.Equal(t, matches, steps[0].output.MatchString(output), output)
	}
	assert.Equal(t, 7, steps[1].line)
	assert.False(t, steps[1].output.MatchString("anything\n"))
}
