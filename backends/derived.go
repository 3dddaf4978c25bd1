package backends

import (
	"context"
	"errors"

	"icebroker/internal/fault"
)

// NotServedProperty of a GenericTable says why it is not served as an Iceberg table.
const NotServedProperty = "icebroker.not-served"

// Derivation says where the files of a derived table are.
type Derivation struct {
	// Places are the table's location, and then its partitions that lie outside it. Directory has its metadata.
	Places    []string
	Directory string
}

// Conversion describes a table that has been made an Iceberg table, or would be.
type Conversion struct {
	Location string `json:"location"`
	// Backup is the name of the old entry, in the same namespace.
	Backup string `json:"backup"`
	Files  int64  `json:"files"`
	Rows   int64  `json:"rows"`
	// MetadataLocation is empty after a dry run.
	MetadataLocation string `json:"metadata-location,omitempty"`
	// Outlying are the partitions that lie outside Location.
	Outlying []string `json:"-"`
}

type recentKey struct{}

// RecentFirst spares a caller that asks about every file, as signing does, a listing for each. Loads of derived tables within
// do may use a recent listing, and if do is then forbidden, it runs again with a new one.
func RecentFirst[T any](ctx context.Context, do func(context.Context) (T, error)) (T, error) {
	used := false
	result, err := do(context.WithValue(ctx, recentKey{}, &used))
	if used && errors.Is(err, fault.Forbidden) {
		return do(ctx)
	}
	return result, err
}

// MayUseRecent reports whether a load is within RecentFirst, and notes that it has asked.
func MayUseRecent(ctx context.Context) bool {
	used, within := ctx.Value(recentKey{}).(*bool)
	if within {
		*used = true
	}
	return within
}
