package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"icebroker/conf"
	"icebroker/internal/store/stores"
)

func backupCommand() *cobra.Command {
	return storeCommand(backUp, &cobra.Command{
		Use:   "backup FILE",
		Short: "Write one consistent state of the store to a new file",
		Long: `Write one consistent state of the store to a new file. Servers may keep running.
The file holds every realm's settings and grants, still encrypted, and the native catalogs'
pointers. It holds neither the secret key nor the tables' own files.`,
		Example: `  icebroker backup monday.backup
  icebroker backup --config icebroker.yaml monday.backup`,
	})
}

func restoreCommand() *cobra.Command {
	return storeCommand(restore, &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty store, of any kind, from a backup",
		Long: `Fill an empty store, of any kind, from a backup. Run it before the first server starts there.
If it is cut short, run it again.`,
		Example: `  icebroker restore --data-dir new-data monday.backup
  icebroker restore --config postgres.yaml monday.backup`,
	})
}

// storeCommand finds the store as serve does, and runs an action on it that reports what it did.
func storeCommand(action func(ctx context.Context, server *conf.Server, path string) (string, error), cmd *cobra.Command) *cobra.Command {
	var paths []string
	var dataDir string
	cmd.GroupID, cmd.Args = groupServer, arguments(1, 1)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		file := conf.Default(dataDir)
		if len(paths) > 0 {
			if file, err = conf.Load(paths...); err != nil {
				return err
			}
		}
		report, err := action(cmd.Context(), &file.Server, args[0])
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), report)
		}
		return err
	}
	cmd.Flags().StringArrayVarP(&paths, "config", "f", nil, "the server's configuration `file` or folder; may be repeated")
	cmd.Flags().StringVar(&dataDir, "data-dir", os.Getenv(dataDirVariable), "the data `folder`, without --config (default "+conf.DefaultDataDir+") [$"+dataDirVariable+"]")
	cmd.MarkFlagsMutuallyExclusive("config", "data-dir")
	return cmd
}

func backUp(ctx context.Context, server *conf.Server, path string) (string, error) {
	if _, err := os.Lstat(path); err == nil {
		return "", fmt.Errorf("%s already exists; a backup goes to a new file", path)
	}
	db, err := stores.OpenToRead(ctx, string(server.Store), server.DataDir)
	if err != nil {
		return "", err
	}
	defer db.Close()
	out, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return "", fmt.Errorf("create %s: %w", path, err)
	}
	defer func() { _ = out.Cleanup() }()
	records, err := stores.Backup(ctx, db, out)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Wrote %d records to %s.\nThey are of no use without the secret key, so keep it too: %s", records, path, secretKeyLocation(server)),
		out.CloseAtomicallyReplace()
}

func restore(ctx context.Context, server *conf.Server, path string) (string, error) {
	backup, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer backup.Close()
	db, err := stores.Open(ctx, string(server.Store), server.DataDir)
	if err != nil {
		return "", err
	}
	defer db.Close()
	records, err := stores.Restore(ctx, db, backup)
	return fmt.Sprintf("Restored %d records.\nTo start, the server needs the backup's secret key in: %s", records, secretKeyLocation(server)), err
}

func secretKeyLocation(server *conf.Server) string {
	if server.SecretKey != "" || server.Store != "" {
		return "server.secret-key"
	}
	return filepath.Join(server.DataDir, conf.SecretKeyFile)
}
