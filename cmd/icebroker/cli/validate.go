package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"icebroker/conf"
)

func validateCommand() *cobra.Command {
	var paths []string
	cmd := &cobra.Command{
		Use:     "validate -f FILE...",
		GroupID: groupFile,
		Short:   "Check a file for mistakes, with no broker and no secrets",
		Long: `Check a file for mistakes, with no broker and no secrets.
Any other setting whose variable or file is missing here is listed as not checked.`,
		Example: `  icebroker validate -f icebroker.yaml
  icebroker validate -f teams/sales/`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if paths = append(paths, args...); len(paths) == 0 {
				return usageError(cmd, errors.New("name the file to validate with -f"))
			}
			unchecked, err := conf.Validate(paths...)
			if err != nil {
				return err
			}
			out := newPrinter(cmd.OutOrStdout())
			for _, setting := range unchecked {
				out.line(yellow, "Not checked: %s", setting)
			}
			out.line(bold, "No mistakes found.")
			return nil
		},
	}
	cmd.Flags().StringArrayVarP(&paths, "file", "f", nil, "a configuration `file` or folder; may be repeated")
	_ = cmd.MarkFlagFilename("file", "yaml", "yml")
	return cmd
}
