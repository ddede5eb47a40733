//go:build e2e

package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/test/e2e/agent"
)

// checkBroker covers the one path on which a proxy calls the token service, and must trust its CA.
func checkBroker(t *testing.T) {
	kubectl(t, "create secret generic -n chokepoint-system corp-client --from-literal=secret=client-secret")
	kubectl(t, "label secret -n chokepoint-system corp-client chokepoint.dev/credential=true")
	kubectl(t, "patch identityprovider corp --type=merge -p", `{"spec": {
		"client": {"id": "chokepoint", "secretKeyRef": {"name": "corp-client", "key": "secret"}},
		"allow": [{"namespaces": ["payments"], "audiences": ["tracker"]}]}}`)
	deploy(t, workload{Namespace: tenant, Name: "tracker", Args: []string{
		"server", `{"issuer": "http://provider.e2e.svc:8000", "jwksURL": "http://provider.e2e.svc:8000/jwks", "audience": "tracker"}`,
	}})
	original := field(t, tenant, "mcpserver/issues", ".spec")
	kubectl(t, "patch -n payments mcpserver/issues --type=merge -p", `{"spec": {"url": "http://tracker.payments.svc:8000/mcp",
		"credential": {"type": "TokenExchange", "tokenExchange": {"audience": "tracker"}}}}`)
	require.Contains(t, awaitCalls(t, signIn(t, "alice")).Body, "for alice, through the provider")

	kubectl(t, "patch -n payments mcpserver/issues --type=json -p", `[{"op": "replace", "path": "/spec", "value": `+original+`}]`)
	awaitCalls(t, agent.Exchange{})
}
