// Package server assembles a broker from its configuration and serves its APIs.
//
// Open returns a Server, which has the store, the cache and the routes but no listener. Run adds the listeners, reloads
// the configuration when it changes, and shuts down gracefully.
//
// It may import every package of the project outside cmd.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"gopkg.in/natefinch/lumberjack.v2"

	"icebroker/broker"
	"icebroker/broker/admin"
	"icebroker/broker/api"
	"icebroker/broker/events/sinks"
	"icebroker/cache"
	"icebroker/conf"
	"icebroker/internal/seal"
	"icebroker/internal/store/stores"
	"icebroker/policy"
	"icebroker/policy/directory"
)

// beatInterval is how often a replica shows that it is live, and looks whether its file should come into force.
const beatInterval = 2 * time.Second

// Server is a broker with its store, its cache and its routes, but no listener.
type Server struct {
	http.Handler
	Broker  *broker.Broker
	Metrics *prometheus.Registry

	mux      api.Mux
	file     *admin.ServerFile
	settings conf.Server
	db       stores.DB
	cache    *cache.Cache
	keys     *seal.Keyring
	draining atomic.Bool
	// rejected and awaitsRestart describe the last change of the file.
	rejected, awaitsRestart atomic.Bool
	closers                 []func() error
}

// Open starts a broker and applies file to it. No upstream needs to be up. stdout takes the audit lines if the file
// sends them there.
func Open(ctx context.Context, file *conf.File, stdout io.Writer) (_ *Server, err error) {
	s := &Server{settings: file.Server, Metrics: prometheus.NewRegistry()}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if err := s.openStore(ctx); err != nil {
		return nil, err
	}
	entities := cache.NewStore(s.db, s.cache)
	authority := policy.New(policy.Options{
		Store: entities, Cache: s.cache, Keys: s.keys, FileRoots: s.settings.FileRoots, TokenLifetime: time.Duration(s.settings.TokenLifetime),
	})
	if len(s.settings.PreviousSecretKeys) > 0 {
		if err := authority.Reseal(ctx); err != nil {
			return nil, fmt.Errorf("sealing the store with the new secret-key: %w", err)
		}
		if err := stores.MarkResealed(ctx, entities, s.keys); err != nil {
			return nil, err
		}
	}
	auditOut, err := s.openAuditLog(stdout)
	if err != nil {
		return nil, err
	}
	log, err := s.openHistory(ctx, auditOut)
	if err != nil {
		return nil, err
	}
	var roster *directory.Roster
	if s.settings.Store != "" {
		roster = authority.NewRoster()
		s.closers = append(s.closers, func() error { leave(roster); return nil })
	}
	s.Broker = broker.New(broker.Options{
		Store: entities, Cache: s.cache, Keys: s.keys, Authority: authority, History: log, Metrics: s.Metrics,
		MaxRequests: s.settings.MaxRequests,
	})
	s.closers = append(s.closers, func() error { s.Broker.Close(); return nil })
	authority.Witness = s.witnessEdit
	s.file = admin.NewServerFile(s.Broker, roster)
	s.registerMetrics()
	s.Handler = s.routes()
	if roster != nil {
		s.Broker.Jobs().Tick("show that this replica is live", beatInterval, roster.Beat)
	}
	if err := s.Apply(ctx, file); err != nil {
		return nil, err
	}
	if roster != nil {
		s.Broker.Jobs().Tick("apply the configuration", beatInterval, s.file.Converge)
	}
	deliveries := sinks.Start(entities, s.Broker.Outbox(), authority)
	s.closers = append(s.closers, deliveries.Close)
	s.Metrics.MustRegister(deliveries)
	return s, errors.Join(s.Broker.StartJobs(ctx), s.scheduleTidying(ctx), s.scheduleOutboxSweeps(ctx))
}

// leave only logs a failure, since the other replicas also notice silence.
func leave(roster *directory.Roster) {
	ctx, cancel := context.WithTimeout(context.Background(), beatInterval)
	defer cancel()
	if err := roster.Leave(ctx); err != nil {
		slog.Warn("the other replicas were not told that this one has stopped", "error", err)
	}
}

func (s *Server) openStore(ctx context.Context) (err error) {
	if s.settings.Store == "" || filepath.Dir(s.settings.AuditLog) == s.settings.DataDir {
		if err := os.MkdirAll(s.settings.DataDir, 0o700); err != nil {
			return fmt.Errorf(`server.data-dir: %w; a server with a shared store and audit-log: "-" needs none`, err)
		}
	}
	if s.db, err = stores.Open(ctx, string(s.settings.Store), s.settings.DataDir); err != nil {
		return err
	}
	s.closers = append(s.closers, s.db.Close)
	if s.keys, err = Keys(&s.settings); err != nil {
		return err
	}
	if err := stores.Check(ctx, s.db, s.keys); err != nil {
		return err
	}
	if s.cache, err = cache.New(cache.Options{Bytes: cacheSize(&s.settings), RedisURL: string(s.settings.Redis), Keys: s.keys}); err != nil {
		return err
	}
	s.closers = append(s.closers, s.cache.Close)
	return nil
}

// openAuditLog rotates the file, because a full disk would stop the store too.
func (s *Server) openAuditLog(stdout io.Writer) (io.Writer, error) {
	if s.settings.AuditLog == conf.AuditToStdout {
		return stdout, nil
	}
	file := &lumberjack.Logger{Filename: s.settings.AuditLog, MaxSize: 256, MaxBackups: 15}
	s.closers = append(s.closers, file.Close)
	if _, err := file.Write(nil); err != nil {
		return nil, fmt.Errorf("server.audit-log: %w", err)
	}
	return file, nil
}

// Apply reconciles the store with what a file declares.
func (s *Server) Apply(ctx context.Context, file *conf.File) (err error) {
	declared := *file
	// Replicas would each generate their own secret and overwrite one another's.
	if declared.Server.RootSecret == "" && s.settings.Store != "" {
		return errors.New("server.root-secret must be set when server.store is, so that every replica has the same one")
	}
	if declared.Server.RootSecret == "" {
		if declared.Server.RootSecret, err = generatedSecret(filepath.Join(s.settings.DataDir, conf.RootSecretFile)); err != nil {
			return err
		}
	}
	return s.file.Apply(ctx, &declared)
}

// Close releases everything that Open acquired.
func (s *Server) Close() (err error) {
	for _, release := range slices.Backward(s.closers) {
		err = errors.Join(err, release())
	}
	s.closers = nil
	return err
}
