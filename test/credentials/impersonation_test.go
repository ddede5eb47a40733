package credentials_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

const impersonationRBAC = `
kind: ServiceAccount
metadata: {name: impersonator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS}
rules: [{apiGroups: [""], resources: [users, groups], verbs: [impersonate]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NS}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS}
subjects: [{kind: ServiceAccount, name: impersonator, namespace: $NS}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: pods}
rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: pods}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pods}
subjects: [{kind: User, name: alice}, {kind: Group, name: sre}, {kind: Group, name: unlisted}]`

// newKubernetesServer has no credential of its own. Its tool passes the headers on to the API server,
// and answers with the status.
func newKubernetesServer(t *testing.T, e *harness.Env) *harness.Server {
	api, err := rest.HTTPClientFor(rest.AnonymousClientConfig(e.Kube))
	require.NoError(t, err)
	server := e.NewServer()
	addTool(server, "list_pods", func(header http.Header) string {
		request, _ := http.NewRequest(http.MethodGet, strings.TrimSuffix(e.Kube.Host, "/")+"/api/v1/namespaces/"+e.Namespace+"/pods", nil)
		for _, name := range []string{"Authorization", "Impersonate-User", "Impersonate-Group", "Impersonate-Uid"} {
			request.Header[name] = header[name]
		}
		response, err := api.Do(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		return response.Status
	})
	return server
}

func TestImpersonationAgainstTheAPIServer(t *testing.T) {
	e := start(t)
	e.Apply(impersonationRBAC)
	account, issued := &corev1.ServiceAccount{Namespace: e.Namespace, Name: "impersonator"}, &authenticationv1.TokenRequest{}
	require.NoError(t, e.Client.SubResource("token").Create(t.Context(), account, issued))
	putSecret(e, e.Namespace, "impersonator", issued.Status.Token)
	server := newKubernetesServer(t, e)
	url := e.Register("cluster", server.URL, `
credential: {type: Impersonation, secretKeyRef: {name: impersonator, key: value}, impersonation: {preset: Kubernetes}, groups: [sre]}`)
	e.Approve("cluster")
	delegate(e, []string{"alice", "bob", "carol", "system:admin"}, "cluster")
	e.Apply("kind: Delegation\nmetadata: {name: groups}\nspec: {agent: helper, subjects: [{kind: Group, name: unlisted}, {kind: Group, name: 'system:masters'}]}")
	listPods := func(name string, groups ...string) string {
		return textOf(e.Allowed(url, e.Exchange("helper", e.Provider.Token(name, groups...)), "list_pods", nil))
	}

	e.Eventually("alice's RBAC is in force", func() bool { return listPods("alice") == "200 OK" })
	require.Equal(t, "403 Forbidden", listPods("bob"))
	require.Equal(t, "200 OK", listPods("carol", "sre"))
	require.Equal(t, "403 Forbidden", listPods("bob", "unlisted", "system:masters"))

	bob := e.Exchange("helper", e.Provider.Token("bob"))
	require.Equal(t, "403 Forbidden", textOf(e.Post(url, bob, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_pods"}}`,
		"Impersonate-User", "alice", "Impersonate-Group", "system:masters", "Impersonate-Uid", "0", "Impersonate-Extra-Scopes", "all")))
	require.Equal(t, "invalid_grant", e.PostForm(e.TokenURL(), e.ExchangeForm("helper", e.Provider.Token("system:admin"))).OAuthError)

	for _, request := range server.Requests() {
		user := request.Header.Values("Impersonate-User")
		require.Len(t, user, 1, "no request goes out as the shared account")
		require.Contains(t, []string{"alice", "bob", "carol", "system:chokepoint:discovery"}, user[0])
		require.Subset(t, []string{"sre"}, request.Header.Values("Impersonate-Group"))
		require.Empty(t, request.Header.Get("Impersonate-Uid")+request.Header.Get("Impersonate-Extra-Scopes"))
	}
	for name, status := range map[string]int{"alice": 200, "bob": 403} {
		entry := regexp.MustCompile(fmt.Sprintf(`%s:impersonator".*"impersonatedUser":\{"username":%q.*"code":%d`, e.Namespace, name, status))
		e.Eventually("the API server's audit log names "+name, func() bool {
			log, _ := os.ReadFile(apiServerAuditLog)
			return entry.Match(log)
		})
	}
}

func TestOnlyPeopleReachServersThatActAsAPerson(t *testing.T) {
	e := start(t)
	putSecret(e, e.Namespace, "shared", clientSecret)
	provider, server := newExchangingProvider(e, "", "secretKeyRef", clientSecret), e.NewServer("read")
	servers := map[string]string{
		"impersonation": `{type: Impersonation, secretKeyRef: {name: shared, key: value}, impersonation: {preset: Elasticsearch}}`,
		"exchange":      exchangeCredential,
		"consent":       fmt.Sprintf(`{type: Consent, consent: {authorizationURL: "%[1]s/authorize", tokenURL: "%[1]s/token", clientID: app}}`, provider.URL),
	}
	for name, credential := range servers {
		e.Register(name, server.URL, "credential: "+credential)
		e.ApproveOffered(name, server)
	}
	e.Grant("helper", "alice", "impersonation", "exchange", "consent")
	e.Apply("kind: Delegation\nmetadata: {name: programs}\nspec: {agent: helper, subjects: [{kind: Service, name: %q}, {kind: ServiceAccount, name: nightly}]}", provider.Prefix+"job")

	for _, subjectToken := range []string{provider.Mint(map[string]any{"sub": "job", "client_id": "job"}), e.ServiceAccountToken("nightly")} {
		accessToken := e.Exchange("helper", subjectToken)
		for name := range servers {
			response, _ := e.Refused(e.URL(name), accessToken, "read", nil, v1alpha1.ReasonPersonRequired)
			require.Equal(t, denied, response.Error.Code)
		}
	}
	for _, request := range server.Requests() {
		require.Equal(t, "system:chokepoint:discovery", request.Header.Get("es-security-runas-user"), "only discovery reached the server")
	}
	require.Empty(t, server.Calls())
	require.Empty(t, provider.requests())
}
