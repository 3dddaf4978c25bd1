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

const (
	pollInterval = 500 * time.Millisecond
	// lossPolls is how long the files must stay unchanged before a reload deletes what no later one could bring back.
	lossPolls = 20
	// retryPolls is how often files that could not be loaded are tried again.
	retryPolls = 10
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

// watcher applies the configuration again after it changes. A bad file leaves the running one in force.
type watcher struct {
	server *Server
	load   func() (*conf.File, error)
	paths  []string
	// seen is the stamp at the last poll, and handled the one that was last applied or refused.
	seen, handled string
	// still counts the polls since the stamp changed, and needed is how many the change must last.
	still, needed int
	// unloadable says that the files could not be loaded, perhaps for want of a secret file, which is not watched yet.
	unloadable bool
}

func newWatcher(s *Server, load func() (*conf.File, error), paths []string, applied string) *watcher {
	return &watcher{server: s, load: load, paths: paths, seen: applied, handled: applied}
}

// configurationStamp also covers a folder's new files, which may have to be filled or corrected before they can be loaded.
func configurationStamp(paths []string) string { return stamp(conf.ExpandFolders(paths)) }

func (w *watcher) run(ctx context.Context) {
	for len(w.paths) > 0 {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollInterval):
			w.poll(ctx)
		}
	}
}

// poll waits until the files stop changing: a half-written one would revoke whatever its second half declares.
func (w *watcher) poll(ctx context.Context) {
	if now := configurationStamp(w.paths); now != w.seen {
		w.seen, w.still, w.needed = now, 0, 0
		return
	}
	w.still++
	retry := w.seen == w.handled && w.unloadable && w.still%retryPolls == 0
	if w.seen == w.handled && !retry || w.still < w.needed {
		return
	}
	file, err := w.load()
	if configurationStamp(w.paths) != w.seen || retry && err != nil {
		return
	}
	if w.unloadable = err != nil; retry {
		w.handled = ""
	}
	if err == nil && w.still < lossPolls && w.server.file.LosesMemberships(ctx, file) {
		w.needed = lossPolls
		slog.Warn("the changed configuration deletes a principal with memberships that it does not declare; it is applied if it stays unchanged",
			"for", (lossPolls * pollInterval).String())
		return
	}
	if err == nil {
		w.paths, err = file.Paths, w.server.Apply(ctx, file)
	}
	w.report(file, err)
	if kind := fault.From(err).Kind; kind != fault.Unavailable && kind != fault.StateUnknown {
		w.handled = w.seen
	}
}

func (w *watcher) report(file *conf.File, err error) {
	if w.server.rejected.Store(err != nil); err != nil {
		slog.Error("the changed configuration is not applied", "error", err)
		return
	}
	slog.Info("applied the changed configuration")
	if w.server.awaitsRestart.Store(needsRestart(w.server.settings, file.Server)); w.server.awaitsRestart.Load() {
		slog.Warn("changes under server take effect at the next start")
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

// expiry is that of the certificate which a client would get now, in seconds since 1970.
func (c *certificateFiles) expiry() float64 {
	pair, _ := c.current(nil) // it fails only before the first pair is loaded
	return float64(pair.Leaf.NotAfter.Unix())
}
