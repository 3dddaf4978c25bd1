package testenv

import (
	"os"
	"regexp"
	"strings"
)

var (
	vendorBlock = regexp.MustCompile("(?ms)^### ([^\n]+)$.*?^```yaml\n(.*?)^```")
	anyOrigin   = regexp.MustCompile(`(?m)(uri: )https?://[^/\s]+`)
)

// VendorConnections returns the connection block that docs/rest.md shows under each vendor's heading. Each uri in them
// is moved to origin, and they are indented to stand in a catalog of a configuration file.
func VendorConnections(t T, origin string) map[string]string {
	t.Helper()
	page, err := os.ReadFile(Root("docs", "rest.md"))
	must(t, err)
	blocks := map[string]string{}
	for _, match := range vendorBlock.FindAllStringSubmatch(string(page), -1) {
		block := anyOrigin.ReplaceAllString(strings.TrimSpace(match[2]), "${1}"+origin)
		blocks[match[1]] = "    " + strings.ReplaceAll(block, "\n", "\n    ") + "\n"
	}
	return blocks
}
