package stores

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/store"
)

// A backup is gzip around one JSON line for each record, after a first line that holds backupHeader. Its checksum
// shows whether it is whole. Versions are left out, so that a restore never brings one back.
const backupHeader = "icebroker backup 1"

type backupLine struct {
	Scope string `json:"scope"`
	Name  string `json:"name"`
	Value []byte `json:"value,omitempty"`
}

// Bounds of one batch of a restore.
const (
	restoreBatchRecords = 500
	restoreBatchBytes   = 4 << 20
)

// Backup writes one consistent state of a store, whose servers may go on working. Sealed records stay sealed.
// It returns the number of records.
func Backup(ctx context.Context, db DB, out io.Writer) (records int, err error) {
	compressed := gzip.NewWriter(out)
	lines := jsontext.NewEncoder(compressed)
	if err := json.MarshalEncode(lines, backupHeader); err != nil {
		return 0, err
	}
	err = db.Scan(ctx, func(record store.Record) error {
		if record.Key == restoringKey {
			return errors.New("a restore into this store has not finished")
		}
		records++
		return json.MarshalEncode(lines, backupLine{record.Scope, record.Name, record.Value})
	})
	if err != nil {
		return 0, err
	}
	if records == 0 {
		return 0, errors.New("the store is empty; is it the one that the server uses?")
	}
	return records, compressed.Close()
}

// Restore fills an empty store of any kind from a backup, after reading all of it once. No server starts on the store
// until it is done, and a restore that was cut short can be run again. It returns the number of records.
func Restore(ctx context.Context, db DB, backup io.ReadSeeker) (records int, err error) {
	err = readBackup(backup, func(write store.Write) error {
		records++
		if write.Key == formatKey {
			return checkFormat(write.Value)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	loader, err := beginRestore(ctx, db)
	if err != nil {
		return 0, err
	}
	if err := readBackup(backup, func(write store.Write) error { return loader.add(ctx, write) }); err != nil {
		return 0, err
	}
	return records, loader.flush(ctx, store.Delete)
}

func readBackup(backup io.ReadSeeker, visit func(store.Write) error) error {
	if _, err := backup.Seek(0, io.SeekStart); err != nil {
		return err
	}
	notBackup := errors.New("the file is not a backup that this release of icebroker can read")
	plain, err := gzip.NewReader(backup)
	if err != nil {
		return fmt.Errorf("%w: %w", notBackup, err)
	}
	lines := jsontext.NewDecoder(plain)
	var header string
	if err := json.UnmarshalDecode(lines, &header); err != nil || header != backupHeader {
		return notBackup
	}
	for {
		var line backupLine
		if err := json.UnmarshalDecode(lines, &line); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("the backup is damaged or cut short: %w", err)
		}
		if err := visit(store.Write{Key: store.Key{Scope: line.Scope, Name: line.Name}, Expect: store.Any, Value: line.Value}); err != nil {
			return err
		}
	}
}

// loader writes a restore in batches. Each batch checks the restore's mark, so it fails once another restore has begun.
type loader struct {
	db     DB
	mark   store.Version
	writes []store.Write
	bytes  int
}

// beginRestore marks the store, and removes what an unfinished restore left in it.
func beginRestore(ctx context.Context, db DB) (*loader, error) {
	unfinished, err := db.Get(ctx, restoringKey)
	if err != nil {
		return nil, err
	}
	inUse := errors.New("the store is not empty: restore into a new database or data directory")
	claim := store.Batch{Writes: []store.Write{{Key: restoringKey, Expect: unfinished.Version}}}
	if unfinished.Version == store.Absent {
		if err := db.Scan(ctx, func(store.Record) error { return inUse }); err != nil {
			return nil, err
		}
		// A server that is starting writes its format first.
		claim.Writes = append(claim.Writes, store.Write{Action: store.Delete, Key: formatKey, Expect: store.Absent})
	}
	l := &loader{db: db}
	if l.mark, err = db.Apply(ctx, claim); errors.Is(err, store.ErrConflict) {
		return nil, inUse
	} else if err != nil || unfinished.Version == store.Absent {
		return l, err
	}
	return l, l.wipe(ctx)
}

func (l *loader) wipe(ctx context.Context) error {
	err := l.db.Scan(ctx, func(record store.Record) error {
		if record.Key == restoringKey {
			return nil
		}
		return l.add(ctx, store.Write{Action: store.Delete, Key: record.Key, Expect: store.Any})
	})
	if err != nil {
		return err
	}
	return l.flush(ctx, store.Check)
}

func (l *loader) add(ctx context.Context, write store.Write) error {
	l.writes, l.bytes = append(l.writes, write), l.bytes+len(write.Value)
	if len(l.writes) < restoreBatchRecords && l.bytes < restoreBatchBytes {
		return nil
	}
	return l.flush(ctx, store.Check)
}

// flush writes what has gathered, and checks or deletes the mark.
func (l *loader) flush(ctx context.Context, onMark store.Action) error {
	writes := append(l.writes, store.Write{Action: onMark, Key: restoringKey, Expect: l.mark})
	l.writes, l.bytes = nil, 0
	_, err := l.db.Apply(ctx, store.Batch{Writes: writes})
	if errors.Is(err, store.ErrConflict) {
		return errors.New("another restore into this store has begun")
	}
	return err
}
