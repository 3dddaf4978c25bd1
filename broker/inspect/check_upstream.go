package inspect

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/outbound"
)

// The steps of a check that concern the catalog's backend.
const (
	stepNetwork = "network"
	stepSignIn  = "authentication"
	stepList    = "listing"
	stepLoad    = "load a table"
	stepChange  = "change a table"
)

// checkedNamespaces bounds the search for a table to load.
const checkedNamespaces = 200

const letList = "Let the broker's identity list the catalog's namespaces and tables."

func (c *catalogCheck) checkUpstream(ctx context.Context) {
	if !c.checkNetwork(ctx) {
		c.skip("the upstream cannot be reached", stepSignIn, stepList, stepLoad)
		return
	}
	if !c.checkSignIn(ctx) {
		c.skip("the broker is not signed in", stepList, stepLoad)
		return
	}
	if table := c.findTable(ctx); table == nil {
		c.skip("no table was found", stepLoad)
	} else if c.checkLoad(ctx, *table) {
		c.checkRelay(ctx, *table)
	}
	c.checkChanges(ctx)
}

// dialedAddresses lists the addresses that a connection dials: its upstreams', or their proxy's.
func dialedAddresses(catalog *model.Catalog) (addresses []string) {
	connection := catalog.Connection
	if database, err := connection.Database(); err == nil {
		return []string{database.Address()}
	}
	uris := connection.URI
	if connection.Proxy != nil {
		uris = connection.Proxy.URI
	}
	for text := range strings.SplitSeq(uris, ",") {
		uri, err := url.Parse(strings.TrimSpace(text))
		if err != nil || uri.Host == "" {
			continue
		}
		if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: uri}); proxy != nil && connection.Proxy == nil && registry.TypeOf(catalog).UsesEnvironmentProxy {
			uri = proxy
		}
		port := uri.Port()
		if port == "" {
			port = map[string]string{"thrift": "9083", "http": "80", "https": "443", "socks5": "1080"}[uri.Scheme]
		}
		addresses = append(addresses, net.JoinHostPort(uri.Hostname(), port))
	}
	return addresses
}

func (c *catalogCheck) checkNetwork(ctx context.Context) bool {
	if c.definition.Connection == nil || c.definition.Connection.URI == "" {
		c.skip("the settings name no upstream address", stepNetwork)
		return true
	}
	const fix = "Correct the connection's uri, or let the broker's machine reach that address."
	var reached, failures []string
	for _, address := range dialedAddresses(c.definition) {
		if connection, err := outbound.Dial(ctx, "tcp", address); err != nil {
			failures = append(failures, err.Error())
		} else {
			_ = connection.Close()
			reached = append(reached, address)
		}
	}
	switch {
	case len(failures) == 0:
		c.pass(stepNetwork, "connected to %s", strings.Join(reached, ", "))
	case len(reached) == 0:
		c.record(stepNetwork, CheckFailed, strings.Join(failures, "; "), fix)
		if c.blame("connection.uri"); c.definition.Connection.Proxy != nil {
			c.blame("connection.proxy.uri")
		}
	default:
		c.record(stepNetwork, CheckWarning, strings.Join(failures, "; "), fix)
	}
	return len(reached) > 0
}

func (c *catalogCheck) checkSignIn(ctx context.Context) bool {
	connection, advice := c.definition.Connection, registry.TypeOf(c.definition).SignInAdvice
	if advice == "" {
		c.skip("there is no upstream to sign in to", stepSignIn)
		return true
	}
	if _, err := c.Backend.ListNamespaces(ctx, nil, backends.Page{Size: 1}); err != nil {
		c.fail(stepSignIn, err, advice)
		return false
	}
	if connection.Auth == nil {
		c.pass(stepSignIn, "the upstream answers, and the connection has no auth")
	} else {
		c.pass(stepSignIn, "the upstream accepts %s", connection.Auth.Type)
	}
	return true
}

func (c *catalogCheck) findTable(ctx context.Context) *model.Ident {
	table, seen, err := anyTable(ctx, c.Backend)
	switch {
	case err != nil:
		c.fail(stepList, err, letList)
	case table != nil:
		c.pass(stepList, "found the table %s", table)
	default:
		c.checkEmpty(ctx, seen)
	}
	return table
}

// anyTable returns nil, and the number of namespaces that it has seen, if the first few have no table.
func anyTable(ctx context.Context, backend backends.Backend) (_ *model.Ident, seen int, _ error) {
	for namespace, err := range backends.Namespaces(ctx, backend) {
		var listing backends.Listing
		if err == nil {
			listing, err = backend.List(ctx, model.KindTable, namespace, backends.Page{Size: 100})
		} else if seen > 0 && fault.IsRefusal(err) {
			break // a catalog without nested namespaces
		}
		if err != nil {
			return nil, seen, err
		}
		if len(listing.Names) > 0 {
			return &model.Ident{Namespace: namespace, Name: listing.Names[0]}, seen, nil
		}
		if seen++; seen == checkedNamespaces {
			break
		}
	}
	return nil, seen, nil
}

func (c *catalogCheck) checkEmpty(ctx context.Context, namespaces int) {
	var doubt *backends.Doubt
	var err error
	if c.Diagnoser != nil && namespaces < checkedNamespaces {
		doubt, err = c.Diagnoser.ExplainEmpty(ctx)
	}
	switch {
	case err != nil:
		c.fail(stepList, err, letList)
	case doubt == nil:
		c.pass(stepList, "looked in %d namespaces, and found no Iceberg table", namespaces)
	case doubt.Likely || c.readOnly() && namespaces == 0:
		c.record(stepList, CheckFailed, doubt.Detail, doubt.Fix)
	default:
		c.record(stepList, CheckWarning, doubt.Detail, doubt.Fix)
	}
}

func (c *catalogCheck) checkChanges(ctx context.Context) {
	if c.Diagnoser == nil || c.readOnly() {
		return
	}
	switch err := c.Diagnoser.TryChanges(ctx); {
	case fault.Is(err, fault.Unsupported):
		c.skip(fault.From(err).Message, stepChange)
	case err != nil:
		c.fail(stepChange, err, "Grant that to the connection's identity, or make the connection read-only.")
	default:
		c.pass(stepChange, "the upstream lets the broker's identity make changes")
	}
}

func (c *catalogCheck) checkLoad(ctx context.Context, table model.Ident) bool {
	const allow = "Add the table's directory, or one above it, to storage.allowed-locations."
	object, err := c.Backend.Load(ctx, model.KindTable, table, backends.LoadOptions{RefsOnly: true})
	if errors.Is(err, fault.Forbidden) {
		c.fail(stepLoad, err, allow)
		return false
	}
	if c.isUnserved(ctx, table, err) {
		c.record(stepLoad, CheckWarning, fault.From(err).Message, "Only that table is affected; `icebroker check --tables` lists all that are not served.")
		return false
	}
	if err != nil {
		c.fail(stepLoad, err, "Let the broker read the table: correct the storage's keys, endpoint, region and locations, or its grants upstream.")
		return false
	}
	summary, err := object.Summary()
	if err != nil {
		c.fail(stepLoad, err, "The table's metadata is damaged; repair it in the upstream.")
		return false
	}
	allowed, _ := location.ParseSet(c.definition.AllowedLocations(table.Namespace)...)
	for _, text := range summary.Locations() {
		if directory, err := location.Parse(text); len(allowed) > 0 && (err != nil || !allowed.Contains(directory)) {
			c.record(stepLoad, CheckFailed, fmt.Sprintf("%s keeps files in %s, which is not an allowed location", table, text), allow)
			return false
		}
	}
	c.pass(stepLoad, "loaded %s, at %s", table, summary.Location)
	return true
}

// isUnserved reports whether a load failed for what a plain table holds, which says nothing about the settings.
func (c *catalogCheck) isUnserved(ctx context.Context, table model.Ident, err error) bool {
	if c.definition.PlainTables == nil || !fault.Is(err, fault.Unprocessable) {
		return false
	}
	reason, _ := c.Plain.WhyNotServed(ctx, table)
	return reason != ""
}
