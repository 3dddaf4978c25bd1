package stores

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"icebroker/internal/seal"
	"icebroker/internal/store"
)

// format numbers the layout of the records. A release raises the store's mark to its own number only when older
// releases would misread what it writes.
const format = 1

// serverScope cannot be a realm's or a catalog's, whose names hold no control character.
const serverScope = "\x1fserver"

var (
	formatKey    = store.Key{Scope: serverScope, Name: "format"}
	keyProofKey  = store.Key{Scope: serverScope, Name: "secret-key"}
	restoringKey = store.Key{Scope: serverScope, Name: "restoring"}
)

const keyProofPurpose = "proof of the secret key"

// Check says why a server with these keys must not start on a store. It marks a new store with the current key.
func Check(ctx context.Context, db store.Store, keys *seal.Keyring) error {
	mark, err := getOrCreate(ctx, db, formatKey, []byte(strconv.Itoa(format)))
	if err != nil {
		return err
	}
	// This comes after the format is written, because from then on no restore can begin.
	if restoring, err := db.Get(ctx, restoringKey); err != nil {
		return err
	} else if restoring.Version != store.Absent {
		return errors.New("a restore into this store has not finished: wait for it, or run `icebroker restore` again")
	}
	if err := checkFormat(mark); err != nil {
		return err
	}
	if keys == nil {
		return errors.New("server.secret-key is missing: every replica on a store needs the same one")
	}
	proof, err := getOrCreate(ctx, db, keyProofKey, keys.Seal(keyProofPurpose, nil))
	if err != nil {
		return err
	}
	if _, err := keys.Open(keyProofPurpose, proof); err != nil {
		return errors.New("server.secret-key is not the key that this store is sealed with: set that key, or list it in server.previous-secret-keys to rotate")
	}
	return nil
}

// MarkResealed records that the store's secrets are now sealed with the current key, so that a server may start
// without the previous ones. The server calls it after it has sealed them again.
func MarkResealed(ctx context.Context, db store.Store, keys *seal.Keyring) error {
	_, err := db.Apply(ctx, store.Batch{Writes: []store.Write{
		{Key: keyProofKey, Expect: store.Any, Value: keys.Seal(keyProofPurpose, nil)},
	}})
	return err
}

func checkFormat(mark []byte) error {
	if needed, err := strconv.Atoi(string(mark)); err != nil || needed > format {
		return fmt.Errorf("a newer icebroker has marked the data as incompatible with this one (format %q; this release reads up to %d): upgrade", mark, format)
	}
	return nil
}

func getOrCreate(ctx context.Context, db store.Store, key store.Key, value []byte) ([]byte, error) {
	for {
		record, err := db.Get(ctx, key)
		if err != nil || record.Version != store.Absent {
			return record.Value, err
		}
		_, err = db.Apply(ctx, store.Batch{Writes: []store.Write{{Key: key, Expect: store.Absent, Value: value}}})
		if !errors.Is(err, store.ErrConflict) {
			return value, err
		}
	}
}
