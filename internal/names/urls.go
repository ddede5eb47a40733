package names

import (
	"fmt"
	"strings"
)

// Paths under the origin.
const (
	TokenPath = "/api/v1/oauth/token" //nolint:gosec // A path.
	JWKSPath  = "/api/v1/oauth/jwks"
	// MCPPrefix is followed by <workspace>/<environment>/<server_id>.
	MCPPrefix = "/api/v1/mcp/"
	// UpstreamIssuerPrefix is followed by the same three, and for the keys by UpstreamJWKSSuffix.
	UpstreamIssuerPrefix = "/api/v1/servers/"
	UpstreamJWKSSuffix   = "/jwks"
	// ResourceMetadataPrefix is followed by a server's MCP path.
	ResourceMetadataPrefix = "/.well-known/oauth-protected-resource"
	// ProxyPath is where a proxy serves MCP.
	ProxyPath = "/mcp"
)

// Server identifies an McpServer as its URLs do.
type Server struct {
	Namespace   string `json:"namespace"`
	Environment string `json:"environment"`
	Name        string `json:"name"`
}

// ParseServer reads <workspace>/<environment>/<server_id>, with or without a closing slash.
func ParseServer(path string) (Server, bool) {
	parts := strings.Split(strings.TrimSuffix(path, "/"), "/")
	if len(parts) != 3 || parts[0] == "" || parts[1] == "" || parts[2] == "" {
		return Server{}, false
	}
	return Server{Namespace: parts[0], Environment: parts[1], Name: parts[2]}, true
}

// String is <namespace>/<name>.
func (s Server) String() string { return Qualified(s.Namespace, s.Name) }

func (s Server) segments() string { return s.Namespace + "/" + s.Environment + "/" + s.Name }

// URL is the address that agents call, and the audience of tokens narrowed to this server.
func (s Server) URL(origin string) string { return origin + MCPPrefix + s.segments() }

// MetadataURL is where the server's RFC 9728 metadata is.
func (s Server) MetadataURL(origin string) string { return s.URL(origin + ResourceMetadataPrefix) }

// UpstreamIssuer is the issuer of the tokens that the server's proxy signs.
func (s Server) UpstreamIssuer(origin string) string {
	return origin + UpstreamIssuerPrefix + s.segments()
}

// UpstreamJWKSURL is where the keys of those tokens are.
func (s Server) UpstreamJWKSURL(origin string) string {
	return s.UpstreamIssuer(origin) + UpstreamJWKSSuffix
}

// ProxyHost is the DNS name of the proxy's Service, which its certificate names.
func (s Server) ProxyHost() string { return Proxy(s.Name) + "." + s.Namespace + ".svc" }

// ProxyLocator returns the MCP URL of a server's proxy.
type ProxyLocator func(Server) string

// ProxyService locates proxies by their Services, as a cluster does.
func ProxyService(tls bool) ProxyLocator {
	scheme := "http"
	if tls {
		scheme = "https"
	}
	return func(s Server) string { return fmt.Sprintf("%s://%s:%d%s", scheme, s.ProxyHost(), ServePort, ProxyPath) }
}
