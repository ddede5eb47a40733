package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/dev/stack"
)

// Incident waits for the Incident of a reference code, in any namespace.
func (e *Env) Incident(code string) *v1alpha1.Incident {
	e.t.Helper()
	require.NotEmpty(e.t, code, "the response has no reference code")
	var found v1alpha1.IncidentList
	e.Eventually("Incident "+code+" exists", func() bool {
		require.NoError(e.t, e.Client.List(e.ctx(), &found, client.MatchingFields{"metadata.name": code}))
		return len(found.Items) > 0
	})
	return &found.Items[0]
}

// Audit returns the lines so far whose agent or server is in the test's namespace. A line is
// written a moment after its response.
func (e *Env) Audit() []audit.Line {
	e.t.Helper()
	return slices.DeleteFunc(e.auditLines(), func(line audit.Line) bool {
		return !strings.HasPrefix(line.Agent, e.Namespace+"/") && !strings.HasPrefix(line.Server, e.Namespace+"/")
	})
}

func (e *Env) auditLines() (lines []audit.Line) {
	e.t.Helper()
	for text := range bytes.Lines(e.read(stack.AuditFile)) {
		if bytes.HasSuffix(text, []byte("\n")) { // The last may be half written.
			var line audit.Line
			require.NoError(e.t, json.Unmarshal(text, &line))
			lines = append(lines, line)
		}
	}
	return lines
}

// Logs returns all logs and audit lines so far, of every test.
func (e *Env) Logs() string {
	e.t.Helper()
	return string(e.read(stack.LogFile)) + string(e.read(stack.AuditFile))
}

func (e *Env) read(name string) []byte {
	e.t.Helper()
	data, err := os.ReadFile(shared.stack.Path(name))
	require.NoError(e.t, err)
	return data
}

// explained is an unwanted response. It looks the cause of a refusal up only if it is printed.
type explained struct {
	env      *Env
	response *Response
}

func (x explained) Error() string {
	if code := x.response.Reference(); code != "" {
		for _, line := range x.env.auditLines() {
			if line.Reference == code {
				return fmt.Sprintf("%s (%s: %s)", x.response, line.Reason, line.Message)
			}
		}
	}
	return x.response.String()
}
