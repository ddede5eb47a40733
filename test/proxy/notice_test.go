package proxy_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	api "github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/test/largepolicy"
)

// The operator would repair the notice at once, so this server is one that it does not know.
func TestANoticeThatIsDeletedOrDamagedEndsWithTheNextPolicy(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	f.Apply(largepolicy.Ballast(f.Namespace, "agent"))
	var original corev1.Secret
	f.Get(names.PolicySecret("server"), &original)
	copied, name := copyPolicy(f, &original, "orphan"), names.NoticeSecret("orphan")
	replica, narrowed := f.StartProxy("orphan"), narrowedFor(f, "orphan")

	versions := 0
	for _, lose := range []func(){
		func() { f.Delete(name, &corev1.Secret{}) },
		func() { f.Patch(name, &corev1.Secret{}, `{"stringData":{"revoked.json":"damaged"}}`) },
	} {
		notice := &corev1.Secret{Data: map[string][]byte{
			proxyconfig.NoticeAfterKey:   []byte(copied.ResourceVersion),
			proxyconfig.NoticeRevokedKey: fmt.Appendf(nil, `{"delegations":["%s/agent"]}`, f.Namespace),
			proxyconfig.PolicyKey:        withoutAgents(f, copied),
		}}
		notice.Namespace, notice.Name = f.Namespace, name
		require.NoError(t, f.Client.Create(t.Context(), notice))
		f.Refused(replica.URL, narrowed, "read", nil, api.ReasonNoDelegation)

		lose()
		require.Nil(t, f.Call(replica.URL, narrowed, "read", nil).Result)
		f.Eventually("a new policy ends the notice", func() bool {
			versions++
			f.Patch(copied.Name, &corev1.Secret{}, fmt.Sprintf(`{"metadata":{"annotations":{"version":"%d"}}}`, versions))
			return f.Call(replica.URL, narrowed, "read", nil).Result != nil
		})
	}
}

func withoutAgents(f *fixture, secret *corev1.Secret) []byte {
	compiled, _, err := new(policy.Decoder).Decode(secret.Data[proxyconfig.PolicyKey])
	require.NoError(f.t, err)
	compiled.Agents = nil
	return policy.Encode(compiled, proxyconfig.MaxSecretBytes).Data
}
