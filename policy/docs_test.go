package policy

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/model"
)

func privilegeTable() string {
	table := "| Privilege | Granted on | Also gives |\n|---|---|---|\n"
	for _, rule := range model.PrivilegeRules {
		table += fmt.Sprintf("| %s | %s | %s |\n", rule.Name, cmp.Or(rule.Levels, "–"), cmp.Or(strings.ReplaceAll(rule.Implies, " ", ", "), "–"))
	}
	return table
}

func operationTable() string {
	where := map[rule]string{
		onObject: "object", onParent: "parent", onCatalog: "catalog", ifVisible: "sight", onObjectOrBrowse: "object, or sight",
		administering: "object or realm", onRealm: "realm",
	}
	table := "| Operation | Needs | Held on |\n|---|---|---|\n"
	for _, op := range operations {
		table += fmt.Sprintf("| %s | %s | %s |\n", op.Name, cmp.Or(strings.Join(op.Needs(), " + "), "–"), where[op.rule])
	}
	return table
}

func updateTable() string {
	table := "| Update | Needs |\n|---|---|\n"
	for _, action := range slices.Sorted(maps.Keys(updatePrivileges)) {
		table += fmt.Sprintf("| `%s` | %s |\n", action, CommitOperation([]string{action}).Needs()[0])
	}
	return table
}

func TestTheManualShowsTheTablesInForce(t *testing.T) {
	for table, page := range map[string]string{
		privilegeTable(): "docs/reference/privileges.md",
		operationTable(): "docs/reference/operations.md",
		updateTable():    "docs/reference/operations.md",
	} {
		text, err := os.ReadFile("../" + page)
		require.NoError(t, err)
		assert.True(t, strings.Contains(string(text)+"\n", "\n\n"+table+"\n"), "%s should hold:\n%s", page, table)
	}
}
