// Package names derives the names and URLs that the operator, the servers and the CLI agree on.
package names

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// The installation's own objects.
const (
	DefaultSystemNamespace = "chokepoint-system"
	DefaultStateNamespace  = "chokepoint-state"
	// TokenService names its Deployment, Service and ServiceAccount.
	TokenService = "chokepoint-token-service" //nolint:gosec // An object's name.
	// SigningKeysSecret holds a token.KeySet.
	SigningKeysSecret = "chokepoint-signing-keys" //nolint:gosec // An object's name.
	// BrokerSecret holds the operator's copies of the OAuth client secrets that the token service
	// needs, since that may read no other Secret.
	BrokerSecret = "chokepoint-broker" //nolint:gosec // An object's name.
)

// Labels on the objects that Chokepoint makes.
const (
	ManagedByLabel = "app.kubernetes.io/managed-by"
	ManagedBy      = "chokepoint"
	ComponentLabel = "app.kubernetes.io/component"
	ComponentProxy = "proxy"
	// ComponentTokenService is the token service's value of ComponentLabel.
	ComponentTokenService = "token-service"
)

// Ports of the proxy and token service containers.
const (
	// ServePort takes MCP and OAuth traffic.
	ServePort = 8443
	// AdminPort serves /healthz, /readyz and /metrics.
	AdminPort = 9090
)

// Qualified joins a namespace and a name. For an Agent, that is its client id.
func Qualified(namespace, name string) string { return namespace + "/" + name }

// AgentKeySecret names the Secret that holds an Agent's key file.
func AgentKeySecret(agent string) string {
	return fit(agent, "-chokepoint", validation.DNS1123SubdomainMaxLength)
}

// AgentKeyFile names the key file inside that Secret.
func AgentKeyFile(agent string) string {
	return fit(agent, ".chokepoint.json", validation.DNS1123SubdomainMaxLength)
}

// Proxy names a server's Deployment, Service, ServiceAccount, Role and RoleBinding. It is always a
// valid Service name, whatever the server is called.
func Proxy(server string) string {
	const suffix = "-chokepoint-proxy"
	if len(validation.IsDNS1035Label(server+suffix)) == 0 {
		return server + suffix
	}
	return shorten("mcp-"+strings.ReplaceAll(server, ".", "-"), server, suffix, validation.DNS1035LabelMaxLength)
}

// PolicySecret names the Secret that a server's proxies run from.
func PolicySecret(server string) string { return Proxy(server) + "-policy" }

// NoticeSecret names the Secret in which revocations go ahead of a large policy.
func NoticeSecret(server string) string { return Proxy(server) + "-revocations" }

// ProxyKeySecret names the Secret that keeps a server's own keys.
func ProxyKeySecret(server string) string { return Proxy(server) + "-key" }

// ProxyTLSSecret names the Secret that holds the proxy's certificate.
func ProxyTLSSecret(server string) string { return Proxy(server) + "-tls" }

// Catalog names the ConfigMap where proxies record what a server offers.
func Catalog(server string) string { return Proxy(server) + "-catalog" }

// ProviderClientKey is the key in BrokerSecret for an IdentityProvider's client secret or private key.
func ProviderClientKey(provider string) string { return "provider." + hash(provider, sha256.Size) }

// ConsentClientKey is the key in BrokerSecret for a Consent server's client secret.
func ConsentClientKey(namespace, server string) string {
	return "consent." + hash(Qualified(namespace, server), sha256.Size)
}

func fit(name, suffix string, limit int) string {
	if len(name)+len(suffix) <= limit {
		return name + suffix
	}
	return shorten(name, name, suffix, limit)
}

// shorten keeps what it can of readable, and a hash of original so that names stay distinct.
func shorten(readable, original, suffix string, limit int) string {
	suffix = "-" + hash(original, 5) + suffix
	return strings.TrimRight(readable[:min(len(readable), limit-len(suffix))], "-.") + suffix
}

func hash(text string, size int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:size])
}
