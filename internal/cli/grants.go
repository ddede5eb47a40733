package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chokepoint-operator/chokepoint/internal/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/grant"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
)

type grantFilter struct{ person, server, stateNamespace string }

func (f *grantFilter) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.person, "person", "", "only this person's grants")
	cmd.Flags().StringVar(&f.server, "mcp-server", "", "only the grants for this McpServer")
	cmd.Flags().StringVar(&f.stateNamespace, "state-namespace", names.DefaultStateNamespace, "the namespace where grants are kept")
}

func (a *app) findGrants(ctx context.Context, f *grantFilter, wanted []string) (*cluster.Client, []grant.Summary, error) {
	c, err := a.connect()
	if err != nil {
		return nil, nil, err
	}
	grants, err := grant.List(ctx, c, f.stateNamespace)
	return c, slices.DeleteFunc(grants, func(g grant.Summary) bool {
		return f.person != "" && g.Subject != f.person || f.server != "" && g.Server != a.serverID(f.server) ||
			*a.connection.Namespace != "" && f.server == "" && cluster.Key(g.Server).Namespace != *a.connection.Namespace ||
			len(wanted) > 0 && !slices.Contains(wanted, g.Name)
	}), err
}

func (a *app) grants() *cobra.Command {
	cmd := a.listGrants("grants", "List or revoke the access that people granted at third parties")
	cmd.AddCommand(a.listGrants("list", "List grants, for the servers of every namespace unless -n names one"), a.revokeGrants())
	return cmd
}

func (a *app) listGrants(use, short string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	var filter grantFilter
	filter.addFlags(cmd)
	output := outputFlag(cmd)
	a.scopeFlag(cmd)
	_ = cmd.Flags().MarkHidden("all-namespaces") // It is the default here.
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, grants, err := a.findGrants(cmd.Context(), &filter, nil)
		if err != nil {
			return err
		}
		return a.print(output, grants, func() {
			if len(grants) == 0 {
				a.notef("There are no such grants.\n")
				return
			}
			rows := [][]string{{"NAME", "PERSON", "SERVER", "SCOPES", "GRANTED"}}
			for _, g := range grants {
				rows = append(rows, []string{g.Name, g.Subject, g.Server, strings.Join(g.Scopes, " "), ago(g.GrantedAt)})
			}
			terminal.Table(cmd.OutOrStdout(), rows)
		})
	}
	return cmd
}

func (a *app) revokeGrants() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke [NAME...]",
		Short: "Delete grants, so that the person is asked again",
		Long: `Delete grants by name, by person or by server. The person is asked to connect
again at their next call. The third party is not told: to end the authorization
there too, the person removes it in that account's settings.`,
		Example: `  chokepoint grants revoke --person alice
  chokepoint grants revoke --person alice --mcp-server payments/github`,
	}
	var filter grantFilter
	filter.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && filter.person == "" && filter.server == "" {
			return errors.New("say which grants: by NAME, --person or --mcp-server")
		}
		c, grants, err := a.findGrants(cmd.Context(), &filter, args)
		if err != nil {
			return err
		}
		for _, g := range grants {
			if err := grant.Revoke(cmd.Context(), c, filter.stateNamespace, g); err != nil {
				return err
			}
			a.printf("The grant of %s for %s is revoked here. The third party is not told.\n", g.Subject, g.Server)
		}
		if len(grants) < max(1, len(args)) {
			return no("Some or all of those grants do not exist.")
		}
		return nil
	}
	return cmd
}
