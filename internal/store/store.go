// Package store is the contract of the broker's durable state: ordered keys, versioned values, atomic batches.
//
// A Store reads a Record by its Key or in a Range, and applies a Batch of Writes, each of which names the Version that
// it expects. The subpackages implement the contract (sqlstore, mongostore), open and back up a store (stores), and
// test one (storetest).
//
// It may import internal/fault.
package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
)

// Key names a record. Scope groups the records that are listed together, and starts with the name of a realm or the
// id of a catalog. Both parts are UTF-8 without NUL, and together at most MaxKeyLength bytes.
type Key struct {
	Scope string
	Name  string
}

// MaxKeyLength keeps a key within one PostgreSQL index entry.
const MaxKeyLength = 2000

// Digest stands for a text of any length in a Key. Stored keys depend on it.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// Version is random and new at each write, so no version is seen twice, even after a restore from backup.
type Version int64

// Versions with a special meaning.
const (
	// Absent is the version of a record that does not exist.
	Absent Version = 0
	// Any, as an expectation, always holds.
	Any Version = -1
)

// Record is a key's current value. Value is shared: readers must not change it.
type Record struct {
	Key
	Version Version
	Value   []byte
}

// Range selects records of one scope, in the byte order of their names.
type Range struct {
	Scope  string
	Prefix string
	// After skips the names up to and including it.
	After string
	// Limit is the most records to return; 0 means all.
	Limit int
	// NamesOnly leaves Value empty.
	NamesOnly bool
}

// Action is what a Write does once its expectation holds.
type Action int

// The actions.
const (
	Put Action = iota
	Delete
	// Check changes nothing, and keeps the record, which must exist, from changing until the batch is durable.
	Check
)

// Write is one step of a batch.
type Write struct {
	Action Action
	Key    Key
	Expect Version
	Value  []byte
	// Unshared says that no other batch has this key, because it is random. The write then needs no place in the order of locks.
	Unshared bool
}

// Batch is applied whole or not at all. A key appears in it at most once.
type Batch struct {
	Writes []Write
	// Empty lists scopes that must hold no record after the writes. It is safe against concurrent writers when they
	// Check a record that this batch deletes.
	Empty []string
}

// Errors of Apply that mean the batch was not applied.
var (
	ErrConflict = errors.New("a record does not have the expected version")
	ErrNotEmpty = errors.New("a scope that must be empty is not")
)

// Store is safe for concurrent use, and every read sees every batch that was acknowledged before the read began.
// A failure that changed nothing is fault.Unavailable; an Apply that may have been applied is fault.StateUnknown.
type Store interface {
	// Get returns a record whose Version is Absent if the key has none.
	Get(ctx context.Context, key Key) (Record, error)
	// GetAll returns those of some names' records that exist, in any order, from one query.
	GetAll(ctx context.Context, scope string, names []string) ([]Record, error)
	// Versions returns the version of each key, from one query.
	Versions(ctx context.Context, keys []Key) ([]Version, error)
	// List reads from one consistent state.
	List(ctx context.Context, selection Range) ([]Record, error)
	// Owned returns some keys whose scopes start with owner and a slash, up to a limit.
	Owned(ctx context.Context, owner string, limit int) ([]Key, error)
	// Apply makes a batch durable, and returns the version that all its Puts now have.
	Apply(ctx context.Context, batch Batch) (Version, error)
}
