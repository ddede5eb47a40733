package controllers_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/controllers"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

func (in *install) signingKeys(test func(*token.KeySet) bool) (set *token.KeySet) {
	in.Helper()
	fetch(in, in.system, names.SigningKeysSecret, func(secret *corev1.Secret) bool {
		var err error
		set, err = token.ParseKeySet(secret.Data[token.KeySetFile])
		return err == nil && test(set)
	})
	return set
}

func anyKeys(*token.KeySet) bool { return true }

func trusts(kids ...string) func(proxyView) bool {
	return func(v proxyView) bool {
		var trusted []string
		for _, key := range v.Trust.Keys.Keys {
			trusted = append(trusted, key.KeyID)
		}
		return slices.Equal(trusted, kids)
	}
}

func TestSigningKeysArePublishedThenSignThenRetire(t *testing.T) {
	t.Parallel()
	in := start(t, func(c *controllers.Config) { c.SigningKeys.SignAfter.Duration = 0 })
	in.applyReady(issuesServer)
	before := in.signingKeys(anyKeys)
	old := before.Signing().Key.KeyID

	release := in.holdWrites(names.PolicySecret("issues"))
	in.patch(fetch[corev1.Secret](in, in.system, names.SigningKeysSecret), `{"metadata":{"annotations":{"chokepoint.dev/rotate-key":"now"}}}`)
	fresh := in.signingKeys(func(set *token.KeySet) bool { return len(set.Keys) == 2 }).Keys[1].Key.KeyID
	in.settle()
	require.Equal(t, old, in.signingKeys(anyKeys).Signing().Key.KeyID, "a policy still lacks the new key")

	release()
	in.signingKeys(func(set *token.KeySet) bool { return set.Signing().Key.KeyID == fresh })
	require.True(t, trusts(old, fresh)(in.view("issues")))

	in.config.SigningKeys.RetireAfter.Duration = 2 * time.Second
	in.restart()
	in.view("issues", trusts(fresh))
	require.Equal(t, before.Secret, in.signingKeys(anyKeys).Secret, "grants are sealed by it")
}

func TestSigningKeysRotateOnSchedule(t *testing.T) {
	t.Parallel()
	in := start(t, func(c *controllers.Config) {
		c.SigningKeys.RotateEvery.Duration, c.SigningKeys.SignAfter.Duration = 2*time.Second, time.Second
	})
	set := in.signingKeys(func(set *token.KeySet) bool { return len(set.Keys) > 1 && !set.Keys[1].SigningSince.IsZero() })
	require.GreaterOrEqual(t, set.Keys[1].PublishedAt.Sub(set.Keys[0].SigningSince), 2*time.Second)
	require.GreaterOrEqual(t, set.Keys[1].SigningSince.Sub(set.Keys[1].PublishedAt), time.Second)
}

func TestKeysSurviveARestore(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"Secrets first", "resources first"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			in := start(t)
			resources := []string{issuesServer, helperAgent, toAlice}
			in.applyReady(resources...)
			agentKey, signingKey := in.keyFile().KID, in.signingKeys(anyKeys).Signing().Key.KeyID
			proxyKeys := fetch[v1alpha1.McpServer](in, in.home, "issues").Status.ProxyKeys

			in.stop()
			var backup []corev1.Secret
			for _, namespace := range []string{in.home, in.system} {
				var secrets corev1.SecretList
				require.NoError(t, admin.List(in.ctx, &secrets, client.InNamespace(namespace)))
				require.NoError(t, admin.DeleteAllOf(in.ctx, &corev1.Secret{}, client.InNamespace(namespace)))
				backup = append(backup, secrets.Items...)
			}
			in.delete(fetch[appsv1.Deployment](in, in.home, issuesProxy))
			for _, resource := range resources {
				in.delete(in.parse(resource))
			}

			in.restart()
			if order == "resources first" {
				in.applyReady(resources...)
			}
			for _, secret := range backup {
				secret.UID, secret.ResourceVersion, secret.ManagedFields = "", "", nil
				if admin.Create(in.ctx, secret.DeepCopy()) != nil {
					require.NoError(t, admin.Update(in.ctx, &secret))
				}
			}
			in.settle()
			in.applyReady(resources...)

			in.view("issues", acceptsOnly(agentKey), trusts(signingKey))
			require.Equal(t, agentKey, in.keyFile().KID)
			fetch(in, in.home, "issues", func(server *v1alpha1.McpServer) bool { return slices.Equal(server.Status.ProxyKeys, proxyKeys) })
			require.Empty(t, fetch[corev1.Secret](in, in.home, "helper-chokepoint").OwnerReferences, "the garbage collector would act on stale ones")

			in.delete(in.parse(helperAgent))
			awaitGone[corev1.Secret](in, in.home, "helper-chokepoint")
		})
	}
}
