// Package credentials_test follows each kind of upstream credential through the whole stack.
package credentials_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/dev/stack"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

const (
	// secretMark is in every token and secret that these tests make up.
	secretMark   = "zzSECRETzz"
	clientSecret = secretMark + "-client"
	denied       = -31001
	unavailable  = -31002
)

var (
	anyJWT            = regexp.MustCompile(`eyJ[\w-]{10,}\.`)
	apiServerAuditLog string
)

// leakIn returns the first token in the text, with what leads up to it.
func leakIn(text string) string {
	at := strings.Index(text, secretMark)
	if found := anyJWT.FindStringIndex(text); found != nil {
		at = found[0]
	}
	if at < 0 {
		return ""
	}
	return text[max(0, at-300) : at+len(secretMark)]
}

func TestMain(m *testing.M) {
	policy, _ := filepath.Abs("testdata/audit-policy.yaml")
	harness.Main(m, harness.APIServerFlag("audit-policy-file", policy), func(o *stack.Options) {
		apiServerAuditLog = filepath.Join(o.Dir, "apiserver-audit.log")
		o.APIServerFlags["audit-log-path"] = apiServerAuditLog
	})
}

func start(t *testing.T) *harness.Env {
	t.Parallel()
	return startAlone(t)
}

// startAlone ends each test with a search of the whole installation, so the last one covers the suite.
func startAlone(t *testing.T) *harness.Env {
	e := harness.New(t)
	t.Cleanup(func() { requireNoLeak(t, e) })
	return e
}

func requireNoLeak(t *testing.T, e *harness.Env) {
	ctx := context.WithoutCancel(t.Context())
	require.Empty(t, leakIn(e.Logs()), "in a log")
	require.Empty(t, leakIn(string(get(t, e, e.Origin+"/metrics").Body)), "in the metrics")
	for _, list := range []client.ObjectList{
		&corev1.EventList{}, &corev1.ConfigMapList{}, &v1alpha1.IncidentList{}, &v1alpha1.McpServerList{},
		&v1alpha1.IdentityProviderList{}, &v1alpha1.AgentList{}, &v1alpha1.DelegationList{}, &v1alpha1.ToolReviewList{},
	} {
		require.NoError(t, e.Client.List(ctx, list))
		text, err := json.Marshal(list)
		require.NoError(t, err)
		require.Empty(t, leakIn(string(text)), "in a %T", list)
	}
	var grants corev1.SecretList
	require.NoError(t, e.Client.List(ctx, &grants, client.InNamespace(names.DefaultStateNamespace)))
	for _, secret := range grants.Items {
		require.NotContains(t, fmt.Sprintf("%v %s", secret.ObjectMeta, secret.Data), secretMark, "in a stored grant")
	}
}

func get(t *testing.T, e *harness.Env, address string) *harness.Response {
	request, err := http.NewRequest(http.MethodGet, address, nil)
	require.NoError(t, err)
	return e.Do(request)
}

// putSecret stores a value under the key "value", where resources may refer to it.
func putSecret(e *harness.Env, namespace, name, value string) {
	e.Apply(`
kind: Secret
metadata: {namespace: %q, name: %q, labels: {chokepoint.dev/credential: "true"}}
data: {value: %q}`, namespace, name, base64.StdEncoding.EncodeToString([]byte(value)))
}

// delegate lets the Agent "helper" use the servers for the people.
func delegate(e *harness.Env, people []string, servers ...string) {
	e.Grant("helper", people[0], servers...)
	for _, name := range people[1:] {
		e.Apply("kind: Delegation\nmetadata: {name: %q}\nspec: {agent: helper, subjects: [{kind: User, name: %q}]}", strings.ToLower(rand.Text()), name)
	}
}

// ledger is the access tokens that an authorization server has issued and still honours.
type ledger struct{ owners sync.Map }

func (l *ledger) issue(owner string) string {
	token := secretMark + rand.Text()
	l.owners.Store(token, owner)
	return token
}

func (l *ledger) ownerOf(header http.Header) string {
	owner, _ := l.owners.Load(strings.TrimPrefix(header.Get("Authorization"), "Bearer "))
	name, _ := owner.(string)
	return name
}

func (l *ledger) revokeAll() { l.owners.Clear() }

// guardedServer answers 401 to all but the ledger's tokens. Its tool "whoami" names the token's owner.
type guardedServer struct {
	*harness.Server
	runs atomic.Int32
}

func newGuardedServer(e *harness.Env, tokens *ledger) *guardedServer {
	s := &guardedServer{Server: e.NewServer()}
	addTool(s.Server, "whoami", func(header http.Header) string {
		s.runs.Add(1)
		return tokens.ownerOf(header)
	})
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if tokens.ownerOf(r.Header) == "" {
			http.Error(w, "bad token "+r.Header.Get("Authorization"), http.StatusUnauthorized)
			return true
		}
		return false
	})
	return s
}

func addTool(s *harness.Server, name string, run func(http.Header) string) {
	s.MCP.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(request.Extra.Header)}}}, nil
		})
}

// textOf returns a tool's answer, or else the whole response.
func textOf(response *harness.Response) string {
	var result struct{ Content []struct{ Text string } }
	if json.Unmarshal(response.Result, &result) != nil || len(result.Content) == 0 {
		return response.String()
	}
	return result.Content[0].Text
}

func writeJSON(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func together(n int, do func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { do(i) })
	}
	group.Wait()
}
