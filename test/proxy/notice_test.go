package proxy_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	api "github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/test/largepolicy"
)

// refusedByNotice starts a proxy whose notice refuses alice, and returns a call of hers. The operator
// would repair the notice at once, so the server is one that it does not know.
func refusedByNotice(f *fixture) (allowed func() bool) {
	f.Apply(largepolicy.Ballast(f.Namespace, "agent"))
	var original corev1.Secret
	f.Get(names.PolicySecret("server"), &original)
	copied := copyPolicy(f, &original, "orphan")
	notice := &corev1.Secret{Data: map[string][]byte{
		proxyconfig.NoticeAfterKey:   []byte(copied.ResourceVersion),
		proxyconfig.NoticeRevokedKey: fmt.Appendf(nil, `{"delegations":["%s/agent"]}`, f.Namespace),
		proxyconfig.PolicyKey:        withoutAgents(f, copied),
	}}
	notice.Namespace, notice.Name = f.Namespace, names.NoticeSecret("orphan")
	require.NoError(f.t, f.Client.Create(f.t.Context(), notice))
	replica, narrowed := f.StartProxy("orphan"), narrowedFor(f, "orphan")
	f.Refused(replica.URL, narrowed, "read", nil, api.ReasonNoDelegation)
	return func() bool { return f.Call(replica.URL, narrowed, "read", nil).Result != nil }
}

func TestADeletedNoticeEnds(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	allowed := refusedByNotice(f)
	f.Delete(names.NoticeSecret("orphan"), &corev1.Secret{})
	f.Eventually("the policy alone decides", allowed)
}

func TestADamagedNoticeLastsUntilTheNextPolicy(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	allowed := refusedByNotice(f)
	f.Patch(names.NoticeSecret("orphan"), &corev1.Secret{}, `{"stringData":{"revoked.json":"damaged"}}`)
	f.Eventually("the damage is logged", func() bool { return strings.Contains(f.Logs(), "revoked.json is damaged") })
	require.False(t, allowed())
	f.Eventually("a new policy ends the notice", func() bool {
		f.Patch(names.PolicySecret("orphan"), &corev1.Secret{}, fmt.Sprintf(`{"metadata":{"annotations":{"version":%q}}}`, rand.Text()))
		return allowed()
	})
}

func withoutAgents(f *fixture, secret *corev1.Secret) []byte {
	compiled, _, err := new(policy.Decoder).Decode(secret.Data[proxyconfig.PolicyKey])
	require.NoError(f.t, err)
	compiled.Agents = nil
	return policy.Encode(compiled, proxyconfig.MaxSecretBytes).Data
}
