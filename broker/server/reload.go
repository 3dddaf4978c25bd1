package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"sync"
	"time"

	"icebroker/conf"
	"icebroker/internal/fault"
)

// stamp changes when any of the files does. Polling it, unlike file notifications, also sees a Kubernetes volume swap
// its symbolic links.
func stamp(paths []string) string {
	var stamp strings.Builder
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&stamp, path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp.String()
}

// watch applies the configuration again after it changes. A bad file leaves the running one in force.
func (s *Server) watch(ctx context.Context, load func() (*conf.File, error), paths []string, applied string) {
	seen := applied
	for len(paths) > 0 {
		select {
		case <-ctx.Done():
			return
		case <-time.After(500 * time.Millisecond):
		}
		// Wait until the files stop changing: a half-written one would revoke whatever its second half declares.
		previous := seen
		if seen = stamp(paths); seen != previous || seen == applied {
			continue
		}
		file, err := load()
		if err == nil {
			paths, err = file.Paths, s.Apply(ctx, file)
		}
		if err != nil {
			slog.Error("the changed configuration is not applied", "error", err)
		} else if slog.Info("applied the changed configuration"); needsRestart(s.settings, file.Server) {
			slog.Warn("changes under server take effect at the next start")
		}
		if kind := fault.From(err).Kind; kind != fault.Unavailable && kind != fault.StateUnknown {
			applied = seen
		}
	}
}

func needsRestart(running, declared conf.Server) bool {
	running.RootSecret = declared.RootSecret
	return !reflect.DeepEqual(running, declared)
}

// certificateFiles serves a certificate that may be renewed on disk.
type certificateFiles struct {
	conf.TLS

	mu     sync.Mutex
	stamp  string
	loaded *tls.Certificate
}

// current keeps the last good pair while only one of the two files has been replaced.
func (c *certificateFiles) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	now := stamp([]string{c.Certificate, c.Key})
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loaded != nil && now == c.stamp {
		return c.loaded, nil
	}
	pair, err := tls.LoadX509KeyPair(c.Certificate, c.Key)
	switch c.stamp = now; {
	case err == nil:
		c.loaded = &pair
	case c.loaded == nil:
		return nil, err
	default:
		slog.Error("the changed TLS certificate is not in use", "error", err)
	}
	return c.loaded, nil
}
