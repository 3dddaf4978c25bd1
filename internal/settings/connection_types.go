package settings

import (
	"slices"
	"strings"
)

// The connection types.
const (
	ConnectionREST   = "rest"
	ConnectionHive   = "hive"
	ConnectionGlue   = "glue"
	ConnectionJDBC   = "jdbc"
	ConnectionHadoop = "hadoop"
	// ConnectionStatic is a catalog kept elsewhere, which announces its tables by notifications.
	ConnectionStatic = "static"
)

// connectionRules are what checking a catalog's settings and grants needs to know of a connection type. The rest is in
// backends/registry, which the configuration file and the policy cannot import.
type connectionRules struct {
	name string
	// options returns the type's own struct of settings. A type without one has no upstream to connect to.
	options func(*Connection) any
	check   func(*Connection) Problems
	// usesServerIdentity is set for a type that can name the server's files.
	usesServerIdentity                         func(*Connection) bool
	foldsNames, needsStorage, vendsCredentials bool
}

var connectionTypes = []connectionRules{
	{name: ConnectionREST, options: func(c *Connection) any { return c.RESTOptions }, check: (*Connection).checkREST, vendsCredentials: true},
	{
		name: ConnectionHive, options: func(c *Connection) any { return c.HiveOptions }, check: (*Connection).checkHive,
		usesServerIdentity: (*Connection).hiveUsesServerIdentity, foldsNames: true, needsStorage: true,
	},
	{name: ConnectionGlue, options: noOptions, check: (*Connection).checkGlue, foldsNames: true, needsStorage: true},
	{name: ConnectionJDBC, options: noOptions, check: (*Connection).checkJDBC, needsStorage: true},
	{name: ConnectionHadoop, needsStorage: true},
	{name: ConnectionStatic, needsStorage: true},
}

// noOptions is for a type whose upstream needs only the common settings.
func noOptions(*Connection) any { return struct{}{} }

// ConnectionTypes lists the values that Connection.Type can have.
func ConnectionTypes() (names []string) {
	for _, rules := range connectionTypes {
		names = append(names, rules.name)
	}
	return names
}

var noRules connectionRules

// rules returns noRules for a nil connection, and for an unknown type.
func (c *Connection) rules() *connectionRules {
	for i := range connectionTypes {
		if c != nil && connectionTypes[i].name == c.Type {
			return &connectionTypes[i]
		}
	}
	return &noRules
}

// FoldsNames reports whether the upstream stores names in lower case. c may be nil.
func (c *Connection) FoldsNames() bool { return c.rules().foldsNames }

// NeedsStorage reports whether the broker reads the catalog's metadata files itself. c may be nil.
func (c *Connection) NeedsStorage() bool { return c.rules().needsStorage }

// VendsCredentials reports whether the upstream manages its own storage, and can vend credentials for it. c may be nil.
func (c *Connection) VendsCredentials() bool { return c.rules().vendsCredentials }

// UsesServerIdentity reports whether the connection acts with the server's own cloud identity or names its files.
func (c *Connection) UsesServerIdentity() bool {
	if uses := c.rules().usesServerIdentity; uses != nil {
		return uses(c)
	}
	return c.Auth.usesCloudIdentity() || c.ReaderAuth.usesCloudIdentity()
}

// Check finds every mistake in the settings, without using the network.
func (c *Connection) Check() Problems {
	var problems Problems
	rules := c.rules()
	if rules == &noRules {
		names := ConnectionTypes()
		last := len(names) - 1
		problems.Add("type", "%q is not a connection type; use %s or %s", c.Type, strings.Join(names[:last], ", "), names[last])
		return problems
	}
	applicable := []string{"type", "timeout", "read-only", "max-concurrency"}
	if rules.options != nil {
		applicable = slices.Concat(applicable, []string{"uri", "remote-catalog", "auth", "tls"}, keysInUse(rules.options(c)))
		problems = rules.check(c)
	}
	problems.Nest(strayKeys(*c, applicable, "a "+c.Type+" connection"))
	if c.MaxConcurrency < 0 || c.MaxConcurrency > maxConcurrencyLimit {
		problems.Add("max-concurrency", "must be between 1 and %d", maxConcurrencyLimit)
	}
	if _, err := c.TLS.Config(); err != nil {
		problems.Add("tls", "%v", err)
	}
	return problems
}
