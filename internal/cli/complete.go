package cli

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
)

const completionTimeout = 5 * time.Second

// suggester returns the words that may follow args. Errors only mean that there are none.
type suggester func(ctx context.Context, c *cluster.Client, args []string) []string

// complete suggests arguments, with one suggester for each position.
func (a *app) complete(byPosition ...suggester) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(byPosition) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.completeFlag(byPosition[len(args)])(cmd, args, typed)
	}
}

func (a *app) completeFlag(suggest suggester) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var words []string
		if c, err := a.connect(); err == nil {
			words = suggest(ctx, c, args)
		}
		// A server chooses its tools' names, and some shells expand what they are offered.
		words = slices.DeleteFunc(words, func(word string) bool { return terminal.Command(word) != word })
		slices.Sort(words)
		return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) namesOf(kind string) suggester {
	return a.namesIn(v1alpha1.GroupVersion.WithKind(kind + "List"))
}

func (a *app) namesIn(list schema.GroupVersionKind) suggester {
	return func(ctx context.Context, c *cluster.Client, _ []string) (words []string) {
		var objects metav1.PartialObjectMetadataList
		objects.SetGroupVersionKind(list)
		_ = c.List(ctx, &objects, client.InNamespace(a.namespace()))
		for i := range objects.Items {
			words = append(words, objects.Items[i].Name)
		}
		return words
	}
}

// toolNames suggests those of the server in the first argument, or else of all in the namespace.
func (a *app) toolNames(ctx context.Context, c *cluster.Client, args []string) (words []string) {
	servers, _ := cluster.List[*v1alpha1.McpServer](ctx, c, &v1alpha1.McpServerList{}, a.namespace())
	for _, server := range servers {
		for _, tool := range server.Status.Tools {
			if len(args) == 0 || args[0] == server.Name {
				words = append(words, tool.Name)
			}
		}
	}
	return words
}

func (a *app) completeConnectionFlags() {
	_ = a.root.RegisterFlagCompletionFunc("namespace", a.completeFlag(a.namesIn(corev1.SchemeGroupVersion.WithKind("NamespaceList"))))
	_ = a.root.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		kubeconfig, _ := a.connection.ToRawKubeConfigLoader().RawConfig()
		return slices.Sorted(maps.Keys(kubeconfig.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
}
