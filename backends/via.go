package backends

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"icebroker/internal/model"
)

// ViaHeader lists the federated catalogs that a request has passed. It is not Via, which proxies rewrite and which
// turns off their compression.
const ViaHeader = "Icebroker-Via"

const (
	// MaxHops is the longest chain of federated catalogs that a request may pass.
	MaxHops = 8
	hopSize = 8 // bytes of a digest
)

type viaKey struct{}

// WithVia records the ViaHeader of an incoming request.
func WithVia(ctx context.Context, header string) context.Context {
	if header == "" {
		return ctx
	}
	return context.WithValue(ctx, viaKey{}, header)
}

// Via returns what WithVia recorded. Requests that differ in it must not wait for one another: in a loop, each would
// be waiting for itself.
func Via(ctx context.Context) string {
	header, _ := ctx.Value(viaKey{}).(string)
	return header
}

// Hop identifies one catalog in a ViaHeader. It is a digest, so it is the same on every replica and reveals nothing.
type Hop string

// HopOf returns the hop of a catalog with a connection.
func HopOf(catalog *model.Catalog) Hop {
	digest := sha256.Sum256([]byte(catalog.ID + "\x00" + catalog.Name + "\x00" + catalog.Connection.URI))
	return Hop(hex.EncodeToString(digest[:hopSize]))
}

// Next returns the ViaHeader for a request to the upstream.
func (h Hop) Next(ctx context.Context) string {
	if via := Via(ctx); via != "" {
		return via + "," + string(h)
	}
	return string(h)
}

// ClosesLoop reports whether the request has passed this catalog already, or has passed MaxHops others.
func (h Hop) ClosesLoop(ctx context.Context) bool {
	via := Via(ctx)
	return strings.Contains(via, string(h)) || len(via) >= MaxHops*len(h)
}
