package cli

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
)

func (a *app) suspend() *cobra.Command {
	return a.setSuspension(&cobra.Command{
		Use:   "suspend AGENT...",
		Short: "Refuse every call of an agent, at once",
		Long: `Refuse every call of an agent, also with tokens that it already has. This sets
the annotation ` + v1alpha1.SuspendedAnnotation + `, which a GitOps sync leaves alone.`,
		Example: `  chokepoint suspend issues-agent -n payments
  kubectl get agents -n payments -o name | xargs chokepoint suspend -n payments`,
	}, "true", "suspended")
}

func (a *app) resume() *cobra.Command {
	return a.setSuspension(&cobra.Command{Use: "resume AGENT...", Short: "End an agent's suspension"}, nil, "resumed")
}

func (a *app) setSuspension(cmd *cobra.Command, value any, done string) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = takes(1, -1), a.completeFlag(a.namesOf("Agent"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// One wrong name must not leave the other agents running.
		var failures []error
		for _, name := range args {
			c, agent, err := a.getAgent(cmd.Context(), name)
			if err == nil {
				err = annotate(cmd.Context(), c, agent, v1alpha1.SuspendedAnnotation, value)
			}
			if failures = append(failures, err); err == nil {
				a.printf("Agent %s is %s.\n", inventory.ID(agent), done)
			}
		}
		return errors.Join(failures...)
	}
	return cmd
}

// annotate sets an annotation, or removes it if value is nil.
func annotate(ctx context.Context, c *cluster.Client, object client.Object, name string, value any) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": map[string]any{name: value}}})
	if err != nil {
		return err
	}
	return c.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}
