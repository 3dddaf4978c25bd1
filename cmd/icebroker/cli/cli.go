// Package cli holds the commands of the icebroker program.
//
// Run runs one command line. The commands serve, backup and restore work on this machine, and init makes a survey of an
// upstream. Most others call a running broker through a client. A printer writes their output, for people or as JSON.
//
// It may import any package outside cmd, but of the backends only the contract and the registry.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

// The groups of commands in the help.
const (
	groupServer = "server"
	groupFile   = "file"
	groupClient = "client"
)

// Run runs a command line and returns its exit code.
func Run(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	root := newRoot()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if code, said := errors.AsType[exitCode](err); said {
		return int(code)
	}
	if err != nil {
		newPrinter(stderr).error(err)
		return 1
	}
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "icebroker",
		Short: "One Iceberg REST endpoint in front of Hive Metastores, REST catalogs and a native catalog",
		Example: `  icebroker serve
  icebroker connect pyiceberg lake
  icebroker plan -f icebroker.yaml`,
		Version:       currentVersion().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(usageError)
	root.AddGroup(
		&cobra.Group{ID: groupServer, Title: "Run a broker:"},
		&cobra.Group{ID: groupFile, Title: "Keep its configuration in files:"},
		&cobra.Group{ID: groupClient, Title: "Use a running broker:"},
	)
	root.AddCommand(
		serveCommand(),
		backupCommand(),
		restoreCommand(),
		initCommand(),
		validateCommand(),
		planCommand(),
		applyCommand(),
		exportCommand(),
		schemaCommand(),
		checkCommand(),
		adoptCommand(),
		convertCommand(),
		lsCommand(),
		showCommand(),
		undropCommand(),
		purgeCommand(),
		moveCommand(),
		forwardsCommand(),
		registerCommand(),
		whoamiCommand(),
		tokenCommand(),
		connectCommand(),
		explainCommand(),
		auditCommand(),
		versionCommand(),
	)
	return root
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nRun '%s --help' for examples", err, cmd.UseLine(), cmd.CommandPath())
}

// arguments adds the usage line to the complaint about a wrong number of arguments.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageError(cmd, errors.New("an argument is missing"))
		case len(args) > most:
			return usageError(cmd, fmt.Errorf("unexpected argument %q", args[most]))
		}
		return nil
	}
}
