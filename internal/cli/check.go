package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chokepoint-operator/chokepoint/internal/access"
	"github.com/chokepoint-operator/chokepoint/internal/check"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
)

const (
	defaultNotice = 14 * 24 * time.Hour
	// maxCommentBytes keeps Markdown inside the 65,536 characters of a GitHub comment.
	maxCommentBytes = 28_000
)

type checkReport struct {
	Objects  int             `json:"objects"`
	Errors   int             `json:"errors"`
	Warnings int             `json:"warnings"`
	Problems []check.Problem `json:"problems"`
	// Access is absent without --base, or if the manifests have errors.
	Access *access.Comparison `json:"access,omitempty"`
}

func (a *app) check() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check -f PATH [--base PATH]",
		Short: "Validate manifests with no cluster, and show whose access they change",
		Long: `Validate manifests with no cluster. Directories are read at any depth, and other
kinds of object are passed over.

An error is what the API server would reject. A warning is valid but will not
work as written: a dangling reference, a grant that can never apply, a condition
on an argument that the tool does not have, a Delegation that lapses, or a field
left empty that would widen access. The exit code is 1 for errors, and with
--strict for warnings too.

With --base, it also prints who gains and who loses which access. Objects that
name no namespace are in the one that -n gives, or else in default.`,
		Example: `  chokepoint check -f manifests/
  kustomize build overlays/prod | chokepoint check --strict -f -
  chokepoint check -f manifests/ --base ../main/manifests/ -o markdown`,
	}
	output, paths := outputFlag(cmd, "markdown"), filesFlag(cmd, "a `PATH` to check: a file, a directory, or - for standard input")
	base := cmd.Flags().StringArray("base", nil, "the `PATH` of the same manifests before the change")
	strict := cmd.Flags().Bool("strict", false, "fail on warnings too")
	notice := cmd.Flags().Duration("lapsing-within", defaultNotice, "warn of Delegations that end this soon")
	cmd.Flags().BoolP("recursive", "R", true, "")
	_ = cmd.Flags().MarkHidden("recursive") // Accepted for the sake of kubectl's habit.
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// A shell expands -f *.yaml into arguments.
		if *paths = append(*paths, args...); len(*paths) == 0 {
			return errors.New("name the manifests with -f PATH")
		}
		namespace, now := cmp.Or(*a.connection.Namespace, metav1.NamespaceDefault), time.Now()
		files, err := check.Read(cmd.Context(), cmd.InOrStdin(), namespace, *paths...)
		if err != nil {
			return err
		}
		if files.Empty && len(*base) == 0 {
			return no("There are no objects in " + strings.Join(*paths, ", ") + ".")
		}
		files.Lint(now, *notice)
		report := &checkReport{Objects: files.Objects, Errors: files.Count(check.Error), Warnings: files.Count(check.Warning), Problems: files.Problems}
		if len(*base) > 0 && report.Errors == 0 {
			before, err := files.ReadOther(cmd.Context(), cmd.InOrStdin(), *base...)
			if err != nil {
				return err
			}
			report.Access = access.Compare(before.Inventory, files.Inventory, now)
			if count := before.Count(check.Error); count > 0 {
				report.Access.Notes = append(report.Access.Notes, "the base has "+terminal.Count(count, "error")+", so this comparison may be incomplete")
			}
		}
		err = a.print(output, report, func() { a.describeCheck(report, output.name == "markdown") })
		if err == nil && (report.Errors > 0 || *strict && report.Warnings > 0) {
			return no("")
		}
		return err
	}
	return cmd
}

func (a *app) describeCheck(report *checkReport, markdown bool) {
	var problems []string
	for _, problem := range report.Problems {
		problems = append(problems, problem.String())
	}
	a.printBlock(problems, "text", markdown)
	a.printf("Checked %s: %s, %s.\n", terminal.Count(report.Objects, "object"), terminal.Count(report.Errors, "error"), terminal.Count(report.Warnings, "warning"))
	if report.Access == nil {
		return
	}
	// What widens access comes first, since a long comment is cut short.
	lines := map[string][]string{}
	for _, shift := range report.Access.Shifts {
		lines[shift.Effect] = append(lines[shift.Effect], describeShift(shift))
	}
	var changes []string
	for _, note := range report.Access.Notes {
		changes = append(changes, "! "+note)
	}
	changes = slices.Concat(changes, lines[access.Gains], lines[access.Keeps], lines[access.Loses])
	if len(changes) == 0 {
		a.printf("\nNobody's access changes.\n")
		return
	}
	a.printf("\nAccess: %d gained, %d on other terms, %d lost.\n\n", len(lines[access.Gains]), len(lines[access.Keeps]), len(lines[access.Loses]))
	a.printBlock(changes, "diff", markdown)
}

func describeShift(shift *access.Shift) string {
	mark, terms := "+", shift.After
	switch shift.Effect {
	case access.Loses:
		mark, terms = "-", shift.Before
	case access.Keeps:
		mark, terms = "!", "was "+shift.Before+"; now "+shift.After
	}
	object := string(shift.Object)
	if len(shift.Names) > 1 {
		object += "s"
	}
	line := fmt.Sprintf("%s %s %s %s the %s %s on %s through %s", mark, shift.Subject.Kind, shift.Subject.Name, shift.Effect, object, strings.Join(shift.Names, ", "), shift.Server, shift.Agent)
	if terms != access.Unconditional {
		line += " (" + terms + ")"
	}
	return line
}

// printBlock fences lines for Markdown. No line is backticks alone, so none can end the fence.
func (a *app) printBlock(lines []string, language string, markdown bool) {
	if markdown && len(lines) > 0 {
		a.printf("```%s\n", language)
		defer a.printf("```\n\n")
	}
	size := 0
	for i, line := range lines {
		if size += len(terminal.Line(line)); markdown && size > maxCommentBytes {
			a.printf("... and %d more: run the command without -o markdown to see all.\n", len(lines)-i)
			return
		}
		a.printf("%s\n", line)
	}
}
