package metastore

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/internal/kerberos"
	"icebroker/internal/outbound"
	"icebroker/internal/settings"
)

// dialer opens authenticated sockets to one metastore.
type dialer struct {
	settings *Settings
	address  string
	tls      *tls.Config        // or nil
	identity *kerberos.Identity // or nil
}

func newDialer(configured *Settings, uri *url.URL) (*dialer, error) {
	d := &dialer{settings: configured, address: net.JoinHostPort(uri.Hostname(), cmp.Or(uri.Port(), "9083"))}
	if configured.auth.Type == settings.AuthKerberos {
		d.identity = kerberos.NewIdentity(configured.auth.Kerberos, uri.Hostname())
	}
	if configured.tls != nil {
		config, err := configured.tls.Config()
		if err != nil {
			return nil, err
		}
		config.ServerName = cmp.Or(config.ServerName, uri.Hostname())
		d.tls = config
	}
	return d, nil
}

// dial takes only its share of the timeout, so that the other metastores get their turn.
func (d *dialer) dial(ctx context.Context) (*socket, error) {
	ctx, cancel := context.WithTimeout(ctx, d.settings.Timeout/time.Duration(len(d.settings.uris)))
	defer cancel()
	tcp, err := outbound.Dial(ctx, "tcp", d.address)
	if err != nil {
		return nil, err
	}
	conn := tcp
	if d.tls != nil {
		conn = tls.Client(tcp, d.tls)
	}
	s := &socket{tcp: tcp, out: conn, in: bufio.NewReader(conn), framed: d.settings.transport == settings.TransportFramed}
	return s, s.during(ctx, func() error { return d.handshake(ctx, s) })
}

// handshake signs in, and always waits for an answer from the metastore. A dead server is thus noticed before a
// mutation is sent, while its outcome is still certain.
func (d *dialer) handshake(ctx context.Context, s *socket) error {
	switch auth := d.settings.auth; auth.Type {
	case settings.AuthPlain:
		return s.negotiate("PLAIN", func(step kerberos.Step) error {
			_, err := step([]byte("\x00" + auth.User + "\x00" + string(auth.Password)))
			return err
		})
	case settings.AuthKerberos:
		return s.negotiate("GSSAPI", func(step kerberos.Step) (err error) {
			s.layer, err = d.identity.Negotiate(ctx, step)
			return err
		})
	}
	greeting := ping
	if d.settings.actAs != "" {
		args, err := Encode(&hms.ThriftHiveMetastoreSetUgiArgs{UserName: d.settings.actAs})
		if err != nil {
			return err
		}
		greeting = request{"set_ugi", args}
	}
	_, err := s.roundTrip(ctx, greeting)
	return err
}

func (d *dialer) close() {
	if d.identity != nil {
		d.identity.Forget()
	}
}
