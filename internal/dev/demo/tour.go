package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/internal/cli"
	"github.com/chokepoint-operator/chokepoint/internal/dev/issuer"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

var referenceCode = regexp.MustCompile(`Reference ([a-z2-7]{12})`)

// Tour runs the CLI for an allowed call, a denied call and the lookup of its code. It adds to
// variables the environment that those commands need.
func (d *Demo) Tour(ctx context.Context, variables map[string]string, out io.Writer) error {
	if err := d.prepare(ctx, variables); err != nil {
		return err
	}
	fmt.Fprint(out, "The agent demo/issues-agent works for alice. It may list issues:\n\n")
	if _, ok := show(ctx, out, "call issues list_issues repo=payments"); !ok {
		return errors.New("that call should have been allowed")
	}
	fmt.Fprint(out, "It may close them in one repository only. Elsewhere it gets a code, and no reason:\n\n")
	answer, _ := show(ctx, out, "call issues close_issue repo=billing number=1")
	code := referenceCode.FindStringSubmatch(answer)
	if code == nil {
		return errors.New("that call should have been denied")
	}
	fmt.Fprint(out, "An administrator looks the code up:\n\n")
	if _, ok := show(ctx, out, "incident "+code[1]); !ok {
		return errors.New("that code should have been found")
	}
	return nil
}

func (d *Demo) prepare(ctx context.Context, variables map[string]string) error {
	var secret corev1.Secret
	if err := d.stack.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: names.AgentKeySecret(agentName)}, &secret); err != nil {
		return err
	}
	keyFile := names.AgentKeyFile(agentName)
	if err := d.stack.WriteFile(keyFile, secret.Data[keyFile]); err != nil {
		return err
	}
	alice, err := d.provider.Sign(issuer.Person("alice"))
	if err != nil {
		return err
	}
	variables["CHOKEPOINT_KEY"], variables["CHOKEPOINT_SUBJECT_TOKEN"] = d.stack.Path(keyFile), alice
	for name, value := range variables {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

func show(ctx context.Context, out io.Writer, command string) (output string, succeeded bool) {
	var printed bytes.Buffer
	status := cli.Run(ctx, strings.Fields(command), strings.NewReader(""), &printed, &printed)
	fmt.Fprintf(out, "  $ chokepoint %s\n", command)
	for line := range strings.Lines(printed.String()) {
		fmt.Fprintln(out, strings.TrimRight("  "+line, " \n"))
	}
	fmt.Fprintln(out)
	return printed.String(), status == 0
}

// Suggest prints commands to try next.
func (d *Demo) Suggest(out io.Writer) {
	fmt.Fprintf(out, `  chokepoint call issues close_issue repo=payments number=1

Approve a tool that waits for review, and call it:
  chokepoint review issues -n demo | kubectl apply -f -
  chokepoint call issues reopen_issue repo=payments number=1

Act for bob, who is delegated only while he is in the group oncall:
  export CHOKEPOINT_SUBJECT_TOKEN=$(curl -s '%s/token?user=bob&group=oncall')
  chokepoint call issues list_issues repo=payments

Take the access away, and see the same call refused:
  kubectl delete delegation oncall -n demo
  chokepoint call issues list_issues repo=payments
  kubectl get incidents -A
`, d.provider.URL)
}
