// Package kerberos signs in from a keytab and speaks SASL's GSSAPI mechanism, in pure Go.
//
// An Identity holds the tickets for one service. Its Negotiate authenticates a connection, and returns the Layer that
// signs or encrypts later messages. NewClient is for libraries that negotiate by themselves.
//
// It may import internal/settings.
package kerberos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"icebroker/internal/settings"
)

// NewClient reads the keytab and the configuration, and returns a client that signs in on first use and renews its
// tickets until it is destroyed. The hosts are those whose services it will ask for.
func NewClient(kerberosSettings settings.Kerberos, hosts ...string) (*client.Client, error) {
	path := cmp.Or(kerberosSettings.Krb5Conf, "/etc/krb5.conf")
	conf, err := config.Load(path)
	if _, harmless := errors.AsType[config.UnsupportedDirective](err); err != nil && !harmless {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	keys, err := keytab.Load(kerberosSettings.Keytab)
	if err != nil {
		// The library's parse errors quote the file's bytes, which are keys.
		return nil, fmt.Errorf("%s is missing, unreadable or not a keytab", kerberosSettings.Keytab)
	}
	preferLatestKeys(keys)
	for _, host := range hosts {
		if name, realm := service(kerberosSettings, host); realm != "" {
			conf.DomainRealm[name[strings.LastIndexByte(name, '/')+1:]] = realm
		}
	}
	name, realm, _ := strings.Cut(kerberosSettings.Principal, "@")
	// Active Directory does not answer the library's probe for FAST.
	return client.NewWithKeytab(name, cmp.Or(realm, conf.LibDefaults.DefaultRealm), keys, conf, client.DisablePAFXFAST(true)), nil
}

// preferLatestKeys makes the library choose by key version, as other clients do. By itself it takes the entry that was
// written last, to the second, and the first of a tie, which in a rotated or merged keytab may be a retired key.
func preferLatestKeys(keys *keytab.Keytab) {
	for i, entry := range keys.Entries {
		keys.Entries[i].Timestamp = time.Unix(int64(entry.KVNO), 0)
	}
}

func service(kerberosSettings settings.Kerberos, host string) (name, realm string) {
	name, realm, _ = strings.Cut(kerberosSettings.ServicePrincipal, "@")
	return strings.Replace(name, "_HOST", strings.ToLower(host), 1), realm
}

// Identity holds the tickets for the service on one host.
type Identity struct {
	settings settings.Kerberos
	host     string
	// turn is a lock that carries the current client, which is nil before a sign-in. Only its receiver may use the
	// client.
	turn chan *client.Client
}

// NewIdentity neither reads files nor reaches the KDC.
func NewIdentity(kerberosSettings settings.Kerberos, host string) *Identity {
	identity := &Identity{settings: kerberosSettings, host: host, turn: make(chan *client.Client, 1)}
	identity.turn <- nil
	return identity
}

// Forget drops the tickets and stops their renewal. The next use signs in again.
func (i *Identity) Forget() {
	go func() {
		if current := <-i.turn; current != nil {
			current.Destroy()
		}
		i.turn <- nil
	}()
}

// serviceTicket is a ticket with what its holder needs to use it.
type serviceTicket struct {
	ticket messages.Ticket
	key    types.EncryptionKey
	name   types.PrincipalName
	realm  string
	err    error
}

// serviceTicket gives up when ctx ends, although the library's exchange with the KDC cannot be interrupted.
func (i *Identity) serviceTicket(ctx context.Context) serviceTicket {
	result := make(chan serviceTicket, 1)
	select {
	case current := <-i.turn:
		go func() {
			current, issued := i.fetch(current)
			i.turn <- current
			result <- issued
		}()
	case <-ctx.Done():
	}
	select {
	case issued := <-result:
		return issued
	case <-ctx.Done():
		return serviceTicket{err: fmt.Errorf("waiting for the KDC: %w", ctx.Err())}
	}
}

// fetch signs in afresh if the current client's tickets can no longer be renewed.
func (i *Identity) fetch(current *client.Client) (*client.Client, serviceTicket) {
	if current != nil {
		if issued := i.ask(current); issued.err == nil {
			return current, issued
		}
		current.Destroy()
	}
	fresh, err := NewClient(i.settings, i.host)
	if err != nil {
		return nil, serviceTicket{err: err}
	}
	issued := i.ask(fresh)
	if issued.err != nil {
		fresh.Destroy()
		return nil, issued
	}
	return fresh, issued
}

func (i *Identity) ask(c *client.Client) serviceTicket {
	name, _ := service(i.settings, i.host)
	if err := c.AffirmLogin(); err != nil {
		return serviceTicket{err: fmt.Errorf("signing in as %s: %w", i.settings.Principal, err)}
	}
	ticket, key, err := c.GetServiceTicket(name)
	if err != nil {
		return serviceTicket{err: fmt.Errorf("getting a ticket for %s: %w", name, err)}
	}
	return serviceTicket{ticket: ticket, key: key, name: c.Credentials.CName(), realm: c.Credentials.Domain()}
}
