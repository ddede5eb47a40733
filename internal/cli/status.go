package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/check"
	"github.com/chokepoint-operator/chokepoint/internal/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
)

// screenRows is how many rows of each table fit on one screen with the others.
const screenRows = 8

type statusReport struct {
	Servers     []serverRow     `json:"servers"`
	Agents      []agentRow      `json:"agents"`
	Delegations []delegationRow `json:"delegations"`
	Attention   []attention     `json:"attention"`
}

type serverRow struct {
	Name        string `json:"name"`
	Environment string `json:"environment"`
	Credential  string `json:"credential"`
	Ready       bool   `json:"ready"`
	// Tools counts those in each state.
	Tools map[v1alpha1.ToolState]int `json:"tools"`
}

type agentRow struct {
	Name        string `json:"name"`
	Environment string `json:"environment"`
	State       string `json:"state"`
	Servers     int    `json:"servers"`
	Delegations int    `json:"delegations"`
}

type delegationRow struct {
	Name      string       `json:"name"`
	Agent     string       `json:"agent"`
	Subjects  int          `json:"subjects"`
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
}

// attention is something that is broken, or waits for a person.
type attention struct {
	Object  string `json:"object"`
	Broken  bool   `json:"broken"`
	Message string `json:"message"`
	// review is the server's ID, if a review is what it waits for.
	review string
}

func (a *app) status() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show servers, agents, delegations and what waits for a person",
		Long: `Show servers, agents and delegations on one screen, and below them what is broken
or waits for a person. Long tables are cut short, with the urgent rows first.`,
		Example: "  chokepoint status -A",
		Args:    takes(0, 0),
	}
	output, scope := outputFlag(cmd), a.scopeFlag(cmd)
	all := cmd.Flags().Bool("all", false, "show every row")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		inv, err := a.load(cmd.Context(), nil, func(c *cluster.Client) []cluster.Part {
			return []cluster.Part{c.Servers(scope()), c.Agents(scope()), c.ProvidersIfReadable()}
		})
		if err != nil {
			return err
		}
		report := summarize(inv, time.Now())
		return a.print(output, report, func() {
			if len(report.Servers)+len(report.Agents)+len(report.Delegations) == 0 && scope() != cluster.Everywhere {
				a.printf("The namespace %s has no servers, agents or delegations. -A looks in all.\n", scope())
				if len(report.Attention) == 0 {
					return
				}
			}
			a.describeStatus(report, *all)
		})
	}
	return cmd
}

func summarize(inv *inventory.Inventory, now time.Time) *statusReport {
	r := &statusReport{[]serverRow{}, []agentRow{}, []delegationRow{}, []attention{}}
	for _, provider := range inv.Providers {
		r.heed(provider)
	}
	for _, server := range inv.Servers {
		row := serverRow{inventory.ID(server), server.Spec.Environment, string(server.Spec.Credential.Type), r.heed(server), map[v1alpha1.ToolState]int{}}
		for _, tool := range server.Status.Tools {
			row.Tools[tool.State]++
		}
		r.Servers = append(r.Servers, row)
	}
	for _, review := range inv.Reviews {
		r.heed(review)
	}
	for _, agent := range inv.Agents {
		row := agentRow{inventory.ID(agent), agent.Spec.Environment, "Active", len(agent.Status.Servers), len(inv.DelegationsOf(inventory.ID(agent)))}
		switch ready := r.heed(agent); {
		case policy.IsSuspended(agent):
			row.State = "Suspended"
		case !policy.IsPublished(agent):
			row.State = "Draft"
		case !ready:
			row.State = "NotReady"
		}
		r.Agents = append(r.Agents, row)
	}
	for _, delegation := range inv.Delegations {
		r.heed(delegation)
		end := delegation.Spec.ExpiresAt
		if end != nil && end.After(now) && end.Sub(now) <= defaultNotice {
			r.Attention = append(r.Attention, attention{Object: check.Name(delegation), Message: "It lapses " + expiry(end) + "."})
		}
		r.Delegations = append(r.Delegations, delegationRow{inventory.ID(delegation), delegation.Spec.Agent, len(delegation.Spec.Subjects), end})
	}
	r.sortByUrgency()
	return r
}

// heed notes an object's conditions that are false, which all mean trouble, and returns whether it is ready.
func (r *statusReport) heed(object metav1.Object) bool {
	ready, message := inventory.Ready(object)
	if !ready {
		r.Attention = append(r.Attention, attention{Object: check.Name(object), Broken: true, Message: message})
		return false
	}
	for _, condition := range inventory.Conditions(object) {
		if condition.Status != metav1.ConditionFalse {
			continue
		}
		row := attention{Object: check.Name(object), Message: condition.Message}
		if condition.Type == v1alpha1.ConditionToolsReviewed {
			row.review = inventory.ID(object)
		}
		r.Attention = append(r.Attention, row)
	}
	return true
}

func (r *statusReport) sortByUrgency() {
	first(r.Servers, func(row serverRow) bool { return row.Tools[v1alpha1.ToolPending]+row.Tools[v1alpha1.ToolChanged] > 0 })
	first(r.Servers, func(row serverRow) bool { return !row.Ready })
	first(r.Agents, func(row agentRow) bool { return row.State != "Active" })
	first(r.Attention, func(row attention) bool { return row.Broken })
	never := &metav1.Time{Time: time.Unix(1<<40, 0)}
	slices.SortStableFunc(r.Delegations, func(a, b delegationRow) int {
		return cmp.Or(a.ExpiresAt, never).Compare(cmp.Or(b.ExpiresAt, never).Time)
	})
}

func first[T any](rows []T, urgent func(T) bool) {
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(rows, func(a, b T) int { return rank[urgent(a)] - rank[urgent(b)] })
}

func expiry(end *metav1.Time) string {
	switch {
	case end == nil:
		return "never"
	case time.Until(end.Time) > 0:
		return "in " + duration.HumanDuration(time.Until(end.Time))
	default:
		return ago(end.Time)
	}
}

func (a *app) describeStatus(r *statusReport, all bool) {
	table := func(header []string, count int, row func(int) []string) {
		if count == 0 {
			return
		}
		rows := [][]string{header}
		for i := 0; i < count && (all || i < screenRows); i++ {
			rows = append(rows, row(i))
		}
		terminal.Table(a.root.OutOrStdout(), rows)
		if hidden := count - (len(rows) - 1); hidden > 0 {
			a.printf("... and %d more; --all shows them\n", hidden)
		}
		a.printf("\n")
	}
	table([]string{"SERVER", "ENVIRONMENT", "CREDENTIAL", "READY", "APPROVED", "PENDING", "CHANGED", "REJECTED"}, len(r.Servers), func(i int) []string {
		s := r.Servers[i]
		row := []string{s.Name, s.Environment, s.Credential, fmt.Sprint(s.Ready)}
		for _, state := range []v1alpha1.ToolState{v1alpha1.ToolApproved, v1alpha1.ToolPending, v1alpha1.ToolChanged, v1alpha1.ToolRejected} {
			row = append(row, strconv.Itoa(s.Tools[state]))
		}
		return row
	})
	table([]string{"AGENT", "ENVIRONMENT", "STATE", "SERVERS", "DELEGATIONS"}, len(r.Agents), func(i int) []string {
		agent := r.Agents[i]
		return []string{agent.Name, agent.Environment, agent.State, strconv.Itoa(agent.Servers), strconv.Itoa(agent.Delegations)}
	})
	table([]string{"DELEGATION", "AGENT", "SUBJECTS", "EXPIRES"}, len(r.Delegations), func(i int) []string {
		d := r.Delegations[i]
		return []string{d.Name, d.Agent, strconv.Itoa(d.Subjects), expiry(d.ExpiresAt)}
	})
	table([]string{"NEEDS ATTENTION", "WHY"}, len(r.Attention), func(i int) []string {
		return []string{r.Attention[i].Object, r.Attention[i].Message}
	})
	if len(r.Attention) == 0 {
		a.printf("Nothing waits for a person.\n")
	} else if at := slices.IndexFunc(r.Attention, func(row attention) bool { return row.review != "" }); at >= 0 {
		server := cluster.Key(r.Attention[at].review)
		a.printf("To review: %s\n", a.command("review", server.Name, "-n", server.Namespace))
	}
}
