package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/access"
	"github.com/chokepoint-operator/chokepoint/internal/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/manifest"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
)

const (
	podLogs      = "pods"
	pollInterval = 250 * time.Millisecond
	// maxCodes bounds the look-ups for a pasted text.
	maxCodes = 20
)

// incidentReport is what `incident -o json` prints.
type incidentReport struct {
	Reference string `json:"reference"`
	// Namespace is empty for a refusal that was found in a log.
	Namespace string `json:"namespace,omitempty"`
	v1alpha1.IncidentSpec
	// Remedy is absent if no object decides such a refusal, or the objects could not be read.
	Remedy *access.Remedy `json:"remedy,omitempty"`
	// Commands make the remedy's changes, in order.
	Commands []string `json:"commands,omitempty"`
}

type incidentOptions struct {
	logs    []string
	wait    time.Duration
	details access.Details
}

func (a *app) incident() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "incident CODE",
		Short: "Explain a refusal, and print the change that would allow it",
		Long: `Explain a refusal: who, what, why, and the narrowest change to the objects,
as they are now, that would allow it. Nothing is changed.

CODE is a reference code in any case, a whole error message that holds one, or
- for standard input. Every namespace that you can read is searched.

With -o script or -o manifests only the change is printed, and the exit code
is 1 if there is none.`,
		Example: `  chokepoint incident k3q7m2xw5bfa
  chokepoint incident 'McpError: Access denied. Reference k3q7m2xw5bfa.'
  chokepoint incident k3q7m2xw5bfa --logs audit.log
  chokepoint incident k3q7m2xw5bfa -o manifests > allow.yaml`,
		Args: takes(1, -1), ValidArgsFunction: a.complete(a.namesOf("Incident")),
	}
	var o incidentOptions
	output, arguments := outputFlag(cmd, "script", "manifests"), argumentsFlag(cmd)
	cmd.Flags().StringArrayVar(&o.logs, "logs", nil, "if there is no Incident, search audit lines: the pods' logs, or a `FILE` (- for standard input)")
	cmd.Flags().Lookup("logs").NoOptDefVal = podLogs
	cmd.Flags().DurationVar(&o.wait, "wait", 3*time.Second, "how long to wait for a fresh Incident to be written")
	cmd.Flags().StringVar(&o.details.Tool, "tool", "", "also allow this tool, if the refused request came before the call")
	cmd.Flags().StringVar(&o.details.Server, "mcp-server", "", "the server of that tool, if the refused request was for a token")
	cmd.Flags().StringVar(&o.details.URI, "uri", "", "the refused resource's URI, which an Incident does not record")
	cmd.Flags().BoolP("all-namespaces", "A", true, "")
	_ = cmd.Flags().MarkHidden("all-namespaces") // Accepted for the sake of kubectl's habit.
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if o.details.Arguments, err = a.arguments(*arguments, nil, nil); err != nil {
			return err
		}
		codes, err := a.codes(o.takeLogFiles(args))
		if err != nil {
			return err
		}
		incident, err := a.findIncident(cmd.Context(), codes, &o)
		if err != nil {
			return err
		}
		report, err := a.reconsider(cmd.Context(), incident, o.details)
		if err != nil {
			return err
		}
		if output.name == "script" || output.name == "manifests" {
			return a.printRemedy(report, output.name == "script")
		}
		return a.print(output, report, func() { a.describeIncident(report) })
	}
	return cmd
}

// takeLogFiles lets `--logs FILE` work though the flag's value is optional, which makes FILE an argument.
func (o *incidentOptions) takeLogFiles(args []string) (rest []string) {
	if !slices.Equal(o.logs, []string{podLogs}) || len(args) < 2 {
		return args
	}
	var files []string
	for _, arg := range args {
		if _, err := os.Stat(arg); err == nil || arg == manifest.Stdin || len(args) == 2 && cluster.Codes(arg) == nil {
			files = append(files, arg)
		} else {
			rest = append(rest, arg)
		}
	}
	if files != nil {
		o.logs = files
	}
	return rest
}

func (a *app) codes(args []string) ([]string, error) {
	text := strings.Join(args, " ")
	if text == manifest.Stdin {
		piped, err := manifest.ReadFile(a.root.InOrStdin(), text)
		if err != nil {
			return nil, err
		}
		text = string(piped)
	}
	codes := cluster.Codes(text)
	if codes == nil {
		return nil, errors.New("there is no reference code in that: a code is 12 characters, of a-z and 2-7")
	}
	return codes[:min(len(codes), maxCodes)], nil
}

func (a *app) findIncident(ctx context.Context, codes []string, o *incidentOptions) (*v1alpha1.Incident, error) {
	c, unreadable := a.connect()
	for deadline := time.Now().Add(o.wait); unreadable == nil; time.Sleep(pollInterval) {
		for i := 0; i < len(codes) && unreadable == nil; i++ {
			var found []*v1alpha1.Incident
			if found, unreadable = c.Incidents(ctx, codes[i]); len(found) == 0 {
				continue
			}
			if i+1 < len(codes) {
				a.notef("Not looked up: %s\n", strings.Join(codes[i+1:], ", "))
			}
			// Codes are random, so a second Incident of one name is a copy that someone made.
			return slices.MinFunc(found, func(a, b *v1alpha1.Incident) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }), nil
		}
		if o.logs != nil || time.Now().After(deadline) {
			break
		}
	}
	for _, source := range o.logs {
		if found, err := a.searchLog(ctx, source, codes); found != nil || err != nil {
			return found, err
		}
	}
	switch {
	case unreadable != nil && o.logs == nil:
		return nil, unreadable
	case unreadable != nil:
		a.notef("warning: Incidents were not searched: %s\n", cluster.Explain(unreadable))
		fallthrough
	case o.logs != nil:
		return nil, no("Nothing has the code " + strings.Join(codes, " or ") + ". Try an older log, or the one of another cluster.")
	default:
		return nil, no("There is no Incident " + strings.Join(codes, " or ") + ". They last 72 hours, and in a flood not all are written. Search the audit lines: add --logs, or --logs FILE.")
	}
}

func (a *app) searchLog(ctx context.Context, source string, codes []string) (*v1alpha1.Incident, error) {
	switch source {
	case manifest.Stdin:
		return cluster.SearchLog(manifest.Text(a.root.InOrStdin()), codes)
	case podLogs:
		c, err := a.connect()
		if err != nil {
			return nil, err
		}
		return c.SearchPodLogs(ctx, codes)
	}
	file, err := os.Open(source)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return cluster.SearchLog(manifest.Text(file), codes)
}

func (a *app) reconsider(ctx context.Context, incident *v1alpha1.Incident, details access.Details) (*incidentReport, error) {
	spec := &incident.Spec
	report := &incidentReport{Reference: incident.Name, Namespace: incident.Namespace, IncidentSpec: *spec}
	if !access.IsByPolicy(spec) {
		return report, nil
	}
	// Whoever controls a namespace can write Incidents there, and must not steer changes elsewhere.
	if home := incident.Namespace; home != "" && home != cluster.Key(spec.Server).Namespace && home != cluster.Key(spec.Agent).Namespace {
		a.notef("warning: this Incident is in the namespace of neither its server nor its agent, so no change is worked out from it\n")
		return report, nil
	}
	if details.Server != "" && !strings.Contains(details.Server, "/") {
		details.Server = names.Qualified(cluster.Key(spec.Agent).Namespace, details.Server)
	}
	server := cmp.Or(spec.Server, details.Server)
	if server == "" && details.Tool != "" {
		return nil, errors.New("the refused request was for a token, and names no server: add --mcp-server to --tool")
	}
	inv, err := a.load(ctx, nil, func(c *cluster.Client) []cluster.Part {
		parts := []cluster.Part{c.Providers(), c.Agent(spec.Agent)}
		if server != "" {
			parts = append(parts, c.Server(server))
		}
		return parts
	})
	if err != nil {
		a.notef("warning: the exact change cannot be worked out: %s\n", cluster.Explain(err))
		return report, nil
	}
	if inv.ProvidersUnknown && (spec.Reason == v1alpha1.ReasonSubjectBlocked || spec.Reason == v1alpha1.ReasonProviderRemoved) {
		return report, nil
	}
	report.Remedy = access.Reconsider(inv, spec, details, time.Now())
	for _, change := range report.Remedy.Changes {
		command, err := change.Command(append([]string{"kubectl"}, a.connectionWords()...))
		if err != nil {
			return nil, err
		}
		report.Commands = append(report.Commands, command)
	}
	return report, nil
}

func (a *app) printRemedy(report *incidentReport, asScript bool) error {
	switch {
	case report.Remedy == nil:
		return no("There is no change to print. " + report.Message + " " + report.Fix)
	case report.Remedy.Obstacle != "":
		return no("There is no change to print. " + report.Remedy.Obstacle)
	case report.Commands == nil:
		return no("There is no change to print: the objects allow this request now.")
	}
	for _, note := range report.Remedy.Notes {
		a.notef("note: %s\n", note)
	}
	if asScript {
		_, err := fmt.Fprintln(a.root.OutOrStdout(), "set -e\n"+strings.Join(report.Commands, "\n"))
		return err
	}
	for i, change := range report.Remedy.Changes {
		if change.OutsideGit {
			a.notef("note: %s Git does not hold that, so run: %s\n", change.Summary, report.Commands[i])
		}
	}
	manifests := report.Remedy.Manifests()
	if manifests == nil {
		return no("There is no manifest to print.")
	}
	for _, manifest := range manifests {
		text, err := terminal.YAML(manifest)
		if err != nil {
			return err
		}
		fmt.Fprint(a.root.OutOrStdout(), "---\n", text)
	}
	return nil
}
