package grant

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/chokepoint-operator/chokepoint/test/apiserver"
)

var (
	config *rest.Config
	admin  client.Client
)

func TestMain(m *testing.M) {
	apiserver.Main(m, func(env *envtest.Environment) (err error) {
		config = env.Config
		admin, err = client.New(config, client.Options{})
		return err
	})
}

func newNamespace(t *testing.T) string {
	namespace := &corev1.Namespace{Name: strings.ToLower(rand.Text())}
	require.NoError(t, admin.Create(t.Context(), namespace))
	return namespace.Name
}

func newReplica(t *testing.T, namespace string) *Store {
	store, err := NewStore(config, namespace, func() []byte { return bytes.Repeat([]byte("k"), 32) }, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return store
}

// granted returns a store where alice has a grant.
func granted(t *testing.T, tokens Tokens) (*Store, Binding) {
	t.Parallel()
	store, binding := newReplica(t, newNamespace(t)), newWorld().bind("alice")
	require.NoError(t, store.Save(t.Context(), binding, &tokens))
	return store, binding
}

func rejecting(rejected string) func(string) bool {
	return func(access string) bool { return access == rejected }
}

type refreshFunc func(refreshToken string) (*Tokens, error)

func (refreshFunc) Ready() error                                           { return nil }
func (f refreshFunc) Refresh(_ context.Context, t string) (*Tokens, error) { return f(t) }

var errDown = errors.New("down")

func down(string) (*Tokens, error) { return nil, errDown }

func current(t *testing.T, store *Store, binding Binding, rejected string, refresh refreshFunc) (*Tokens, error) {
	return store.Current(t.Context(), binding, rejecting(rejected), refresh)
}

func TestTheFirstFormatStillOpens(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/v1.yaml")
	require.NoError(t, err)
	var secret corev1.Secret
	require.NoError(t, yaml.UnmarshalStrict(text, &secret))
	secret.Namespace = newNamespace(t)
	require.NoError(t, admin.Create(t.Context(), &secret))

	world := newWorld()
	tokens, err := current(t, newReplica(t, secret.Namespace), world.bind("alice"), "", down)
	require.NoError(t, err)
	expiry := time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	require.Equal(t, &Tokens{Access: "access-1", Refresh: "refresh-1", RenewAt: expiry.Add(-time.Minute), Expiry: expiry}, tokens)
	require.Empty(t, new(sighting).judge(&secret, world, time.Now()))
}

func TestListAndRevoke(t *testing.T) {
	store, binding := granted(t, Tokens{Access: "first"})
	require.NoError(t, store.Save(t.Context(), binding, &Tokens{Access: "second"}))
	require.NoError(t, admin.Create(t.Context(), &corev1.Secret{Namespace: store.namespace, Name: "other"}))
	listed, err := List(t.Context(), admin, store.namespace)
	require.NoError(t, err)
	require.Len(t, listed, 1)
	require.NotZero(t, listed[0].GrantedAt)
	require.Equal(t, Summary{binding.secretName(), "alice", "corp", "payments/github", []string{"read:org", "repo"}, listed[0].GrantedAt}, listed[0])

	for range 2 {
		require.NoError(t, Revoke(t.Context(), admin, store.namespace, listed[0]))
	}
	_, err = current(t, store, binding, "", down)
	require.ErrorIs(t, err, ErrNone)
}

func TestASealedGrantIsNoUseInAnotherSecret(t *testing.T) {
	store, alice := granted(t, Tokens{Access: "alices"})
	bob := newWorld().bind("bob")
	require.NoError(t, store.Save(t.Context(), bob, &Tokens{Access: "bobs"}))
	alices, _, err := store.read(t.Context(), alice)
	require.NoError(t, err)
	bobs, _, err := store.read(t.Context(), bob)
	require.NoError(t, err)
	bobs.Data = alices.Data
	require.NoError(t, admin.Update(t.Context(), bobs))
	_, err = current(t, store, bob, "", down)
	require.ErrorIs(t, err, ErrNone)
}

func TestReplicasSpendARotatingTokenOnce(t *testing.T) {
	store, binding := granted(t, Tokens{Access: "access-0", Refresh: "refresh-0"})
	var spent atomic.Int32
	rotate := func(refreshToken string) (*Tokens, error) {
		n := spent.Add(1)
		if refreshToken != fmt.Sprint("refresh-", n-1) {
			return nil, ErrNone
		}
		return &Tokens{Access: fmt.Sprint("access-", n), Refresh: fmt.Sprint("refresh-", n)}, nil
	}
	replicas := []*Store{store, newReplica(t, store.namespace), newReplica(t, store.namespace)}
	for round := range 5 {
		var got [9]*Tokens
		var group sync.WaitGroup
		for i := range got {
			group.Go(func() { got[i], _ = current(t, replicas[i%3], binding, fmt.Sprint("access-", round), rotate) })
		}
		group.Wait()
		require.EqualValues(t, round+1, spent.Load())
		for _, tokens := range got {
			require.Equal(t, &Tokens{Access: fmt.Sprint("access-", round+1), Refresh: fmt.Sprint("refresh-", round+1)}, tokens)
		}
	}
}

func TestAnOutageKeepsTheGrantAndLiftsTheClaim(t *testing.T) {
	store, binding := granted(t, Tokens{Access: "old", Refresh: "refresh", RenewAt: time.Unix(1, 0)})
	_, err := current(t, store, binding, "", down)
	require.ErrorIs(t, err, errDown)
	secret, tokens, err := store.read(t.Context(), binding)
	require.NoError(t, err)
	require.False(t, isClaimed(secret))
	require.Equal(t, "refresh", tokens.Refresh)

	require.NoError(t, store.watched.GetStore().Add(secret))
	tokens, err = current(t, store, binding, "", down)
	require.NoError(t, err)
	require.Equal(t, "old", tokens.Access, "it is due for renewal, but has not expired")
}

func TestADeadGrantIsDropped(t *testing.T) {
	for name, tokens := range map[string]Tokens{
		"refused":  {Access: "rejected", Refresh: "refresh"},
		"rejected": {Access: "rejected"},
		"expired":  {Access: "old", Expiry: time.Unix(1, 0)},
	} {
		t.Run(name, func(t *testing.T) {
			store, binding := granted(t, tokens)
			_, err := current(t, store, binding, "rejected", func(string) (*Tokens, error) { return nil, ErrNone })
			require.ErrorIs(t, err, ErrNone)
			_, _, err = store.read(t.Context(), binding)
			require.ErrorIs(t, err, ErrNone)
		})
	}
}

func TestARefreshDoesNotUndoARevocation(t *testing.T) {
	store, binding := granted(t, Tokens{Access: "old", Refresh: "refresh"})
	_, err := current(t, store, binding, "old", func(string) (*Tokens, error) {
		return &Tokens{Access: "new"}, Revoke(t.Context(), admin, store.namespace, Summary{Name: binding.secretName()})
	})
	require.ErrorIs(t, err, ErrNone)
}

func TestARefreshDoesNotUndoANewGrant(t *testing.T) {
	for name, outcome := range map[string]error{"refreshed": nil, "refused": ErrNone} {
		t.Run(name, func(t *testing.T) {
			store, binding := granted(t, Tokens{Access: "old", Refresh: "refresh"})
			tokens, err := current(t, store, binding, "old", func(string) (*Tokens, error) {
				require.NoError(t, store.Save(t.Context(), binding, &Tokens{Access: "granted anew"}))
				return &Tokens{Access: "refreshed"}, outcome
			})
			require.NoError(t, err)
			require.Equal(t, "granted anew", tokens.Access)
		})
	}
}

func TestARefreshIsSavedThoughItsCallerLeft(t *testing.T) {
	store, binding := granted(t, Tokens{Access: "old", Refresh: "refresh"})
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	_, _ = store.Current(ctx, binding, rejecting("old"), refreshFunc(func(string) (*Tokens, error) {
		leave()
		return &Tokens{Access: "new", Refresh: "rotated"}, nil
	}))
	_, tokens, err := store.read(t.Context(), binding)
	require.NoError(t, err)
	require.Equal(t, "rotated", tokens.Refresh)
}

func TestTheClaimOfADeadReplicaRunsOut(t *testing.T) {
	store, binding := granted(t, Tokens{Access: "old", Refresh: "refresh"})
	secret, _, err := store.read(t.Context(), binding)
	require.NoError(t, err)
	until := time.Now().Add(2 * time.Second).Truncate(time.Second)
	secret.Annotations[claimAnnotation] = until.Format(time.RFC3339)
	require.NoError(t, admin.Update(t.Context(), secret))
	tokens, err := current(t, store, binding, "old", func(string) (*Tokens, error) {
		require.False(t, time.Now().Before(until))
		return &Tokens{Access: "new"}, nil
	})
	require.NoError(t, err)
	require.Equal(t, "new", tokens.Access)
}
