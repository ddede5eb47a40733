package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/check"
	"github.com/chokepoint-operator/chokepoint/internal/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
)

var errNoCluster = errors.New("no cluster is configured: set KUBECONFIG, or give --kubeconfig")

// app is what the commands share.
type app struct {
	root       *cobra.Command
	connection *genericclioptions.ConfigFlags
}

func (a *app) printf(format string, args ...any) {
	terminal.Printf(a.root.OutOrStdout(), format, args...)
}

// notef writes what is no part of a command's result.
func (a *app) notef(format string, args ...any) {
	terminal.Printf(a.root.ErrOrStderr(), format, args...)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// format is the value of -o.
type format struct {
	name    string
	allowed []string
}

func (f *format) String() string { return f.name }
func (f *format) Type() string   { return "format" }
func (f *format) Set(name string) error {
	if !slices.Contains(f.allowed, name) {
		return fmt.Errorf("the formats are %s", strings.Join(f.allowed, ", "))
	}
	f.name = name
	return nil
}

func outputFlag(cmd *cobra.Command, more ...string) *format {
	f := &format{allowed: append([]string{"json", "yaml"}, more...)}
	cmd.Flags().VarP(f, "output", "o", "print as "+strings.Join(f.allowed, " or "))
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(f.allowed, cobra.ShellCompDirectiveNoFileComp))
	return f
}

// print writes a result as -o asks, or else for a person.
func (a *app) print(output *format, result any, forPeople func()) error {
	var text string
	var err error
	switch output.name {
	case "json":
		text, err = terminal.JSON(result, "  ")
		text += "\n"
	case "yaml":
		text, err = terminal.YAML(result)
	default:
		forPeople()
	}
	if err == nil {
		_, err = fmt.Fprint(a.root.OutOrStdout(), text)
	}
	return err
}

// connectionWords repeats the flags that chose the cluster, so that a printed command reaches the
// same one. Credentials are never among them.
func (a *app) connectionWords() (words []string) {
	for _, name := range []string{"kubeconfig", "context", "cluster", "user", "server"} {
		if flag := a.root.PersistentFlags().Lookup(name); flag.Changed {
			words = append(words, "--"+name+"="+flag.Value.String())
		}
	}
	return words
}

// command spells out another of our commands, ready to paste.
func (a *app) command(words ...string) string {
	return terminal.Command(slices.Concat(strings.Fields(a.root.DisplayName()), words, a.connectionWords())...)
}

func (a *app) connect() (*cluster.Client, error) {
	kubeconfig, err := a.connection.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, err
	}
	// With nothing configured, client-go would try localhost:8080.
	if _, outside := rest.InClusterConfig(); outside != nil && *a.connection.APIServer == "" && *a.connection.Context == "" && kubeconfig.CurrentContext == "" {
		return nil, errNoCluster
	}
	config, err := a.connection.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	warn := func(text string) { a.notef("warning: %s\n", text) }
	config.WarningHandler = rest.NoWarnings{}
	known := []string{a.namespace(), names.DefaultStateNamespace}
	for _, context := range kubeconfig.Contexts {
		known = append(known, cmp.Or(context.Namespace, metav1.NamespaceDefault))
	}
	return cluster.New(config, known, warn)
}

func (a *app) namespace() string {
	namespace, _, _ := a.connection.ToRawKubeConfigLoader().Namespace() // connect reports a broken kubeconfig.
	return cmp.Or(*a.connection.Namespace, namespace, metav1.NamespaceDefault)
}

func (a *app) agentID(name string) string  { return a.id("agent", name) }
func (a *app) serverID(name string) string { return a.id("mcpserver", name) }

// id makes <namespace>/<name> of that, of a name, or of what `kubectl get -o name` prints.
func (a *app) id(kind, name string) string {
	if name = strings.TrimPrefix(name, kind+"."+v1alpha1.GroupVersion.Group+"/"); strings.Contains(name, "/") {
		return name
	}
	return names.Qualified(a.namespace(), name)
}

// scopeFlag adds -A, and returns the namespace that a command then covers.
func (a *app) scopeFlag(cmd *cobra.Command) func() string {
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "look in every namespace that you can read")
	return func() string {
		if *all {
			return cluster.Everywhere
		}
		return a.namespace()
	}
}

func filesFlag(cmd *cobra.Command, usage string) *[]string {
	return cmd.Flags().StringArrayP("filename", "f", nil, usage)
}

// load reads objects from files if any are named, and otherwise the parts from the cluster.
func (a *app) load(ctx context.Context, paths []string, parts func(*cluster.Client) []cluster.Part) (*inventory.Inventory, error) {
	if len(paths) == 0 {
		c, err := a.connect()
		if err != nil {
			return nil, err
		}
		return c.Load(ctx, parts(c)...)
	}
	files, err := check.Read(ctx, a.root.InOrStdin(), a.namespace(), paths...)
	if err != nil {
		return nil, err
	}
	for _, problem := range files.Problems {
		if problem.Severity == check.Error {
			return nil, fmt.Errorf("the manifests are not valid: %s", problem)
		}
	}
	return files.Inventory, nil
}

func (a *app) getAgent(ctx context.Context, name string) (*cluster.Client, *v1alpha1.Agent, error) {
	c, err := a.connect()
	if err != nil {
		return nil, nil, err
	}
	agent := &v1alpha1.Agent{}
	if err = c.Get(ctx, cluster.Key(a.agentID(name)), agent); apierrors.IsNotFound(err) {
		err = fmt.Errorf("there is no Agent %s", a.agentID(name))
	}
	return c, agent, err
}
