// Package cli is the chokepoint command.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command line under a name, with more commands, and exits.
func Main(name string, more ...*cobra.Command) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	root := &cobra.Command{Use: "chokepoint", SilenceUsage: true, SilenceErrors: true}
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: name}
	root.AddCommand(more...)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(2)
	}
}
