package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/access"
	"github.com/chokepoint-operator/chokepoint/internal/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
)

const fromFilesUsage = "judge the manifests in this `PATH` (a file, a directory or -) in place of the cluster's objects"

func (a *app) canI() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "can-i SERVER TOOL [NAME=VALUE...] --agent AGENT --person NAME",
		Short: "Say whether a call would be allowed, with each rule's verdict",
		Long: `Say whether an agent may make a call for someone, by the same code as the proxy.
Nothing is called. The exit code is 0 for yes and 1 for no.

SERVER and AGENT are names, or <namespace>/<name>. Write people and groups as
Delegations do, with their provider's prefix.

` + argumentsHelp,
		Example: `  chokepoint can-i issues close_issue repo=payments --agent issues-agent --person alice
  chokepoint can-i issues list_issues --agent issues-agent --person bob --group payments-oncall
  chokepoint can-i issues --resource docs://payments/faq --agent issues-agent --service reporting-job
  chokepoint can-i issues list_issues --agent issues-agent --person alice -f manifests/`,
		Args: takes(1, -1), ValidArgsFunction: a.complete(a.namesOf("McpServer"), a.toolNames),
	}
	flags := cmd.Flags()
	output, arguments, files := outputFlag(cmd), argumentsFlag(cmd), filesFlag(cmd, fromFilesUsage)
	agent := flags.String("agent", "", "the Agent that would call")
	person := flags.String("person", "", "the person whom it would act for")
	groups := flags.StringArray("group", nil, "a group that the person is in; repeat it for more")
	client := flags.String("client", "", "the application that obtained the person's token")
	service := flags.String("service", "", "act for the service with this client id")
	account := flags.String("service-account", "", "act for this ServiceAccount of the Agent's namespace")
	prompt := flags.String("prompt", "", "ask about this prompt in place of a tool")
	resource := flags.String("resource", "", "ask about this resource `URI` in place of a tool")
	quiet := flags.BoolP("quiet", "q", false, "print nothing: the exit code is the answer")
	_ = cmd.MarkFlagRequired("agent")
	_ = cmd.RegisterFlagCompletionFunc("agent", a.completeFlag(a.namesOf("Agent")))
	cmd.MarkFlagsMutuallyExclusive("person", "service", "service-account")
	cmd.MarkFlagsMutuallyExclusive("group", "service", "service-account")
	cmd.MarkFlagsMutuallyExclusive("prompt", "resource")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		q := access.Question{Agent: a.agentID(*agent), Server: a.serverID(args[0])}
		subject := v1alpha1.Subject{Kind: v1alpha1.SubjectUser, Name: *person}
		if *service != "" {
			subject = v1alpha1.Subject{Kind: v1alpha1.SubjectService, Name: *service}
		} else if *account != "" {
			subject = v1alpha1.Subject{Kind: v1alpha1.SubjectServiceAccount, Name: *account}
		}
		if subject.Name == "" {
			return errors.New("say whom the agent acts for, with --person, --service or --service-account (--user and --as are kubectl's, and say who you are)")
		}
		q.Identity = access.IdentityOf(subject, cluster.Key(q.Agent).Namespace)
		q.Identity.Groups, q.Identity.Client = *groups, *client
		switch {
		case len(args) > 1 == (*prompt+*resource != ""):
			return fmt.Errorf("name a tool, or give --prompt or --resource; usage: %s", cmd.UseLine())
		case *prompt != "":
			q.Object, q.Name = policy.Prompt, *prompt
		case *resource != "":
			q.Object, q.Name = policy.Resource, *resource
		default:
			q.Object, q.Name = policy.Tool, args[1]
		}
		inv, err := a.load(cmd.Context(), *files, func(c *cluster.Client) []cluster.Part {
			return []cluster.Part{c.Providers(), c.Agent(q.Agent), c.Server(q.Server)}
		})
		if err != nil {
			return err
		}
		if q.Arguments, err = a.arguments(*arguments, args[min(2, len(args)):], inputSchema(inv, q)); err != nil {
			return err
		}
		answer, err := access.Ask(inv, q, time.Now())
		if err == nil && !*quiet {
			err = a.print(output, answer, func() { a.describeAnswer(answer) })
		}
		if err == nil && !answer.Allowed {
			return no("")
		}
		return err
	}
	return cmd
}

func inputSchema(inv *inventory.Inventory, q access.Question) map[string]any {
	if server := inv.Server(q.Server); server != nil {
		if offers, _ := inv.Offers(server); offers[q.Name] != nil {
			return offers[q.Name].InputSchema()
		}
	}
	return nil
}

func (a *app) describeAnswer(answer *access.Answer) {
	a.printf("%s\n\n", map[bool]string{true: "yes", false: "no"}[answer.Allowed])
	rows := [][]string{{"RULE", "VERDICT", "WHY"}}
	for _, ruling := range answer.Rules {
		rows = append(rows, []string{ruling.Rule, cmp.Or(string(ruling.Reason), ruling.Verdict), ruling.Message})
	}
	terminal.Table(a.root.OutOrStdout(), rows)
	for _, assumption := range answer.Assumptions {
		a.printf("\nAssumed: %s\n", assumption)
	}
}

func (a *app) whoCan() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "who-can TOOL [SERVER]",
		Short: "List everyone for whom an agent may call a tool",
		Long: `List every person, group and service for whom an agent may call a tool now, on
any server of the namespace or on SERVER. The agents of namespaces that a server
is shared with are included. The exit code is 1 if nobody can.`,
		Example: `  chokepoint who-can close_issue -n payments
  chokepoint who-can delete_repo -A -o json`,
		Args: takes(1, 2), ValidArgsFunction: a.complete(a.toolNames, a.namesOf("McpServer")),
	}
	output, scope, files := outputFlag(cmd), a.scopeFlag(cmd), filesFlag(cmd, fromFilesUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		tool, namespace, only := args[0], scope(), ""
		if len(args) == 2 {
			only = a.serverID(args[1])
			namespace = cluster.Key(only).Namespace
		}
		inv, err := a.load(cmd.Context(), *files, func(c *cluster.Client) []cluster.Part {
			return []cluster.Part{c.Providers(), c.ServersAndTheirAgents(namespace)}
		})
		if err != nil {
			return err
		}
		if only != "" && inv.Server(only) == nil {
			return fmt.Errorf("there is no McpServer %s", only)
		}
		found, why := []access.Entitlement{}, fmt.Sprintf("No server in the namespace %s offers %q; -A looks in all.", namespace, tool)
		if namespace == cluster.Everywhere || only != "" {
			why = fmt.Sprintf("No such server offers %q.", tool)
		}
		for _, server := range inv.Servers {
			if namespace != cluster.Everywhere && server.Namespace != namespace || only != "" && inventory.ID(server) != only {
				continue
			}
			if offers, _ := inv.Offers(server); offers[tool] != nil {
				found = append(found, access.WhoCan(inv, server, tool, time.Now())...)
				why = fmt.Sprintf("Nobody can call %q. On %s it is %s.", tool, inventory.ID(server), inv.Verdicts(server).State(tool, offers[tool].Digest))
			}
		}
		if err := a.print(output, found, func() { a.listEntitlements(found) }); err != nil || len(found) > 0 {
			return err
		}
		return no(why)
	}
	return cmd
}

func (a *app) listEntitlements(found []access.Entitlement) {
	var rows [][]string
	for _, e := range found {
		expires := "never"
		if !e.ExpiresAt.IsZero() {
			expires = e.ExpiresAt.Format(time.RFC3339)
		}
		rows = append(rows, []string{e.Server, string(e.Subject.Kind), e.Subject.Name, e.Agent, e.Delegation, expires, cmp.Or(e.When, "always")})
	}
	slices.SortFunc(rows, slices.Compare)
	if rows != nil {
		terminal.Table(a.root.OutOrStdout(), slices.Insert(rows, 0, []string{"SERVER", "KIND", "SUBJECT", "AGENT", "DELEGATION", "EXPIRES", "WHEN"}))
	}
}
