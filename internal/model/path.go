package model

import (
	"regexp"
	"strings"

	"icebroker/internal/fault"
)

var firstLevel = regexp.MustCompile("^(?:\"((?:[^\"]|\"\")+)\"|`((?:[^`]|``)+)`|([^.\"`][^.]*))(\\.|$)")

// ParsePath splits at dots. As in SQL, a level that holds one stands in double quotes or backticks.
func ParsePath(text string) (Namespace, error) {
	var levels Namespace
	for rest := text; ; {
		match := firstLevel.FindStringSubmatch(rest)
		if match == nil {
			return nil, fault.BadRequest.New(`%q is not a path; write it like lake.sales.orders, or lake."a.b".orders for a name with a dot`, text)
		}
		levels = append(levels, strings.ReplaceAll(match[1], `""`, `"`)+strings.ReplaceAll(match[2], "``", "`")+match[3])
		if rest = rest[len(match[0]):]; rest == "" {
			return levels, nil
		}
	}
}
