package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	"icebroker/broker/admission"
	"icebroker/broker/api"
	"icebroker/broker/api/icebergapi"
	"icebroker/conf"
)

// drainTimeout outlasts a commit that waits for a metastore's lock.
const drainTimeout = 2 * time.Minute

// Options say where a server's configuration comes from and where its output goes.
type Options struct {
	// Load is called again whenever a file that it read changes.
	Load           func() (*conf.File, error)
	Stdout, Stderr io.Writer
}

// Run serves until ctx ends. Then it fails readiness, and finishes the requests in flight.
func Run(ctx context.Context, options Options) (err error) {
	file, err := options.Load()
	if err != nil {
		return err
	}
	watched := configurationStamp(file.Paths)
	boundGarbage()
	boundMemory(&file.Server)
	slog.SetDefault(slog.New(slog.NewJSONHandler(options.Stderr, &slog.HandlerOptions{Level: file.Server.LogLevel})))
	// The port comes first, so that a server that cannot have it changes nothing.
	connections := newConnections(&file.Server)
	listener, certificate, err := listen(&file.Server, connections)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	s, err := Open(ctx, file, options.Stdout)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	handler, err := s.traced(ctx)
	if err != nil {
		return err
	}

	s.registerShedding(connections)
	if certificate != nil {
		s.registerExpiry(certificate)
	}

	served := map[net.Listener]http.Handler{listener: s.closingWhileDraining(handler)}
	if address := s.settings.MetricsListen; address != "" {
		metrics, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("server.metrics-listen: %w", err)
		}
		served[connections.Listener(metrics)] = promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{})
	}
	group, ctx := errgroup.WithContext(ctx)
	for listener, handler := range served {
		s.serve(ctx, group, listener, handler)
	}
	group.Go(func() error { newWatcher(s, options.Load, file.Paths, watched).run(ctx); return nil })
	if s.settings.AuditLog != conf.AuditToStdout {
		s.greet(options.Stdout, file, listener.Addr())
	}
	slog.Info("serving", "address", listener.Addr().String())
	return group.Wait()
}

// newConnections leaves half of the file descriptors for upstreams and storage. A connection over TLS takes some 50 KiB,
// and parsed headers some 30 times their text.
func newConnections(settings *conf.Server) *admission.Connections {
	open := uint64(memoryOf(settings) / (128 << 10))
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil {
		open = min(open, files.Cur/2)
	}
	return admission.NewConnections(int(open), int(memoryOf(settings)/256))
}

func listen(settings *conf.Server, connections *admission.Connections) (_ net.Listener, certificate *certificateFiles, _ error) {
	var config *tls.Config
	if settings.TLS != nil {
		certificate = &certificateFiles{TLS: *settings.TLS}
		if _, err := certificate.current(nil); err != nil {
			return nil, nil, fmt.Errorf("server.tls: %w", err)
		}
		config = &tls.Config{GetCertificate: certificate.current, MinVersion: tls.VersionTLS12}
	}
	listener, err := net.Listen("tcp", settings.Listen)
	if err != nil {
		return nil, nil, fmt.Errorf("server.listen: %w", err)
	}
	if listener = connections.Listener(listener); config != nil {
		listener = tls.NewListener(listener, config)
	}
	return listener, certificate, nil
}

// closingWhileDraining moves busy clients to other replicas between two requests. A load balancer only stops sending
// new connections, and a commit that meets a connection as it is closed has an unknown outcome.
func (s *Server) closingWhileDraining(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
}

func (s *Server) serve(ctx context.Context, group *errgroup.Group, listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: 128 << 10, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, WriteTimeout: 10 * time.Minute, IdleTimeout: 10 * time.Minute,
	}
	group.Go(func() error {
		if err := api.Serve(server, listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		s.draining.Store(true)
		time.Sleep(time.Duration(s.settings.ShutdownDelay))
		drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		return server.Shutdown(drain)
	})
}

// greet says how to connect. It names the secret's place, never the secret.
func (s *Server) greet(out io.Writer, file *conf.File, address net.Addr) {
	url := "http://" + address.String()
	if s.settings.TLS != nil {
		url = "https://" + address.String()
	}
	url = cmp.Or(s.settings.PublicURL, url)
	secret := "server.root-secret"
	if file.Server.RootSecret == "" {
		secret = "in " + filepath.Join(s.settings.DataDir, conf.RootSecretFile)
	}
	_, _ = fmt.Fprintf(out, `icebroker is serving.

  Iceberg REST URI  %s%s
  Warehouses        %s
  Client id         root
  Client secret     %s
  Console           %[1]s/console/

For an engine's settings, run: icebroker connect spark|trino|flink|pyiceberg|duckdb CATALOG
`, url, icebergapi.Base, cmp.Or(strings.Join(slices.Sorted(maps.Keys(file.Catalogs)), ", "), "none declared"), secret)
}
