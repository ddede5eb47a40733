package controllers

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

// Config is the operator's settings. Start from DefaultConfig, as ParseConfig does.
type Config struct {
	// Origin is the scheme and host that agents reach the token service at. The default is the
	// token service's address inside the cluster.
	Origin string `json:"origin,omitempty"`
	// Namespace holds the operator, the token service and their keys.
	Namespace string `json:"namespace"`
	// StateNamespace holds what the token service writes.
	StateNamespace string `json:"stateNamespace"`
	// WatchNamespaces limits where resources are read. By default all namespaces are.
	WatchNamespaces []string `json:"watchNamespaces,omitempty"`
	// LeaderElection lets only one replica work at a time.
	LeaderElection bool `json:"leaderElection"`

	// Image holds /proxy and /token-service.
	Image           string            `json:"image"`
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	// ImagePullSecrets must exist in Namespace, and in every namespace that has an McpServer.
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	// Env is added to proxies and the token service, for such as OTEL_EXPORTER_OTLP_ENDPOINT.
	// Tenants can read it in their proxies' Deployments.
	Env []corev1.EnvVar `json:"env,omitempty"`

	TLS TLSConfig `json:"tls"`
	// Proxy holds the defaults that an McpServer's spec.proxy overrides.
	Proxy        WorkloadConfig     `json:"proxy"`
	TokenService TokenServiceConfig `json:"tokenService"`
	SigningKeys  SigningKeysConfig  `json:"signingKeys"`
	Incidents    IncidentsConfig    `json:"incidents"`

	// Locate gives status.proxyURL. By default that is the proxy's Service.
	Locate names.ProxyLocator `json:"-"`
	// TokenServiceURL, with no path, is for a token service that does not run from its Deployment.
	// Proxies then reach the broker there, and McpServers do not wait for that Deployment.
	TokenServiceURL string `json:"-"`
	// Metrics takes the operator's own metrics. It may be nil.
	Metrics prometheus.Registerer `json:"-"`
}

// TLSConfig has cert-manager issue the certificates of the token service and of each proxy.
type TLSConfig struct {
	// Enabled is false to serve plain HTTP, as in a mesh. cert-manager is then not needed.
	Enabled   bool      `json:"enabled"`
	IssuerRef IssuerRef `json:"issuerRef"`
	// Duration and RenewBefore default to cert-manager's.
	Duration    *metav1.Duration `json:"duration,omitempty"`
	RenewBefore *metav1.Duration `json:"renewBefore,omitempty"`
	// DNSNames are added to the token service's certificate, which always names its Service. Add
	// the origin's host if clients reach the pods with no TLS proxy in between.
	DNSNames []string `json:"dnsNames,omitempty"`
}

// IssuerRef names a cert-manager Issuer in the operator's namespace, or a ClusterIssuer.
type IssuerRef struct {
	Name  string `json:"name"`
	Kind  string `json:"kind"`
	Group string `json:"group"`
}

// WorkloadConfig tunes a Deployment.
type WorkloadConfig struct {
	Replicas int32 `json:"replicas"`
	// Autoscaling, if set, takes the place of Replicas.
	Autoscaling *v1alpha1.Autoscaling `json:"autoscaling,omitempty"`
	// Resources are merged over the defaults. GOMEMLIMIT follows the memory limit.
	Resources         corev1.ResourceRequirements `json:"resources"`
	PodLabels         map[string]string           `json:"podLabels,omitempty"`
	PodAnnotations    map[string]string           `json:"podAnnotations,omitempty"`
	NodeSelector      map[string]string           `json:"nodeSelector,omitempty"`
	Tolerations       []corev1.Toleration         `json:"tolerations,omitempty"`
	Affinity          *corev1.Affinity            `json:"affinity,omitempty"`
	PriorityClassName string                      `json:"priorityClassName,omitempty"`
	// Env is added after Config.Env.
	Env []corev1.EnvVar `json:"env,omitempty"`
}

// TokenServiceConfig tunes the token service.
type TokenServiceConfig struct {
	WorkloadConfig `json:",inline"`
	Valkey         ValkeyConfig `json:"valkey"`
	// ExtraArgs are added to its command line.
	ExtraArgs []string `json:"extraArgs,omitempty"`
}

// ValkeyConfig replaces Leases as the record of used assertions, if URL is set.
type ValkeyConfig struct {
	URL string `json:"url,omitempty"`
	// PasswordSecretRef names a Secret in the operator's namespace.
	PasswordSecretRef *v1alpha1.SecretKeyRef `json:"passwordSecretRef,omitempty"`
	// CABundle holds the PEM certificates that verify a valkeys:// URL, in place of the system's roots.
	CABundle string `json:"caBundle,omitempty"`
}

// SigningKeysConfig times the rotation of the keys that sign access tokens.
type SigningKeysConfig struct {
	// RotateEvery is how long a key signs. Zero rotates only on request.
	RotateEvery metav1.Duration `json:"rotateEvery"`
	// SignAfter is the wait between every policy carrying a new key and its first signature.
	SignAfter metav1.Duration `json:"signAfter"`
	// RetireAfter is how long a replaced key is still accepted. Below the five minutes that a
	// token lasts, calls fail.
	RetireAfter metav1.Duration `json:"retireAfter"`
}

// IncidentsConfig bounds the Incidents that are kept. The oldest go first.
type IncidentsConfig struct {
	TTL             metav1.Duration `json:"ttl"`
	MaxPerNamespace int             `json:"maxPerNamespace"`
	Max             int             `json:"max"`
	SweepEvery      metav1.Duration `json:"sweepEvery"`
}

// DefaultConfig returns the settings of a production install. It lacks only Image.
func DefaultConfig() Config {
	return Config{
		Namespace:      names.DefaultSystemNamespace,
		StateNamespace: names.DefaultStateNamespace,
		LeaderElection: true,
		TLS:            TLSConfig{Enabled: true, IssuerRef: IssuerRef{Name: "chokepoint-ca", Kind: "Issuer", Group: "cert-manager.io"}},
		Proxy:          WorkloadConfig{Replicas: 2, Resources: requesting("25m", "48Mi")},
		TokenService:   TokenServiceConfig{WorkloadConfig: WorkloadConfig{Replicas: 2, Resources: requesting("100m", "128Mi")}},
		SigningKeys: SigningKeysConfig{
			RotateEvery: metav1.Duration{Duration: 30 * 24 * time.Hour},
			SignAfter:   metav1.Duration{Duration: time.Minute},
			RetireAfter: metav1.Duration{Duration: 10 * time.Minute},
		},
		Incidents: IncidentsConfig{
			TTL:             metav1.Duration{Duration: 72 * time.Hour},
			MaxPerNamespace: 2000,
			Max:             20000,
			SweepEvery:      metav1.Duration{Duration: 30 * time.Second},
		},
	}
}

func requesting(cpu, memory string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512Mi")},
	}
}

// ParseConfig reads YAML over the defaults. An unknown field is an error.
func ParseConfig(data []byte) (Config, error) {
	config := DefaultConfig()
	if err := yaml.UnmarshalStrict(data, &config); err != nil {
		return Config{}, err
	}
	return config, config.validate()
}

func (c *Config) validate() error {
	origin, err := url.Parse(c.origin())
	switch {
	case err != nil || origin.Host == "" || !slices.Contains([]string{"http://" + origin.Host, "https://" + origin.Host}, c.origin()):
		return errors.New("write origin as a scheme and a host with no path, such as https://chokepoint.example.com")
	case c.Namespace == "" || c.StateNamespace == "":
		return errors.New("namespace and stateNamespace may not be empty")
	case c.TLS.Enabled && c.TLS.IssuerRef.Name == "":
		return errors.New("tls.issuerRef.name is required while tls.enabled is true")
	case c.Proxy.Replicas < 1 || c.TokenService.Replicas < 1:
		return errors.New("proxy.replicas and tokenService.replicas must be at least 1")
	case min(c.SigningKeys.RotateEvery.Duration, c.SigningKeys.SignAfter.Duration, c.SigningKeys.RetireAfter.Duration) < 0:
		return errors.New("the durations under signingKeys may not be negative")
	case min(c.Incidents.TTL.Duration, c.Incidents.SweepEvery.Duration) <= 0 || min(c.Incidents.Max, c.Incidents.MaxPerNamespace) <= 0:
		return errors.New("the settings under incidents must be more than zero")
	}
	return nil
}

func (c *Config) origin() string {
	return cmp.Or(strings.TrimSuffix(c.Origin, "/"), c.tokenServiceURL())
}

func (c *Config) tokenServiceHost() string { return names.TokenService + "." + c.Namespace + ".svc" }

func (c *Config) tokenServiceURL() string {
	scheme := "http"
	if c.TLS.Enabled {
		scheme = "https"
	}
	return cmp.Or(c.TokenServiceURL, fmt.Sprintf("%s://%s:%d", scheme, c.tokenServiceHost(), names.ServePort))
}

func (c *Config) proxyURL(server names.Server) string {
	if c.Locate != nil {
		return c.Locate(server)
	}
	return names.ProxyService(c.TLS.Enabled)(server)
}

func (c *Config) watches(namespace string) bool {
	return len(c.WatchNamespaces) == 0 || slices.Contains(c.WatchNamespaces, namespace)
}
