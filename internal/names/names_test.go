package names_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/chokepoint-operator/chokepoint/internal/names"
)

func TestEveryValidNameGivesValidAndDistinctChildren(t *testing.T) {
	long := strings.Repeat("a", 252)
	proxies, secrets := map[string]bool{}, map[string]bool{}
	all := []string{"issues", "a.b", "a-b", "1password", long + "a", long + "b", strings.Repeat("a.", 126) + "a", strings.Repeat("a-", 30) + "a"}
	for _, name := range all {
		require.Empty(t, validation.IsDNS1035Label(names.Proxy(name)), name)
		require.Empty(t, validation.IsDNS1123Subdomain(names.AgentKeySecret(name)), name)
		require.Empty(t, validation.IsConfigMapKey(names.AgentKeyFile(name)), name)
		proxies[names.Proxy(name)], secrets[names.AgentKeySecret(name)] = true, true
	}
	require.Len(t, proxies, len(all))
	require.Len(t, secrets, len(all))
	require.Equal(t, "issues-agent-chokepoint", names.AgentKeySecret("issues-agent"))
}
