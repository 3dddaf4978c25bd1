package conf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxMistakesShown keeps the report on a file that is no configuration at all short.
const maxMistakesShown = 100

// Mistake is one thing wrong with a file. It never holds a secret.
type Mistake struct {
	File string `json:"file"`
	// Line is 0 for the file as a whole.
	Line int `json:"line,omitempty"`
	// Key is the dotted path of the setting.
	Key     string `json:"key,omitempty"`
	Message string `json:"message"`
}

func (m Mistake) String() string {
	text := position{m.File, m.Line}.String() + ": "
	if m.Key != "" {
		text += m.Key + ": "
	}
	return text + m.Message
}

// Mistakes is the error of Load: everything that is wrong, in the order of the files.
type Mistakes []Mistake

func (m Mistakes) Error() string {
	var lines []string
	for _, mistake := range m[:min(len(m), maxMistakesShown)] {
		lines = append(lines, mistake.String())
	}
	if len(m) > maxMistakesShown {
		lines = append(lines, fmt.Sprintf("and %d more", len(m)-maxMistakesShown))
	}
	return strings.Join(lines, "\n")
}

func (m Mistakes) sort() {
	slices.SortStableFunc(m, func(a, b Mistake) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Key, b.Key))
	})
}

type position struct {
	file string
	line int
}

func (p position) String() string {
	if p.line == 0 {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}

// closest returns the choice that word is most likely a misspelling of, or "".
func closest[S ~string](word string, choices []S) S {
	var best S
	simplify := strings.NewReplacer("-", "", "_", "", " ", "").Replace
	word = simplify(strings.ToLower(word))
	least := min(len(word)/3+1, 4) + 1
	for _, choice := range choices {
		simple := simplify(strings.ToLower(string(choice)))
		if gap := len(simple) - len(word); gap <= -least || gap >= least {
			continue
		}
		if distance := editDistance(word, simple); distance < least {
			best, least = choice, distance
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// suggest names the likely choice, or else a short list of all.
func suggest[S ~string](word string, choices []S) string {
	if likely := closest(word, choices); likely != "" {
		return fmt.Sprintf("did you mean %s?", likely)
	}
	var names []string
	for _, choice := range choices[:min(len(choices), 30)] {
		names = append(names, string(choice))
	}
	if len(names) < len(choices) {
		names = append(names, "…")
	}
	return "the choices are " + strings.Join(names, ", ")
}
