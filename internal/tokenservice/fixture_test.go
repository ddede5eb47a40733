package tokenservice_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/identity/identitytest"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/internal/tokenservice"
	"github.com/chokepoint-operator/chokepoint/test/apiserver"
)

const origin = "https://chokepoint.example.com"

var (
	adminConfig *rest.Config
	admin       client.Client
)

func TestMain(m *testing.M) {
	apiserver.Main(m, func(env *envtest.Environment) (err error) {
		adminConfig = env.Config
		admin, err = client.New(env.Config, client.Options{})
		return errors.Join(err, v1alpha1.AddToScheme(scheme.Scheme))
	})
}

// installation is a token service's objects, with no operator: three namespaces, signing keys, a
// provider, and an Agent to which alice delegates.
type installation struct {
	t                        testing.TB
	namespace, system, state string
	provider                 *identitytest.Provider
	idp                      *v1alpha1.IdentityProvider
	agent                    *v1alpha1.Agent
	delegation               *v1alpha1.Delegation
	signingKeys              *corev1.Secret
	keyFile                  *token.KeyFile
	alice                    string
}

func install(t testing.TB) *installation {
	id := strings.ToLower(rand.Text())
	in := &installation{t: t, namespace: id, system: id + "-system", state: id + "-state", provider: identitytest.New(t)}
	for _, name := range []string{in.namespace, in.system, in.state} {
		in.create(&corev1.Namespace{Name: name})
	}
	in.grantLeastAccess()

	key := token.NewKey()
	in.keyFile = &token.KeyFile{ClientID: id + "/agent", TokenEndpoint: origin + names.TokenPath, KID: key.KeyID, PrivateKey: key}
	in.alice = in.provider.Token(identitytest.Claims{"sub": "alice"})
	in.idp = in.provider.Object(id)
	in.idp.Spec.Prefix = id + ":"
	in.agent = &v1alpha1.Agent{ObjectMeta: in.meta("agent"), Spec: v1alpha1.AgentSpec{
		Keys: &v1alpha1.AgentKeys{Public: []v1alpha1.AgentPublicKey{{KID: key.KeyID, PublicKey: token.FormatPublicKey(key)}}},
	}}
	in.delegation = &v1alpha1.Delegation{ObjectMeta: in.meta("delegation"), Spec: v1alpha1.DelegationSpec{Agent: "agent", Subjects: []v1alpha1.Subject{
		{Kind: v1alpha1.SubjectUser, Name: id + ":alice"}, {Kind: v1alpha1.SubjectServiceAccount, Name: "nightly"},
	}}}
	in.signingKeys = &corev1.Secret{
		Namespace: in.system, Name: names.SigningKeysSecret,
		Data: map[string][]byte{token.KeySetFile: token.NewKeySet(time.Now()).Marshal()},
	}
	in.create(in.idp, in.agent, in.delegation, in.signingKeys)
	return in
}

// grantLeastAccess gives the service's user, named as the namespace is, all that it may need.
func (in *installation) grantLeastAccess() {
	rule := func(group, resources, verbs string, names ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs), ResourceNames: names}
	}
	const ours = "chokepoint.dev"
	incidents := rule(ours, "incidents", "create patch")
	for namespace, rules := range map[string][]rbacv1.PolicyRule{
		"":           {rule(ours, "identityproviders", "list watch"), rule("", "namespaces", "list watch"), rule("authentication.k8s.io", "tokenreviews", "create")},
		in.namespace: {rule(ours, "agents delegations mcpservers", "list watch"), incidents},
		in.system:    {rule("", "secrets", "list watch", names.SigningKeysSecret, names.BrokerSecret)},
		in.state:     {rule("coordination.k8s.io", "leases", "create list delete"), rule("", "secrets", "get list watch create update delete"), incidents},
	} {
		meta := metav1.ObjectMeta{Name: in.namespace + "." + namespace + "x"}
		subjects, role := []rbacv1.Subject{{Kind: "User", Name: in.namespace}}, rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name}
		in.create(&rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules})
		if meta.Namespace = namespace; namespace == "" {
			in.create(&rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: role})
		} else {
			in.create(&rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: role})
		}
	}
}

func (in *installation) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: in.namespace, Name: name}
}

func (in *installation) create(objects ...client.Object) {
	for _, object := range objects {
		object.SetResourceVersion("")
		require.NoError(in.t, admin.Create(in.t.Context(), object))
	}
}

func eventually(t testing.TB, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(25 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the condition never held")
	}
}

type replica struct {
	*tokenservice.Service
	*installation
	url  string
	stop func()
}

// start runs a replica, and waits until it is ready.
func (in *installation) start(changes ...func(*tokenservice.Options)) *replica {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(in.t, err)
	options := tokenservice.Options{
		Origin: origin, Namespace: in.system, StateNamespace: in.state, WatchNamespaces: []string{in.namespace},
		Kube: rest.CopyConfig(adminConfig), Listener: listener, Locate: names.ProxyService(false), Audit: io.Discard, Log: slog.New(slog.DiscardHandler),
	}
	options.Kube.Impersonate.UserName = in.namespace
	for _, change := range changes {
		change(&options)
	}
	service, err := tokenservice.New(options)
	require.NoError(in.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- service.Run(ctx) }()
	r := &replica{service, in, "http://" + listener.Addr().String(), sync.OnceFunc(func() {
		cancel()
		require.NoError(in.t, <-ended)
	})}
	in.t.Cleanup(r.stop)
	eventually(in.t, service.Ready)
	return r
}

func (in *installation) form(subjectToken string, now time.Time) url.Values {
	assertion, err := in.keyFile.Assertion(now)
	require.NoError(in.t, err)
	return url.Values{
		"grant_type":            {"urn:ietf:params:oauth:grant-type:token-exchange"},
		"subject_token":         {subjectToken},
		"subject_token_type":    {"urn:ietf:params:oauth:token-type:access_token"},
		"client_id":             {in.keyFile.ClientID},
		"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
		"client_assertion":      {assertion},
	}
}

type answer struct {
	AccessToken string `json:"access_token"`
	Error       string `json:"error"`
	Description string `json:"error_description"`
}

func (r *replica) post(form url.Values) (a answer) {
	response, err := http.PostForm(r.url+names.TokenPath, form)
	require.NoError(r.t, err)
	defer response.Body.Close()
	require.NoError(r.t, json.NewDecoder(response.Body).Decode(&a))
	return a
}

// await exchanges until the answer is the given error, or for "" a token. Its assertions come from
// a clock that is ahead, which a new Valkey accepts soonest.
func (r *replica) await(subjectToken, oauthError string) (a answer) {
	r.t.Helper()
	eventually(r.t, func() bool {
		a = r.post(r.form(subjectToken, time.Now().Add(token.ClockSkew)))
		return a.Error == oauthError
	})
	return a
}

func (in *installation) incident(namespace string, a answer) v1alpha1.IncidentSpec {
	var incident v1alpha1.Incident
	key := client.ObjectKey{Namespace: namespace, Name: strings.TrimSuffix(strings.TrimPrefix(a.Description, "Reference "), ".")}
	eventually(in.t, func() bool { return admin.Get(in.t.Context(), key, &incident) == nil })
	return incident.Spec
}
