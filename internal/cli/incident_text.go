package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/access"
	"github.com/chokepoint-operator/chokepoint/internal/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
)

func ago(moment time.Time) string { return duration.HumanDuration(max(0, time.Since(moment))) + " ago" }

func (a *app) describeIncident(r *incidentReport) {
	where, who, when := "in the namespace "+r.Namespace, r.Subject, r.LastSeen.UTC().Format(time.RFC3339)+", "+ago(r.LastSeen.Time)
	if r.Namespace == "" {
		where = "from the audit log"
	}
	if r.DisplayName != "" && r.DisplayName != r.Subject {
		who += " (" + r.DisplayName + ")"
	}
	if r.Count > 1 {
		when += fmt.Sprintf("; %d times, the first %s", r.Count, ago(r.FirstSeen.Time))
	}
	request := strings.TrimSpace(r.Method + " " + r.Tool)
	if request == "" && r.Server == "" && r.Agent != "" {
		request = "a token"
	}
	terminal.Table(a.root.OutOrStdout(), slices.DeleteFunc([][]string{
		{"Incident:", r.Reference + ", " + where},
		{"When:", when},
		{"Who:", who},
		{"Groups:", strings.Join(r.Groups, ", ")},
		{"Client:", r.Client},
		{"Agent:", r.Agent},
		{"Server:", r.Server},
		{"Request:", request},
		{"Reason:", string(r.Reason)},
		{"Why:", r.Message},
		{"Fix:", r.Fix},
	}, func(row []string) bool { return row[1] == "" }))

	switch {
	case r.Remedy == nil && access.IsByPolicy(&r.IncidentSpec):
	case r.Remedy == nil:
		a.describeOtherCause(r)
	case r.Remedy.Obstacle != "":
		a.printf("\nThere is no change to print that would allow it. %s\n", r.Remedy.Obstacle)
	case r.Commands == nil:
		a.printf("\nThe objects allow this request now. Try it again, with a fresh token.\n")
		a.printNotes(r.Remedy)
	default:
		a.printNotes(r.Remedy)
		a.printf("\nTo allow it, run this. If Git holds the objects, -o manifests prints them as they would be.\n")
		for i, change := range r.Remedy.Changes {
			a.printf("\n# %s\n", change.Summary)
			fmt.Fprintln(a.root.OutOrStdout(), r.Commands[i])
		}
	}
}

func (a *app) printNotes(remedy *access.Remedy) {
	for i, note := range remedy.Notes {
		if i == 0 {
			a.printf("\n")
		}
		a.printf("Note: %s\n", note)
	}
}

func (a *app) describeOtherCause(r *incidentReport) {
	if (&refusal.Refusal{Reason: r.Reason}).IsOutage() {
		a.printf("\nThis is an outage, so no change of access would allow it. See what is down:\n\n%s\n", a.command("doctor"))
		return
	}
	a.printf("\nNo change of access would allow it: it was not refused for want of a grant.\n")
	keyFaults := []v1alpha1.Reason{v1alpha1.ReasonKeyRevoked, v1alpha1.ReasonAgentReplaced, v1alpha1.ReasonAssertionInvalid}
	if agent := cluster.Key(r.Agent); agent.Name != "" && slices.Contains(keyFaults, r.Reason) {
		a.printf("To get the agent's current key file:\n\n%s\n", a.command("key", "get", r.Agent))
	}
}
