package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"icebroker/broker/history"
	"icebroker/conf"
	"icebroker/internal/store"
	"icebroker/internal/store/stores"
)

func backupCommand() *cobra.Command {
	return storeCommand(backUp, &cobra.Command{
		Use:   "backup FILE",
		Short: "Write one consistent state of the store to a new file",
		Long: `Write one consistent state of the store to a new file. Servers may keep running.
The file holds every realm's settings and grants, still encrypted, and the native catalogs'
pointers. It holds neither the secret key nor the tables' own files. The name - means standard output.`,
		Example: `  icebroker backup monday.backup
  icebroker backup --config icebroker.yaml monday.backup
  icebroker backup - > monday.backup`,
	})
}

func restoreCommand() *cobra.Command {
	return storeCommand(restore, &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty store, of any kind, from a backup",
		Long: `Fill an empty store, of any kind, from a backup. Run it before the first server starts there.
If it is cut short, run it again. The name - means standard input.`,
		Example: `  icebroker restore --data-dir new-data monday.backup
  icebroker restore --config postgres.yaml monday.backup`,
	})
}

// storeCommand finds the store as serve does, and runs an action on it that reports what it did.
func storeCommand(action func(cmd *cobra.Command, server *conf.Server, path string) (string, error), cmd *cobra.Command) *cobra.Command {
	var paths []string
	var dataDir string
	cmd.GroupID, cmd.Args = groupServer, arguments(1, 1)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		file := conf.Default(dataDir)
		if len(paths) > 0 {
			if file, err = conf.LoadStore(paths...); err != nil {
				return err
			}
		}
		report, err := action(cmd, &file.Server, args[0])
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if args[0] == standardStream && cmd.Name() == "backup" {
			out = cmd.ErrOrStderr()
		}
		_, err = fmt.Fprintln(out, report, secretKeyLocation(&file.Server))
		return err
	}
	cmd.Flags().StringArrayVarP(&paths, "config", "f", nil, "the server's configuration `file` or folder; may be repeated")
	cmd.Flags().StringVar(&dataDir, "data-dir", os.Getenv(dataDirVariable), "the data `folder`, without --config (default "+conf.DefaultDataDir+") [$"+dataDirVariable+"]")
	cmd.MarkFlagsMutuallyExclusive("config", "data-dir")
	return cmd
}

// standardStream is the file name that stands for standard output or input.
const standardStream = "-"

func backUp(cmd *cobra.Command, server *conf.Server, path string) (string, error) {
	const report = "Wrote %d records to %s.\nThey are of no use without the secret key, so keep it too:"
	if path == standardStream {
		if newPrinter(cmd.OutOrStdout()).terminal {
			return "", errors.New("a backup is not text; send it to a file or a pipe. With kubectl exec, leave out -t")
		}
		records, err := writeBackup(cmd, server, cmd.OutOrStdout())
		return fmt.Sprintf(report, records, "standard output"), err
	}
	if _, err := os.Lstat(path); err == nil {
		return "", fmt.Errorf("%s already exists; a backup goes to a new file", path)
	}
	out, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return "", fmt.Errorf("create %s: %w", path, err)
	}
	defer func() { _ = out.Cleanup() }()
	records, err := writeBackup(cmd, server, out)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf(report, records, path), out.CloseAtomicallyReplace()
}

func writeBackup(cmd *cobra.Command, server *conf.Server, out io.Writer) (records int, _ error) {
	db, err := stores.OpenToRead(cmd.Context(), string(server.Store), server.DataDir)
	if err != nil {
		return 0, err
	}
	defer db.Close()
	counted := &countingStore{DB: db}
	defer counted.showProgress(cmd, "Backing up")()
	return stores.Backup(cmd.Context(), counted, out)
}

// openBackup copies standard input to a temporary file, because a restore reads the backup twice.
func openBackup(cmd *cobra.Command, path string) (*os.File, error) {
	if path != standardStream {
		return os.Open(path)
	}
	spool, err := os.CreateTemp("", "icebroker-backup")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(spool.Name()); err == nil {
		// A read of standard input cannot be interrupted, so a signal must not wait for it.
		copied := make(chan error, 1)
		go func() { _, err := io.Copy(spool, cmd.InOrStdin()); copied <- err }()
		select {
		case err = <-copied:
		case <-cmd.Context().Done():
			err = cmd.Context().Err()
		}
	}
	if err != nil {
		return nil, errors.Join(err, spool.Close())
	}
	return spool, nil
}

func restore(cmd *cobra.Command, server *conf.Server, path string) (string, error) {
	backup, err := openBackup(cmd, path)
	if err != nil {
		return "", err
	}
	defer backup.Close()
	db, err := stores.Open(cmd.Context(), string(server.Store), server.DataDir)
	if err != nil {
		return "", err
	}
	defer db.Close()
	counted := &countingStore{DB: db}
	defer counted.showProgress(cmd, "Restoring")()
	records, err := stores.Restore(cmd.Context(), counted, backup)
	if err == nil {
		err = history.Suspend(cmd.Context(), db) // what happened after the backup is lost
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Restored %d records.\n%s\nTo start, the server needs the backup's secret key in:", records, reportOutdated(cmd.Context(), server, db)), nil
}

// countingStore counts the records that are scanned or written.
type countingStore struct {
	stores.DB
	records atomic.Int64
}

func (s *countingStore) Scan(ctx context.Context, visit func(store.Record) error) error {
	return s.DB.Scan(ctx, func(record store.Record) error {
		s.records.Add(1)
		return visit(record)
	})
}

func (s *countingStore) Apply(ctx context.Context, batch store.Batch) (store.Version, error) {
	s.records.Add(int64(len(batch.Writes)))
	return s.DB.Apply(ctx, batch)
}

func (s *countingStore) showProgress(cmd *cobra.Command, doing string) (stop func()) {
	return newPrinter(cmd.ErrOrStderr()).progress(func() string { return doing + ": " + count(int(s.records.Load()), "record") })
}

// secretKeyLocation does not know whether the file sets secret-key, which a backup has no need to read.
func secretKeyLocation(server *conf.Server) string {
	if server.Store != "" {
		return "server.secret-key"
	}
	return filepath.Join(server.DataDir, conf.SecretKeyFile) + ", unless server.secret-key is set"
}
