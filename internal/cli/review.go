package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/catalog"
	"github.com/chokepoint-operator/chokepoint/internal/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/review"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

type reviewOptions struct {
	offerSource
	name, note      string
	approve, reject []string
	apply, prune    bool
	files           *[]string
	output          *format
}

func (a *app) review() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "review SERVER",
		Short: "Read a server's new and changed tools, and approve or reject them",
		Long: `Show the tools and instructions of a server that wait for review: whole if they
are new, and as a diff if they have changed. Hidden characters show as escapes.

At a terminal it asks about each one, and saves your verdicts to the cluster.
In a pipe, or with -o, it prints a ToolReview that approves all of them, for
kubectl apply or a pull request, and the text to read goes to standard error.
--approve and --reject decide only what they name. Earlier verdicts are kept.`,
		Example: `  chokepoint review issues -n payments
  chokepoint review issues -n payments > issues-review.yaml
  chokepoint review issues --approve list_issues --reject delete_repo --apply
  chokepoint review issues --url http://localhost:8000/mcp -f manifests/ > new.yaml`,
		Args: takes(1, 1), ValidArgsFunction: a.complete(a.namesOf("McpServer")),
	}
	o := &reviewOptions{output: outputFlag(cmd), files: filesFlag(cmd, "take earlier verdicts from the manifests in this `PATH`, and use no cluster")}
	flags := cmd.Flags()
	flags.StringVar(&o.name, "name", "", "the ToolReview to write (default: the server's name)")
	flags.StringSliceVar(&o.approve, "approve", nil, "approve these `TOOLS`; '*' is all that wait, and "+review.InstructionsName+" the server's instructions")
	flags.StringSliceVar(&o.reject, "reject", nil, "reject these `TOOLS`, whatever their definition")
	flags.StringVar(&o.note, "note", "", "a note for other reviewers, kept with each new verdict")
	flags.BoolVar(&o.apply, "apply", false, "save the ToolReview to the cluster in place of printing it")
	flags.BoolVar(&o.prune, "prune", false, "drop this ToolReview's approvals of definitions that are no longer offered")
	o.addFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("apply", "filename")
	cmd.MarkFlagsMutuallyExclusive("apply", "output")
	for _, flag := range []string{"approve", "reject"} {
		_ = cmd.RegisterFlagCompletionFunc(flag, a.completeFlag(a.toolNames))
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.runReview(cmd.Context(), a.serverID(args[0]), o)
	}
	return cmd
}

func (a *app) runReview(ctx context.Context, id string, o *reviewOptions) error {
	inv, offered, running, err := a.gatherForReview(ctx, id, o)
	if err != nil {
		return err
	}
	key := cluster.Key(id)
	server := &v1alpha1.McpServer{}
	server.Namespace, server.Name = key.Namespace, key.Name
	items := review.Items(inv, server, offered, running)
	waiting := slices.DeleteFunc(slices.Clone(items), func(item *review.Item) bool { return !item.Waits() })
	a.notef("McpServer %s offers %s. Waiting for review: %d.\n\n", id, terminal.Count(len(offered.Tools), "tool"), len(waiting))

	named := len(o.approve)+len(o.reject) > 0
	asks := !named && !o.prune && o.output.name == "" && len(*o.files) == 0 && isTerminal(a.root.InOrStdin()) && isTerminal(a.root.OutOrStdout())
	if asks {
		o.apply = o.apply || inv.Server(id) != nil
		if !a.interview(waiting, o.note) {
			return nil
		}
	} else if err := a.decideByFlags(items, o); err != nil {
		return err
	}

	existing := &v1alpha1.ToolReview{Spec: v1alpha1.ToolReviewSpec{Server: key.Name}}
	existing.Namespace, existing.Name = key.Namespace, cmp.Or(o.name, key.Name)
	for _, other := range inv.Reviews {
		if inventory.ID(other) == inventory.ID(existing) {
			existing = other
		}
	}
	if existing.Spec.Server != key.Name {
		return fmt.Errorf("ToolReview %s is of the server %s: choose another with --name", existing.Name, existing.Spec.Server)
	}
	proposal := review.Propose(existing, items, o.prune)
	if o.apply {
		return a.saveReviews(ctx, proposal)
	}
	return a.printProposal(proposal, o.output)
}

// gatherForReview returns the earlier verdicts, what is to be reviewed, and what the deployed server offers.
func (a *app) gatherForReview(ctx context.Context, id string, o *reviewOptions) (inv *inventory.Inventory, offered, running *catalog.Catalog, err error) {
	if offered, err = o.read(ctx, a.root.InOrStdin()); err != nil {
		return nil, nil, nil, err
	}
	if offered == nil && len(*o.files) > 0 {
		return nil, nil, nil, errors.New("with -f there is no cluster to ask for the tools: add --url or --from-file")
	}
	running = &catalog.Catalog{}
	inv, err = a.load(ctx, *o.files, func(c *cluster.Client) []cluster.Part {
		key := cluster.Key(id)
		return []cluster.Part{c.ServerAndReview(id, cmp.Or(o.name, key.Name)), func(ctx context.Context, _ *inventory.Objects) error {
			seen, err := c.Catalog(ctx, id)
			if err == nil {
				running = seen
			} else if offered == nil {
				return err
			}
			return nil
		}}
	})
	switch {
	case offered != nil && errors.Is(err, errNoCluster):
		a.notef("warning: with no cluster and no -f, earlier verdicts are unknown, and every tool shows as new\n")
		// Under a name of its own, the result can replace no earlier verdict.
		o.name = cmp.Or(o.name, review.NameFor(cluster.Key(id).Name, tooldef.InstructionsDigest(fmt.Sprint(offered.Tools, o.approve, o.reject))))
		return inventory.New(inventory.Objects{}), offered, running, nil
	case err != nil || offered != nil:
		return inv, offered, running, err
	case inv.Server(id) == nil:
		return nil, nil, nil, fmt.Errorf("there is no McpServer %s", id)
	case len(running.Tools) == 0 && !running.Discovery.OK:
		return nil, nil, nil, fmt.Errorf("no proxy has listed the tools of %s yet. %s", id,
			strings.TrimSpace(running.Discovery.Message+" Try again shortly, or list them yourself with --url or --from-file"))
	}
	return inv, running, running, nil
}

func (a *app) decideByFlags(items []*review.Item, o *reviewOptions) error {
	find := func(name string) int {
		return slices.IndexFunc(items, func(item *review.Item) bool { return item.Name == name })
	}
	// Pruning alone must not approve anything on the way.
	all := slices.Contains(o.approve, v1alpha1.Wildcard) || len(o.approve)+len(o.reject) == 0 && !o.prune
	if all && o.apply && len(o.approve) == 0 {
		return errors.New("--apply needs verdicts: give --approve or --reject, or --approve '*' for all that wait")
	}
	for _, name := range slices.Concat(o.approve, o.reject) {
		switch at := find(name); {
		case name == v1alpha1.Wildcard && all:
		case at < 0:
			return fmt.Errorf("the server offers no tool %q", name)
		case slices.Contains(o.approve, name) && slices.Contains(o.reject, name):
			return fmt.Errorf("%q is both approved and rejected", name)
		case slices.Contains(o.approve, name) && items[at].State == v1alpha1.ToolRejected:
			return fmt.Errorf("%q is rejected, which outweighs any approval: first remove the rejection from its ToolReview", name)
		case slices.Contains(o.reject, name) && items[at].Instructions && items[at].State == v1alpha1.ToolApproved:
			return errors.New("a ToolReview cannot reject instructions: to withhold them, remove instructionsDigest from the one that approves them")
		}
	}
	for _, item := range items {
		switch {
		case slices.Contains(o.reject, item.Name):
			item.Decision, item.Note = v1alpha1.DecisionRejected, o.note
		case slices.Contains(o.approve, item.Name) || all && item.Waits():
			// What nobody can read is approved only by name.
			if item.Show(a.root.ErrOrStderr()); item.Definition != nil || slices.Contains(o.approve, item.Name) {
				item.Decision, item.Note = v1alpha1.DecisionApproved, o.note
			}
		}
	}
	return nil
}

// interview asks for a verdict on each item, and reports whether there is any.
func (a *app) interview(waiting []*review.Item, note string) (decided bool) {
	answers := bufio.NewScanner(a.root.InOrStdin())
	for i, item := range waiting {
		item.Show(a.root.OutOrStdout())
		for answered := false; !answered; {
			a.printf("(%d/%d) %s: [a]pprove, [r]eject, [s]kip, or [q]uit and save? ", i+1, len(waiting), item.Name)
			if !answers.Scan() {
				a.printf("\nNothing was saved.\n")
				return false
			}
			switch answered = true; strings.ToLower(strings.TrimSpace(answers.Text())) {
			case "a", "approve":
				item.Decision, item.Note, decided = v1alpha1.DecisionApproved, note, true
			case "r", "reject":
				item.Decision, item.Note, decided = v1alpha1.DecisionRejected, note, true
			case "s", "skip":
			case "q", "quit":
				return decided
			default:
				answered = false
			}
		}
		a.printf("\n")
	}
	return decided
}

func (a *app) saveReviews(ctx context.Context, proposal *review.Proposal) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	for _, toolReview := range proposal.Reviews {
		if err := c.SaveReview(ctx, toolReview); err != nil {
			a.notef("The verdicts were not saved. Here they are:\n")
			return errors.Join(err, a.printProposal(proposal, &format{}))
		}
		a.printf("ToolReview %s is saved.\n", inventory.ID(toolReview))
	}
	return nil
}

func (a *app) printProposal(proposal *review.Proposal, output *format) error {
	if manifests := proposal.Manifests(); output.name == "json" && len(manifests) == 1 {
		return a.print(output, manifests[0], nil)
	} else if output.name == "json" {
		return a.print(output, map[string]any{"apiVersion": "v1", "kind": "List", "items": manifests}, nil)
	}
	text, err := proposal.YAML()
	if err == nil {
		_, err = fmt.Fprint(a.root.OutOrStdout(), text)
	}
	return err
}
