// Package kerberos signs in from a keytab and speaks SASL's GSSAPI mechanism, in pure Go.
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
func NewClient(configured settings.Kerberos, hosts ...string) (*client.Client, error) {
	path := cmp.Or(configured.Krb5Conf, "/etc/krb5.conf")
	conf, err := config.Load(path)
	if _, harmless := errors.AsType[config.UnsupportedDirective](err); err != nil && !harmless {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	keys, err := keytab.Load(configured.Keytab)
	if err != nil {
		// The library's parse errors quote the file's bytes, which are keys.
		return nil, fmt.Errorf("%s is missing, unreadable or not a keytab", configured.Keytab)
	}
	preferLatestKeys(keys)
	for _, host := range hosts {
		if name, realm := service(configured, host); realm != "" {
			conf.DomainRealm[name[strings.LastIndexByte(name, '/')+1:]] = realm
		}
	}
	name, realm, _ := strings.Cut(configured.Principal, "@")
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

func service(config settings.Kerberos, host string) (name, realm string) {
	name, realm, _ = strings.Cut(config.ServicePrincipal, "@")
	return strings.Replace(name, "_HOST", strings.ToLower(host), 1), realm
}

// Identity holds the tickets for the service on one host.
type Identity struct {
	settings settings.Kerberos
	host     string
	// turn holds the current client, or nil before a sign-in. Whoever takes it has the only use of it.
	turn chan *client.Client
}

// NewIdentity neither reads files nor reaches the KDC.
func NewIdentity(config settings.Kerberos, host string) *Identity {
	identity := &Identity{settings: config, host: host, turn: make(chan *client.Client, 1)}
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

// grant is a ticket with what its holder needs to use it.
type grant struct {
	ticket messages.Ticket
	key    types.EncryptionKey
	name   types.PrincipalName
	realm  string
	err    error
}

// grant returns when ctx ends, although the library's exchange with the KDC cannot be interrupted.
func (i *Identity) grant(ctx context.Context) grant {
	result := make(chan grant, 1)
	select {
	case current := <-i.turn:
		go func() {
			current, granted := i.fetch(current)
			i.turn <- current
			result <- granted
		}()
	case <-ctx.Done():
	}
	select {
	case granted := <-result:
		return granted
	case <-ctx.Done():
		return grant{err: fmt.Errorf("waiting for the KDC: %w", ctx.Err())}
	}
}

// fetch signs in afresh if the current client's tickets can no longer be renewed.
func (i *Identity) fetch(current *client.Client) (*client.Client, grant) {
	if current != nil {
		if granted := i.ask(current); granted.err == nil {
			return current, granted
		}
		current.Destroy()
	}
	fresh, err := NewClient(i.settings, i.host)
	if err != nil {
		return nil, grant{err: err}
	}
	granted := i.ask(fresh)
	if granted.err != nil {
		fresh.Destroy()
		return nil, granted
	}
	return fresh, granted
}

func (i *Identity) ask(c *client.Client) grant {
	name, _ := service(i.settings, i.host)
	if err := c.AffirmLogin(); err != nil {
		return grant{err: fmt.Errorf("signing in as %s: %w", i.settings.Principal, err)}
	}
	ticket, key, err := c.GetServiceTicket(name)
	if err != nil {
		return grant{err: fmt.Errorf("getting a ticket for %s: %w", name, err)}
	}
	return grant{ticket: ticket, key: key, name: c.Credentials.CName(), realm: c.Credentials.Domain()}
}
