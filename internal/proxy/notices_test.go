package proxy

import (
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

// revoking stands for a notice by its revision, which has a letter for each revocation.
func revoking(letters string, after int) receivedNotice {
	notice := receivedNotice{after: strconv.Itoa(after)}
	if letters != "" {
		notice.notice = &policy.Notice{Revision: letters}
	}
	return notice
}

func lettersInForce(n *notices, version int) (letters string) {
	if notice := n.under(strconv.Itoa(version)); notice != nil {
		letters = notice.Revision
	}
	return letters
}

func TestARevocationNeverLapsesInWhateverOrderTheWatchesDeliver(t *testing.T) {
	const all = "abcdefghijkl"
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		// Version v of the policy holds the first holds[v] revocations.
		holds, sent := []int{0, 0}, []receivedNotice(nil)
		for made := 0; holds[len(holds)-1] < len(all); {
			if held := holds[len(holds)-1]; random.IntN(2) == 0 {
				made = min(made+1, len(all))
			} else {
				holds = append(holds, held+random.IntN(made-held+1))
			}
			sent = append(sent, revoking(all[holds[len(holds)-1]:made], len(holds)-1))
		}

		var n notices
		var refused []rune
		for version := 1; len(sent) > 0 || version < len(holds)-1; {
			if len(sent) > 0 && random.IntN(2) == 0 {
				n.receive(sent[0])
				sent = sent[min(len(sent), 1+random.IntN(2)):]
			} else if version < len(holds)-1 {
				version++
			}
			now := all[:holds[version]] + lettersInForce(&n, version)
			require.False(t, slices.ContainsFunc(refused, func(letter rune) bool { return !strings.ContainsRune(now, letter) }),
				"seed %d: %s became %s", seed, string(refused), now)
			refused = []rune(now)
		}
		n.receive(revoking("", len(holds)-1))
		require.Empty(t, lettersInForce(&n, len(holds)-1), seed)
	}
}

// An earlier policy may lack the Delegation that takes the deleted one's place.
func TestANoticeWaitsForThePolicyThatItAddsTo(t *testing.T) {
	var n notices
	n.receive(revoking("a", 10))
	require.Empty(t, lettersInForce(&n, 9))
	require.Equal(t, "a", lettersInForce(&n, 10))
}

var forbidden = apierrors.NewForbidden(schema.GroupResource{}, "", nil)

func TestANoticeThatCannotBeFollowedEndsWithTheNextPolicy(t *testing.T) {
	var n notices
	n.receive(revoking("a", 1))
	n.lose("1", forbidden)
	n.lose("1", forbidden)
	require.Equal(t, "a", lettersInForce(&n, 1))
	require.Empty(t, lettersInForce(&n, 2))

	n.receive(revoking("b", 2))
	require.Equal(t, "b", lettersInForce(&n, 3))
	n.lose("3", forbidden)
	require.Equal(t, "b", lettersInForce(&n, 3), "one refusal may pass")
	n.lose("3", io.EOF)
	require.Equal(t, "b", lettersInForce(&n, 3), "that policy may have been under way before the revocation")

	n.receive(revoking("c", 4))
	n.lose("3", forbidden)
	n.lose("3", forbidden)
	require.Equal(t, "b", lettersInForce(&n, 3), "no later policy has come")
}

// A replica that missed the Secret's deletion learns of it only by its Role.
func TestAForbiddenNoticeEndsIfALaterPolicyHasCome(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer api.Close()
	p, err := New(Options{Namespace: "home", Name: "issues", Kube: &rest.Config{Host: api.URL}, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	p.publish(func(s *state) {
		s.engine, s.version = policy.NewEngine(&policy.Policy{}), "2"
		p.notices.receive(revoking("a", 1))
	})
	heeds := func() bool {
		engine := p.state.Load().engine
		return engine != engine.Heeding(nil)
	}
	require.True(t, heeds())
	go p.watchNotices(t.Context())
	require.Eventually(t, func() bool { return !heeds() }, time.Minute, time.Millisecond)
}
