// Package cli is the chokepoint command: its flags, and how it prints.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/chokepoint-operator/chokepoint/internal/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
)

// Exit codes.
const (
	ExitOK = 0
	// ExitNo means that the command ran, and the answer is no: refused, not found, or faults found.
	ExitNo = 1
	// ExitFailed means that the command could not run.
	ExitFailed = 2
	// ExitForbidden means that the user lacks a Kubernetes permission.
	ExitForbidden = 3
)

// no ends a command with ExitNo. Its text, if any, goes to standard error.
type no string

func (n no) Error() string { return string(n) }

const about = `Administer Chokepoint: who may call which MCP tools, through which agent.

It connects as kubectl does, and acts with your own permissions.

Exit codes: 0 yes or done; 1 no (refused, not found, faults found);
2 the command could not run; 3 you lack a Kubernetes permission.`

// Main runs the command line under a name, with more commands, and exits.
func Main(name string, more ...*cobra.Command) {
	os.Exit(execute(context.Background(), New(name, more...)))
}

// Run runs one command line, and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := New("chokepoint")
	root.SetArgs(append([]string{}, args...))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return execute(ctx, root)
}

func execute(ctx context.Context, root *cobra.Command) int {
	err := root.ExecuteContext(ctx)
	if err == nil {
		return ExitOK
	}
	if answer, ok := errors.AsType[no](err); ok {
		if answer != "" {
			terminal.Printf(root.ErrOrStderr(), "%s\n", answer)
		}
		return ExitNo
	}
	fmt.Fprintln(root.ErrOrStderr(), "error:", terminal.Lines(strings.TrimSpace(cluster.Explain(err))))
	if apierrors.IsForbidden(err) {
		return ExitForbidden
	}
	return ExitFailed
}

// New returns the tree of commands. name is how the user calls the program.
func New(name string, more ...*cobra.Command) *cobra.Command {
	root := &cobra.Command{
		Use: "chokepoint", Short: "Administer Chokepoint", Long: about, Version: version(),
		Annotations:  map[string]string{cobra.CommandDisplayNameAnnotation: name},
		SilenceUsage: true, SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	a := &app{root: root, connection: genericclioptions.NewConfigFlags(true)}
	a.connection.CacheDir = nil
	a.connection.AddFlags(root.PersistentFlags())
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"kubeconfig", "context", "namespace"}, flag.Name)
	})
	root.PersistentFlags().Lookup("kubeconfig").Usage = "the kubeconfig file; '" + name + " options' lists the other connection flags"
	root.PersistentFlags().Lookup("context").Usage = "the kubeconfig context"
	root.PersistentFlags().Lookup("namespace").Usage = "the namespace (default: the context's)"
	a.completeConnectionFlags()

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Find out:", a.status(), a.incident(), a.canI(), a.whoCan(), a.doctor())
	group("Decide:", a.review(), a.check(), a.key(), a.suspend(), a.resume(), a.grants())
	group("Try:", append(more, a.token(), a.call())...)
	root.AddCommand(a.version(), a.options())
	return root
}

// Version is set when a release is built. Otherwise it comes from the Go module.
var Version string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && Version == "" && info.Main.Version != "" {
		return info.Main.Version
	}
	return cmp.Or(Version, "(devel)")
}

func (a *app) version() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print this program's version", Args: takes(0, 0)}
	output := outputFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		return a.print(output, map[string]string{"version": version()}, func() { a.printf("chokepoint %s\n", version()) })
	}
	return cmd
}

func (a *app) options() *cobra.Command {
	return &cobra.Command{
		Use: "options", Short: "List the connection flags, which are kubectl's", Args: takes(0, 0),
		Run: func(cmd *cobra.Command, _ []string) {
			a.root.PersistentFlags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = false })
			fmt.Fprint(cmd.OutOrStdout(), a.root.PersistentFlags().FlagUsages())
		},
	}
}

// takes checks the number of arguments, and shows the command's form if it is wrong. A negative
// most is no limit.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return fmt.Errorf("wrong number of arguments; usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// family groups subcommands. An unknown one is an error, and not a reason to print help and succeed.
func family(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}
