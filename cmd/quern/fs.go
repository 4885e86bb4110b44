package main

import (
	"context"
	"log/slog"
	"os"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/querndb/quern/cmd/quern/internal/filetool"
	"github.com/querndb/quern/internal/certs"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files/mount"
)

type fsFlags struct {
	locations, certsDir string
	progress, recursive bool
}

func fsCommand() *cobra.Command {
	var f fsFlags
	command := &cobra.Command{
		Use:   "fs",
		Short: "List, print, copy, move and remove files: local, on S3 or HDFS, or through a broker",
		Example: `  quern fs ls s3://lake/sales
  quern fs cp -r data s3://lake/
  quern fs cat broker+file://10.0.0.7:8000/srv/exports/today.csv`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	flags := command.PersistentFlags()
	flags.StringVar(&f.locations, "locations", os.Getenv(mount.LocationsVariable), locationsUsage)
	flags.StringVar(&f.certsDir, "certs", os.Getenv(variableOf("certs")), "call the brokers whose location says \"tls\" with the certificates in `DIR`")
	for _, verb := range []struct {
		use, short string
		paths      int
		run        func(*filetool.Tool, context.Context, []string) error
	}{
		{"ls PATH...", "Print the size, time and path of files, and of what is in folders", 1, (*filetool.Tool).List},
		{"cat FILE...", "Print files", 1, (*filetool.Tool).Cat},
		{"cp SOURCE... DESTINATION", "Copy files, within a file system or between two", 2, (*filetool.Tool).Copy},
		{"mv SOURCE... DESTINATION", "Move files and folders, within a file system or between two", 2, (*filetool.Tool).Move},
		{"rm PATH...", "Remove files", 1, (*filetool.Tool).Remove},
	} {
		sub := &cobra.Command{Use: verb.use, Short: verb.short, Args: cobra.MinimumNArgs(verb.paths)}
		sub.RunE = func(_ *cobra.Command, args []string) error {
			if err := f.run(func(ctx context.Context, tool *filetool.Tool) error { return verb.run(tool, ctx, args) }); err != nil {
				return sqlerr.From(err)
			}
			return nil
		}
		if name := sub.Name(); name != "cat" && name != "mv" {
			sub.Flags().BoolVarP(&f.recursive, "recursive", "r", false, "take all that is below a folder")
		}
		if verb.paths == 2 {
			sub.Flags().BoolVar(&f.progress, "progress", term.IsTerminal(int(os.Stderr.Fd())), "draw a progress bar on standard error, as on a terminal")
		}
		command.AddCommand(sub)
	}
	return command
}

func (f *fsFlags) run(use func(context.Context, *filetool.Tool) error) (err error) {
	ctx, stop := untilSignal(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var set *certs.Set
	if f.certsDir != "" {
		if set, err = certs.Load(f.certsDir, slog.Default()); err != nil {
			return err
		}
	}
	table, err := mountAll(f.locations, set)
	if err != nil {
		return err
	}
	defer table.Close()
	tool := &filetool.Tool{Files: table, Out: os.Stdout, Recursive: f.recursive}
	if f.progress {
		tool.Progress = os.Stderr
	}
	return use(ctx, tool)
}
