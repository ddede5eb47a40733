//go:build e2e

package e2e_test

import (
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/test/e2e/agent"
)

// callsAfter is how many more calls must pass once a disruption is over.
const callsAfter = 100

func checkSteadyCalls(t *testing.T) {
	deploy(t, workload{Namespace: fixtures, Name: "forwarder", Args: []string{"forwarder", "kubernetes.default.svc:443"}})
	nameForwarder(t, system)
	nameForwarder(t, tenant)
	settle(t, system, names.TokenService)
	settle(t, tenant, proxy)
	url, proxyURL := serverURLs(t, "issues")
	load := func(t *testing.T, action string) agent.Counts {
		return ask[agent.Counts](t, tenant, "agent", "/load/"+action, agent.Load{URL: url, ProxyURL: proxyURL, Body: listIssues})
	}
	before := load(t, "start")
	defer load(t, "stop")

	for _, disruption := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"helm upgrade", upgrade},
		{"deleting a proxy pod", func(t *testing.T) { replacePod(t, tenant, proxy, names.ComponentProxy) }},
		{"deleting a token service pod", func(t *testing.T) { replacePod(t, system, names.TokenService, names.ComponentTokenService) }},
		{"signing key rotation", rotateSigningKey},
		{"agent key rotation", rotateAgentKey},
		{"certificate renewal", renewCertificates},
		{"operator down", restartOperator},
	} {
		t.Run(disruption.name, func(t *testing.T) {
			disruption.run(t)
			after := load(t, "counts")
			defer func() { before = after }()
			enough := after.Calls + callsAfter
			eventually(t, func() error {
				after = load(t, "counts")
				return unless(after.Calls >= enough, "calls have stopped")
			})
			failures := after.Failures[len(before.Failures):]
			t.Logf("%d calls and %d exchanges, %d failed", after.Calls-before.Calls, after.Exchanges-before.Exchanges, len(failures))
			require.Zero(t, len(failures), strings.Join(failures[:min(len(failures), 20)], "\n"))
		})
	}
}

// nameForwarder prepares a namespace for pods with the settings of testdata/upgrade.yaml.
func nameForwarder(t *testing.T, namespace string) {
	kubectl(t, "create service externalname kubernetes --external-name forwarder.e2e.svc.cluster.local -n", namespace)
}

func upgrade(t *testing.T) {
	require.NoError(t, helmInstall(system, "-f", "testdata/upgrade.yaml"))
	for namespace, name := range map[string]string{system: names.TokenService, tenant: proxy} {
		kubectl(t, "wait", timeout, "-n", namespace, "deployment/"+name, "--for=jsonpath={.spec.template.spec.containers[0].image}=chokepoint.test/upgraded:e2e")
		settle(t, namespace, name)
	}
}

func replacePod(t *testing.T, namespace, deployment, component string) {
	running := pods(t, namespace, component)
	require.Len(t, running, 2)
	kubectl(t, "delete pod", timeout, "-n", namespace, running[0])
	settle(t, namespace, deployment)
}

func awaitChange(t *testing.T, what string, read func() string, cause func()) {
	t.Helper()
	before := read()
	cause()
	eventually(t, func() error {
		now := read()
		return unless(now != before && now != "", "%s has not changed", what)
	})
}

func rotateSigningKey(t *testing.T) {
	awaitChange(t, "the signing key", func() string {
		signed, err := jose.ParseSignedCompact(granted(t, agent.Exchange{}).Token, []jose.SignatureAlgorithm{jose.ES256})
		require.NoError(t, err)
		return signed.Signatures[0].Header.KeyID
	}, func() {
		kubectl(t, "annotate secret", "-n", system, names.SigningKeysSecret, v1alpha1.RotateKeyAnnotation+"=1")
	})
}

func rotateAgentKey(t *testing.T) {
	awaitChange(t, "the mounted key", func() string { return granted(t, agent.Exchange{}).KID }, func() {
		kubectl(t, "annotate -n payments agent/issues-agent", v1alpha1.RotateKeyAnnotation+"=1")
	})
}

// renewCertificates renews the CA too, while the callers keep the ca.crt that they started with.
func renewCertificates(t *testing.T) {
	url, proxyURL := serverURLs(t, "issues")
	serials := func() (tokenService, proxy string) {
		narrowed := granted(t, agent.Exchange{Resource: url})
		return narrowed.Serial, call(t, proxyURL, narrowed.Token, listIssues).Serial
	}
	running := func() []string {
		return append(pods(t, system, names.ComponentTokenService), pods(t, tenant, names.ComponentProxy)...)
	}
	oldTokenService, oldProxy := serials()
	oldPods := running()

	renew(t, "certificate/chokepoint-ca")
	for certificate := range strings.FieldsSeq(kubectl(t, "get certificates -o name -n", system, "-l", names.ManagedByLabel+"="+names.ManagedBy)) {
		renew(t, certificate)
	}
	onEveryReplica(t, func() error {
		tokenService, proxy := serials()
		return unless(tokenService != oldTokenService && proxy != oldProxy, "an old certificate is still served")
	})
	require.Equal(t, oldPods, running(), "a renewal replaces no pod")
}

// renew does what cmctl renew does.
func renew(t *testing.T, certificate string) {
	awaitChange(t, certificate, func() string { return field(t, system, certificate, ".status.revision") }, func() {
		kubectl(t, "patch --subresource=status --type=json", "-n", system, certificate, "-p", `[{"op": "add", "path": "/status/conditions/-", "value":
			{"type": "Issuing", "status": "True", "reason": "ManuallyTriggered", "lastTransitionTime": "`+time.Now().UTC().Format(time.RFC3339)+`"}}]`)
	})
}

// restartOperator shows that a proxy can even start without it.
func restartOperator(t *testing.T) {
	scale(t, system, operator, 0)
	replacePod(t, tenant, proxy, names.ComponentProxy)
	scale(t, system, operator, 2)
}
