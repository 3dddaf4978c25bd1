package rest

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"math/bits"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// Bounds on one listing.
const (
	maxPages        = 100_000
	maxListingBytes = 256 << 20
)

func (b *backend) ListNamespaces(ctx context.Context, parent model.Namespace, page backends.Page) (backends.Listing, error) {
	op := namespaceOperation(backends.EndpointListNamespaces, parent)
	if len(parent) == 0 {
		op.missingKind = ""
		return b.list(ctx, op, page)
	}
	config, err := b.loadConfig(ctx)
	if err != nil {
		return backends.Listing{}, err
	}
	spelled, err := config.parent(parent)
	if err != nil {
		return backends.Listing{}, err
	}
	op.query = "parent=" + spelled
	listing, err := b.list(ctx, op, page)
	// A flat upstream refuses the question or ignores the parent, and recursive clients always ask.
	isFlat := isBadRequest(err) || errors.Is(err, fault.Unsupported) && config.offered.Has(op.endpoint)
	if page.Token == "" && (isFlat || err == nil && len(listing.Names) == 0) {
		_, err = b.LoadNamespace(ctx, parent)
	}
	return listing, err
}

func (b *backend) List(ctx context.Context, kind model.Kind, namespace model.Namespace, page backends.Page) (listing backends.Listing, err error) {
	config, err := b.loadConfig(ctx)
	if err == nil && (kind == model.KindTable || config.offered.Has(backends.EndpointListViews)) {
		listing, err = b.list(ctx, namespaceOperation(backends.EndpointsOf(kind).List, namespace), page)
	}
	// Some upstreams list a namespace that does not exist as empty.
	if err == nil && page.Token == "" && len(listing.Names) == 0 {
		_, err = b.LoadNamespace(ctx, namespace)
	}
	return listing, err
}

// list reads one page, or all that remain. An upstream may page a client that did not ask, or ignore one that did.
func (b *backend) list(ctx context.Context, op *operation, page backends.Page) (listing backends.Listing, err error) {
	at, err := parseCursor(page)
	if err != nil {
		return listing, err
	}
	seen, size, query := map[string]bool{}, 0, op.query
	for {
		op.query = strings.Trim(query+"&"+at.query(), "&")
		names, next, err := b.readPage(ctx, op)
		if err != nil {
			return backends.Listing{}, err
		}
		for _, name := range names {
			size += len(name)
			if digest := xxhash.Sum64String(name); !seen[name] && digest != at.Last {
				seen[name], at.Last, listing.Names = true, digest, append(listing.Names, name)
			}
		}
		switch {
		case next == "":
			return listing, nil
		case !at.advance(next) || size > maxListingBytes:
			return backends.Listing{}, b.failure(nil, false, "sent a listing that does not end")
		case page.Size > 0:
			listing.Next = at.String()
			return listing, nil
		}
	}
}

func (b *backend) readPage(ctx context.Context, op *operation) (names []string, next string, err error) {
	var page struct {
		Namespaces  []model.Namespace `json:"namespaces"`
		Identifiers []model.Ident     `json:"identifiers"`
		Next        string            `json:"next-page-token"`
	}
	if err := b.sendAndDecode(ctx, op, &page); err != nil {
		return nil, "", err
	}
	parent := op.id.Namespace
	for _, namespace := range page.Namespaces {
		if len(namespace) > len(parent) && parent.Contains(namespace) {
			names = append(names, namespace[len(parent)])
		}
	}
	for _, id := range page.Identifiers {
		names = append(names, id.Name)
	}
	return names, page.Next, nil
}

// cursor is our page token. It carries enough to notice, with no state in the broker, that the upstream's tokens go
// round in a circle (Brent's method).
type cursor struct {
	Token string `json:"t"`
	Size  int    `json:"s"`
	Pages uint   `json:"p"`
	// Mark is the digest of the token at the latest page whose number is a power of two.
	Mark uint64 `json:"m"`
	// Last is the digest of the latest name. An upstream that lists all descendants may bring it up on the next page too.
	Last uint64 `json:"l"`
}

func parseCursor(page backends.Page) (at cursor, err error) {
	if page.Token != "" {
		text, err := base64.RawURLEncoding.DecodeString(page.Token)
		if err != nil || json.Unmarshal(text, &at) != nil || at.Token == "" {
			return at, fault.BadRequest.New("Invalid page token: pass the next-page-token of the previous page")
		}
	}
	at.Size = cmp.Or(page.Size, at.Size)
	return at, nil
}

func (c *cursor) String() string {
	text, _ := json.Marshal(c) // the token was decoded from JSON
	return base64.RawURLEncoding.EncodeToString(text)
}

func (c *cursor) query() string {
	if c.Size > 0 {
		return "pageToken=" + model.Escape(c.Token) + "&pageSize=" + strconv.Itoa(c.Size)
	}
	if c.Token != "" {
		return "pageToken=" + model.Escape(c.Token)
	}
	return ""
}

// advance moves to the upstream's next token, and reports whether that is progress.
func (c *cursor) advance(next string) bool {
	digest := xxhash.Sum64String(next)
	if next == c.Token || digest == c.Mark || c.Pages >= maxPages {
		return false
	}
	c.Token = next
	if c.Pages++; bits.OnesCount(c.Pages) == 1 {
		c.Mark = digest
	}
	return true
}
