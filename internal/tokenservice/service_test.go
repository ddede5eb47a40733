package tokenservice_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/replay/valkeytest"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/internal/tokenservice"
)

func TestEachRevocationStopsNewTokensWithNoOperator(t *testing.T) {
	t.Parallel()
	in := install(t)
	r, ctx := in.start(), t.Context()
	revokes := func(oauthError, namespace string, reason v1alpha1.Reason, err error) {
		t.Helper()
		require.NoError(t, err)
		require.Equal(t, reason, in.incident(namespace, r.await(in.alice, oauthError)).Reason)
	}
	restores := func(err error) {
		t.Helper()
		require.NoError(t, err)
		r.await(in.alice, "")
	}
	restores(nil)

	in.delegation.Spec.Agent = "another"
	revokes("invalid_grant", in.namespace, v1alpha1.ReasonNoDelegation, admin.Update(ctx, in.delegation))
	in.delegation.Spec.Agent = "agent"
	restores(admin.Update(ctx, in.delegation))

	in.agent.Annotations = map[string]string{v1alpha1.SuspendedAnnotation: "true"}
	revokes("invalid_grant", in.namespace, v1alpha1.ReasonAgentSuspended, admin.Update(ctx, in.agent))
	in.agent.Annotations = nil
	restores(admin.Update(ctx, in.agent))

	in.idp.Spec.Blocked = []string{in.idp.Spec.Prefix + "alice"}
	revokes("invalid_grant", in.namespace, v1alpha1.ReasonSubjectBlocked, admin.Update(ctx, in.idp))
	in.idp.Spec.Blocked = nil
	restores(admin.Update(ctx, in.idp))

	revokes("invalid_grant", in.namespace, v1alpha1.ReasonNoDelegation, admin.Delete(ctx, in.delegation))
	revokes("invalid_client", in.state, v1alpha1.ReasonUnknownAgent, admin.Delete(ctx, in.agent))
}

func TestAnAssertionIsRefusedByASecondReplicaAndAfterARestart(t *testing.T) {
	t.Parallel()
	in := install(t)
	first, second, form := in.start(), in.start(), in.form(in.alice, time.Now())
	require.NotEmpty(t, first.post(form).AccessToken)
	refused := second.post(form)
	require.Equal(t, "invalid_client", refused.Error)
	require.Equal(t, v1alpha1.ReasonAssertionReused, in.incident(in.namespace, refused).Reason)
	first.stop()
	require.Equal(t, "invalid_client", in.start().post(form).Error)
}

func TestOnlyWatchedNamespacesHaveAgents(t *testing.T) {
	t.Parallel()
	in := install(t)
	watching := func(namespaces ...string) string {
		return in.start(func(o *tokenservice.Options) { o.Kube, o.WatchNamespaces = adminConfig, namespaces }).post(in.form(in.alice, time.Now())).Error
	}
	require.Empty(t, watching())
	require.Empty(t, watching("default", in.namespace))
	require.Equal(t, "invalid_client", watching("default"))
}

func TestServiceAccountsAreReviewed(t *testing.T) {
	t.Parallel()
	in := install(t)
	r := in.start()
	account, foreign := &corev1.ServiceAccount{ObjectMeta: in.meta("nightly")}, &corev1.ServiceAccount{Namespace: in.system, Name: "nightly"}
	in.create(account, foreign)
	tokenOf := func(account *corev1.ServiceAccount, audiences ...string) string {
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: audiences}}
		require.NoError(t, admin.SubResource("token").Create(t.Context(), account, request))
		return request.Status.Token
	}

	valid := tokenOf(account, "chokepoint")
	require.Equal(t, "system:serviceaccount:"+in.namespace+":nightly", in.verify(r.await(valid, "")).Subject)
	require.Contains(t, in.incident(in.namespace, r.await(tokenOf(account), "invalid_grant")).Message, "not for the audience")
	require.Equal(t, v1alpha1.ReasonNoDelegation, in.incident(in.namespace, r.await(tokenOf(foreign, "chokepoint"), "invalid_grant")).Reason)
	forged := valid[:strings.LastIndex(valid, ".")] + in.alice[strings.LastIndex(in.alice, "."):]
	require.Equal(t, "invalid_grant", r.post(in.form(forged, time.Now())).Error)
}

// verify returns nil for a token that the present signing keys did not sign.
func (in *installation) verify(a answer) *token.Claims {
	set, err := token.ParseKeySet(in.signingKeys.Data[token.KeySetFile])
	require.NoError(in.t, err)
	claims, _ := (&token.Trust{Origin: origin, Keys: set.Public()}).Verify(a.AccessToken)
	return claims
}

func TestSigningKeysFollowTheirSecret(t *testing.T) {
	t.Parallel()
	in := install(t)
	r := in.start()
	in.signingKeys.Data[token.KeySetFile] = token.NewKeySet(time.Now()).Marshal()
	require.NoError(t, admin.Update(t.Context(), in.signingKeys))
	eventually(t, func() bool { return in.verify(r.await(in.alice, "")) != nil })

	require.NoError(t, admin.Delete(t.Context(), in.signingKeys))
	r.await(in.alice, "temporarily_unavailable")
	require.False(t, r.Ready())
	in.create(in.signingKeys)
	r.await(in.alice, "")
}

// link is the way to the API server, which a test can cut.
type link struct {
	mu          sync.Mutex
	down        bool
	connections []net.Conn
}

func (l *link) dial(ctx context.Context, network, address string) (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		return nil, errors.New("the link is down")
	}
	connection, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		l.connections = append(l.connections, connection)
	}
	return connection, err
}

func (l *link) set(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = down
	for _, connection := range l.connections {
		_ = connection.Close()
	}
}

func TestWithTheAPIServerAwayOnlyValkeyIssuesTokens(t *testing.T) {
	t.Parallel()
	in, way, metrics, valkey := install(t), &link{}, prometheus.NewRegistry(), valkeytest.Start(t)
	onLeases := in.start(func(o *tokenservice.Options) { o.Kube.Dial, o.Metrics = way.dial, metrics })
	onValkey := in.start(func(o *tokenservice.Options) {
		o.Kube.Dial, o.ValkeyURL, o.ValkeyPassword = way.dial, valkey.URL, valkeytest.Password
	})
	storeUp := func() float64 {
		families, err := metrics.Gather()
		require.NoError(t, err)
		for _, family := range families {
			if family.GetName() == "chokepoint_replay_store_up" {
				return family.Metric[0].Gauge.GetValue()
			}
		}
		return -1
	}

	way.set(true)
	refused := onLeases.await(in.alice, "temporarily_unavailable")
	eventually(t, func() bool { return storeUp() == 0 })
	require.True(t, onLeases.Ready())
	onValkey.await(in.alice, "")
	require.NoError(t, admin.Delete(t.Context(), in.delegation))

	way.set(false)
	onLeases.await(in.alice, "invalid_grant")
	require.EqualValues(t, 1, storeUp())
	require.Equal(t, v1alpha1.ReasonReplayStoreUnavailable, in.incident(in.namespace, refused).Reason)
}

func TestAnOriginIsOnlyASchemeAndAHost(t *testing.T) {
	for _, origin := range []string{"", "example.com", "ftp://example.com", "https://example.com/path", "https://user@example.com"} {
		_, err := tokenservice.New(tokenservice.Options{Origin: origin})
		require.ErrorContains(t, err, "is not a scheme and a host", origin)
	}
}
