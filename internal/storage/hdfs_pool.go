package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"icebroker/internal/fault"
	"icebroker/internal/kerberos"
	"icebroker/internal/outbound"
	"icebroker/internal/settings"
)

const (
	hdfsSessions = 16
	// hdfsSessionLife ends a session long before its tickets and keys expire, and without the need to close a Files.
	hdfsSessionLife = 2 * time.Minute
	// namenodeTimeout leaves time to try another name node.
	namenodeTimeout = 10 * time.Second
)

// hdfsPool gives each operation a session of its own, since the library's client makes one call at a time.
type hdfsPool struct {
	options  hdfs.ClientOptions
	kerberos *settings.Kerberos
	slots    chan struct{}
	idle     *outbound.IdlePool[*hdfsSession]
}

func newHDFSPool(route *Route) (*hdfsPool, error) {
	hdfsSettings := cmp.Or(route.Settings.HDFS, new(settings.HDFS))
	conf, err := loadHadoopConf(hdfsSettings.ConfDir)
	if err != nil {
		return nil, err
	}
	p := &hdfsPool{options: hdfs.ClientOptionsFromConf(conf), slots: make(chan struct{}, hdfsSessions)}
	p.idle = outbound.NewIdlePool(hdfsSessions, func(session *hdfsSession) { go session.close() })
	p.options.Addresses, p.options.User = namenodes(route.Top.Host, hdfsSettings, conf), cmp.Or(hdfsSettings.User, "icebroker")
	p.options.UseDatanodeHostname = p.options.UseDatanodeHostname || hdfsSettings.UseDatanodeHostname
	p.options.NamenodeReadTimeout, p.options.NamenodeWriteTimeout = namenodeTimeout, namenodeTimeout
	if hdfsSettings.Kerberos == nil {
		if p.options.KerberosClient != nil {
			return nil, fault.Unavailable.New("The cluster in hdfs.conf-dir uses Kerberos; set the storage's hdfs.kerberos")
		}
		return p, nil
	}
	p.kerberos = new(*hdfsSettings.Kerberos)
	p.kerberos.ServicePrincipal = cmp.Or(p.kerberos.ServicePrincipal, conf["dfs.namenode.kerberos.principal"])
	p.options.KerberosServicePrincipleName, _, _ = strings.Cut(p.kerberos.ServicePrincipal, "@")
	// The names of the levels sort by strength.
	p.options.DataTransferProtection = max(p.options.DataTransferProtection, p.kerberos.Protection, settings.ProtectionAuthentication)
	return p, nil
}

func loadHadoopConf(dir string) (hadoopconf.HadoopConf, error) {
	if dir == "" {
		return nil, nil
	}
	conf, err := hadoopconf.Load(dir)
	if err != nil || conf == nil {
		return nil, fault.Unavailable.New("hdfs.conf-dir %s has no readable core-site.xml or hdfs-site.xml: %v", dir, cmp.Or(err, fs.ErrNotExist))
	}
	trimmed := hadoopconf.HadoopConf{}
	for name, value := range conf {
		trimmed[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return trimmed, nil
}

// namenodes resolves a location's host, which is in lower case.
func namenodes(host string, hdfsSettings *settings.HDFS, conf hadoopconf.HadoopConf) []string {
	for service, nodes := range hdfsSettings.NameServices {
		if strings.EqualFold(service, host) {
			return nodes
		}
	}
	for service := range strings.SplitSeq(conf["dfs.nameservices"], ",") {
		if service = strings.TrimSpace(service); strings.EqualFold(service, host) {
			return conf.NamenodesForNameservice(service)
		}
	}
	if _, _, err := net.SplitHostPort(host); err != nil {
		return []string{host + ":8020"}
	}
	return []string{host}
}

// do runs an operation that is safe to repeat, because a session may have outlived its name node.
func (p *hdfsPool) do(ctx context.Context, operation func(*hdfs.Client) error) error {
	return p.try(ctx, 2, operation)
}

func (p *hdfsPool) try(ctx context.Context, attempts int, operation func(*hdfs.Client) error) error {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for session, _ := p.idle.Take(); ; session = nil {
		if session == nil {
			session = newHDFSSession()
		}
		stop := context.AfterFunc(ctx, session.interrupt)
		err := p.connect(session)
		if err == nil {
			err = operation(session.client)
		}
		answered := err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrPermission)
		if stop() && answered {
			p.idle.Put(session, hdfsSessionLife-time.Since(session.created))
			return err
		}
		session.close()
		if attempts--; answered || attempts == 0 || ctx.Err() != nil {
			if !answered {
				err = errors.Join(err, ctx.Err())
			}
			return err
		}
	}
}

func (p *hdfsPool) connect(s *hdfsSession) (err error) {
	if s.client != nil {
		return nil
	}
	options := p.options
	options.NamenodeDialFunc, options.DatanodeDialFunc = s.dial, s.dial
	if p.kerberos != nil {
		hosts := make([]string, len(options.Addresses))
		for i, address := range options.Addresses {
			hosts[i], _, _ = net.SplitHostPort(address)
		}
		if options.KerberosClient, err = kerberos.NewClient(*p.kerberos, hosts...); err != nil {
			return fault.Unavailable.Wrap(err, "The broker could not sign in to HDFS; the server's log has the cause")
		}
		context.AfterFunc(s.closed, options.KerberosClient.Destroy)
	}
	if s.client, err = hdfs.NewClient(options); err != nil {
		return fmt.Errorf("reaching the name nodes %v: %w", options.Addresses, err)
	}
	return nil
}

// hdfsSession is a client whose sockets can be closed under it, since its calls take no context.
type hdfsSession struct {
	client  *hdfs.Client
	created time.Time

	live, closed        context.Context
	interrupt, released context.CancelFunc
}

func newHDFSSession() *hdfsSession {
	s := &hdfsSession{created: time.Now()}
	s.live, s.interrupt = context.WithCancel(context.Background())
	s.closed, s.released = context.WithCancel(context.Background())
	return s
}

func (s *hdfsSession) dial(_ context.Context, network, address string) (net.Conn, error) {
	conn, err := outbound.Dial(s.live, network, address)
	if err != nil {
		return nil, err
	}
	return sessionConn{conn, context.AfterFunc(s.live, func() { _ = conn.Close() })}, nil
}

func (s *hdfsSession) close() {
	s.interrupt()
	if s.client != nil {
		_ = s.client.Close()
	}
	s.released()
}

// sessionConn leaves its session when it is closed.
type sessionConn struct {
	net.Conn
	leave func() bool
}

func (c sessionConn) Close() error {
	c.leave()
	return c.Conn.Close()
}
