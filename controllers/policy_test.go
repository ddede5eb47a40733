package controllers_test

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
)

func TestCredentialSecrets(t *testing.T) {
	t.Parallel()
	in := start(t)
	server := `{kind: McpServer, metadata: {name: issues}, spec: {url: "http://issues/mcp",
  credential: {type: SharedSecret, secretKeyRef: {name: api, key: value}},
  headers: [{name: X-Plain, value: plain}, {name: X-Key, secretKeyRef: {name: api, key: value}}]}}`
	in.applyReady(helperAgent, toAlice)
	in.apply(server)
	require.Contains(t, in.await(server, "Ready", "SecretUnusable").Message, in.home+"/api")

	in.apply(credentialSecret(in.home, "api", "hunter2\r\n"))
	in.applyReady(server)
	in.await(server, "CredentialShared", "SharedSecret")
	upstream := in.view("issues").Upstream
	require.Equal(t, "hunter2", upstream.Secret)
	require.Equal(t, []proxyconfig.Header{{Name: "X-Plain", Value: "plain"}, {Name: "X-Key", Value: "hunter2"}}, upstream.Headers)

	for fault, secret := range map[string]string{
		"control character": credentialSecret(in.home, "api", "hunter2\r\nX-Admin: yes"),
		"is longer":         credentialSecret(in.home, "api", strings.Repeat("hunter2", 20_000)),
		"is empty":          credentialSecret(in.home, "api", "\n"),
		"lacks the label":   strings.Replace(credentialSecret(in.home, "api", "hunter2"), `"true"`, `"false"`, 1),
	} {
		in.applyReady(toAlice)
		in.apply(secret)
		in.delete(in.parse(toAlice))
		view := in.view("issues", hasNoDelegations, func(v proxyView) bool { return strings.Contains(v.Upstream.Unavailable, fault) })
		require.NotContains(t, fmt.Sprint(view.Upstream), "hunter2")
		require.NotContains(t, in.await(server, "Ready", "SecretUnusable").Message, "hunter2")
	}
	require.NotContains(t, in.log(), "hunter2")
}

func TestNamespaceLabelsOpenAndCloseASharedServer(t *testing.T) {
	t.Parallel()
	in := start(t)
	guest := `{kind: Agent, metadata: {name: guest, namespace: $OTHER}, spec: {access: [{server: issues, namespace: $HOME}, {server: far, namespace: unwatched}]}}`
	in.applyReady(`{kind: McpServer, metadata: {name: issues}, spec: {url: "http://issues/mcp", sharedWith: [{namespaceSelector: {matchLabels: {team: support}}}]}}`, guest)
	in.await(guest, "Effective", "NotShared")

	namespace := &corev1.Namespace{Name: in.other}
	in.patch(namespace, `{"metadata":{"labels":{"team":"support"}}}`)
	in.view("issues", func(v proxyView) bool { return !v.Agents[0].NotShared })
	require.Contains(t, in.await(guest, "Effective", "ServerNotFound").Message, "unwatched/far")
	in.patch(namespace, `{"metadata":{"labels":{"team":null}}}`)
	in.view("issues", func(v proxyView) bool { return v.Agents[0].NotShared })
}

func TestAgentsThatDoNotFitAreRefusedAndSaySo(t *testing.T) {
	t.Parallel()
	in := start(t)
	server := `{kind: McpServer, metadata: {name: issues}, spec: {url: "http://issues/mcp", sharedWith: [{namespaces: [$OTHER]}]}}`
	guest := `{kind: Agent, metadata: {name: guest, namespace: $OTHER}, spec: {access: [{server: issues, namespace: $HOME}]}}`
	small := `{kind: Delegation, metadata: {name: small, namespace: $OTHER}, spec: {agent: guest, subjects: [{kind: User, name: bob}]}}`
	in.applyReady(server, helperAgent, toAlice, guest, small)

	random := rand.NewChaCha8([32]byte{})
	var large *v1alpha1.Delegation
	for i := range 2 {
		large = &v1alpha1.Delegation{Namespace: in.other, Name: fmt.Sprint("large-", i), Spec: v1alpha1.DelegationSpec{Agent: "guest"}}
		for range 2200 {
			name := make([]byte, 250)
			_, _ = random.Read(name)
			large.Spec.Subjects = append(large.Spec.Subjects, v1alpha1.Subject{Kind: v1alpha1.SubjectUser, Name: hex.EncodeToString(name)})
		}
		in.create(large)
	}
	in.await(guest, "Ready", "PolicyFull")
	in.await(small, "Ready", "PolicyFull")
	require.Equal(t, kstatus.FailedStatus, in.health(guest))
	require.Contains(t, in.await(server, "PolicyFits", "PolicyFull").Message, in.other+"/guest")
	require.Equal(t, kstatus.CurrentStatus, in.health(helperAgent))
	require.Equal(t, []string{"alice"}, in.view("issues").delegations())

	in.delete(in.parse(toAlice))
	in.view("issues", hasNoDelegations)
	in.delete(large)
	in.await(guest, "Ready", "InForce")
	in.await(small, "Ready", "InForce")
}

func TestANarrowerPolicyIsWrittenThoughTheKeysAreUnreadable(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.applyReady(issuesServer, helperAgent, toAlice)
	trusted := in.view("issues").Trust.Keys.Keys[0].KeyID

	damaged := []*corev1.Secret{fetch[corev1.Secret](in, in.system, names.SigningKeysSecret), fetch[corev1.Secret](in, in.home, names.ProxyKeySecret("issues"))}
	for _, secret := range damaged {
		in.patch(secret, `{"stringData":{"keys.json":"damaged"}}`)
	}
	in.await(issuesServer, "Ready", "KeysUnreadable")
	in.delete(in.parse(toAlice))
	require.Equal(t, trusted, in.view("issues", hasNoDelegations).Trust.Keys.Keys[0].KeyID)

	in.settle()
	for _, secret := range damaged {
		require.Equal(t, "damaged", string(fetch[corev1.Secret](in, secret.Namespace, secret.Name).Data["keys.json"]))
	}
}

func TestOneTenantCannotFillTheBrokerSecret(t *testing.T) {
	t.Parallel()
	in := start(t)
	consent := func(namespace, name string) string {
		return fmt.Sprintf(`{kind: McpServer, metadata: {name: %s, namespace: %s}, spec: {url: "https://mcp.example.com/mcp", credential: {type: Consent, consent: {
  authorizationURL: "https://example.com/authorize", tokenURL: "https://example.com/token", clientID: app, clientSecretRef: {name: app, key: value}}}}}`, name, namespace)
	}
	in.apply(credentialSecret(in.other, "app", strings.Repeat("x", 2000)), credentialSecret(in.home, "app", "client-secret\n"))
	for i := range 8 {
		in.apply(consent(in.other, fmt.Sprint("greedy-", i)))
	}
	in.applyReady(consent(in.home, "drive"), consent(in.other, "greedy-6"))
	in.await(consent(in.home, "drive"), "UpstreamAllowed", "UpstreamNotAllowed")
	require.Contains(t, in.await(consent(in.other, "greedy-7"), "Ready", "Progressing").Message, "16 KiB")

	entry := names.ConsentClientKey(in.home, "drive")
	data := fetch[corev1.Secret](in, in.system, names.BrokerSecret).Data
	require.Equal(t, "client-secret", string(data[entry]))
	require.Len(t, data, 8)

	in.delete(in.parse(consent(in.home, "drive")))
	fetch(in, in.system, names.BrokerSecret, func(secret *corev1.Secret) bool { return secret.Data[entry] == nil })
}
