package metadata

import (
	"slices"
	"strings"

	"icebroker/internal/fault"
)

// Commit is a CommitTableRequest or a CommitViewRequest. It never changes, and may be applied many times.
type Commit struct {
	// Body is the request as it was sent.
	Body []byte
	// Namespace and Name are the request's identifier, or empty if it has none.
	Namespace []string
	Name      string

	requirements, updates []commitItem
}

// commitItem is one requirement or update: its type or action, and its members.
type commitItem struct {
	name string
	// args is frozen, because many goroutines may apply one commit.
	args *rawObject
}

var (
	commitRules     = objectRules{optional("identifier", anObject), optional("requirements", anArray), required("updates", anArray)}
	identifierRules = objectRules{required("namespace", anArrayOf(aString)), required("name", aString)}

	// namesUsedInAuthorization are the members that authorization depends on.
	namesUsedInAuthorization = setOf([]string{
		"identifier", "namespace", "name", "requirements", "type", "updates", "updated", "action", "location", "uuid", "snapshot",
		"properties", "stage-create",
	})
)

// ParseCommit checks the form of a commit. It refuses whatever a remote catalog might read differently than we do.
func ParseCommit(body []byte) (*Commit, error) {
	request, err := commitRules.readRequest("commit request", body)
	if err != nil {
		return nil, err
	}
	if err := checkNameCase(request); err != nil {
		return nil, err
	}
	c := &Commit{Body: body}
	if err := c.readIdentifier(request.get("identifier")); err != nil {
		return nil, err
	}
	if c.requirements, err = readCommitItems(request.get("requirements"), "requirement", "type", requirementRules); err != nil {
		return nil, err
	}
	if c.updates, err = readCommitItems(request.get("updates"), "update", "action", updateRules); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Commit) readIdentifier(raw []byte) error {
	if raw == nil {
		return nil
	}
	identifier, err := identifierRules.read("identifier", raw)
	if err != nil {
		return err
	}
	c.Namespace, c.Name = textsOf(identifier.get("namespace")), identifier.text("name")
	return checkNameCase(identifier)
}

func readCommitItems(raw []byte, what, tag string, rulesOf func(name string) (objectRules, bool)) ([]commitItem, error) {
	elements := elementsOf(raw)
	items := make([]commitItem, len(elements))
	for i, element := range elements {
		args, err := objectRules{required(tag, aString)}.read(what, element)
		if err != nil {
			return nil, err
		}
		name := args.text(tag)
		rules, known := rulesOf(name)
		if !known {
			return nil, fault.BadRequest.New("Unknown %s %s: %s", what, tag, excerpt(args.get(tag)))
		}
		if err := checkNameCase(args); err != nil {
			return nil, err
		}
		// Java servers still obey these early names, which authorization does not look at.
		if args.has("updated") || args.has("removed") {
			return nil, fault.BadRequest.New(`Ambiguous %s: write "updates" and "removals", not "updated" and "removed"`, what)
		}
		if err := rules.check(name, args.get); err != nil {
			return nil, err
		}
		args.freeze()
		args.entries = slices.Clone(args.entries) // without the spare room, which a commit of many small items multiplies
		items[i] = commitItem{name, args}
	}
	return items, nil
}

// checkNameCase refuses "Location" and the like, which we would ignore and a server that folds case would obey.
func checkNameCase(members *rawObject) error {
	for _, member := range members.entries {
		if folded := strings.ToLower(strings.ToUpper(member.key)); folded != member.key && namesUsedInAuthorization[folded] {
			return fault.BadRequest.New("Ambiguous name %q in the request: write %q", member.key, folded)
		}
	}
	return nil
}

// Actions returns the action of each update, in order.
func (c *Commit) Actions() []string {
	actions := make([]string, len(c.updates))
	for i, update := range c.updates {
		actions[i] = update.name
	}
	return actions
}

// Creates reports whether the commit creates its table, as the end of a staged create does.
func (c *Commit) Creates() bool { return slices.ContainsFunc(c.requirements, hasName("assert-create")) }

// AssignedUUID returns the UUID that the commit gives its table, or "".
func (c *Commit) AssignedUUID() string {
	for _, update := range slices.Backward(c.updates) {
		if update.name == "assign-uuid" {
			return update.args.text("uuid")
		}
	}
	return ""
}

// Locations returns every folder that any update names, even one that a later update overrides.
func (c *Commit) Locations() []string {
	var locations []string
	for _, update := range c.updates {
		switch update.name {
		case "set-location":
			locations = append(locations, update.args.text("location"))
		case "set-properties":
			locations = append(locations, PropertyLocations(textMapOf(update.args.get("updates")))...)
		}
	}
	return locations
}

// Files returns the manifest lists, manifests and statistics files that the updates name.
func (c *Commit) Files() (files []string) {
	for _, update := range c.updates {
		switch update.name {
		case "add-snapshot":
			snapshot := objectOf(update.args.get("snapshot"))
			files = append(append(files, snapshot.text("manifest-list")), textsOf(snapshot.get("manifests"))...)
		case "set-statistics", "set-partition-statistics":
			files = append(files, objectOf(update.args.get(strings.TrimPrefix(update.name, "set-"))).text("statistics-path"))
		}
	}
	return files
}

// NewLocation returns the location that the commit leaves its table at, or "" if it sets none.
func (c *Commit) NewLocation() string {
	for _, update := range slices.Backward(c.updates) {
		if update.name == "set-location" {
			return update.args.text("location")
		}
	}
	return ""
}

func hasName(name string) func(commitItem) bool {
	return func(item commitItem) bool { return item.name == name }
}
