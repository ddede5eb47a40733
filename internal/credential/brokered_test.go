package credential

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/brokerwire"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

const brokerDelay = 10 * time.Millisecond

// fakeBroker issues numbered tokens, unless it is given a reply to make.
type fakeBroker struct {
	mu            sync.Mutex
	asked, issued int
	rejected      string
	reply         *brokerwire.Reply
}

func (f *fakeBroker) ask(holder *Holder, held, rejected string) (*brokerwire.Reply, error) {
	time.Sleep(brokerDelay)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.asked, f.rejected = f.asked+1, rejected
	if f.reply != nil {
		return f.reply, nil
	}
	if held != "" {
		return &brokerwire.Reply{Keep: true}, nil
	}
	f.issued++
	return &brokerwire.Reply{Token: fmt.Sprint(holder.Claims.Subject, f.issued), ReuseMillis: time.Minute.Milliseconds()}, nil
}

// withBroker runs a test on a simulated clock.
func withBroker(t *testing.T, test func(*testing.T, *fakeBroker, *brokered)) {
	broker := &fakeBroker{}
	source := newBrokered(&v1alpha1.Credential{}, broker.ask)
	synctest.Test(t, func(t *testing.T) { test(t, broker, source) })
}

func bearer(t *testing.T, source Source, holder *Holder) string {
	t.Helper()
	return headersFor(t, source, holder).Get("Authorization")
}

func together(n int, do func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { do(i) })
	}
	group.Wait()
}

func TestConcurrentCallsShareOneRequest(t *testing.T) {
	withBroker(t, func(t *testing.T, broker *fakeBroker, source *brokered) {
		var got [50]*Credential
		together(len(got), func(i int) { got[i], _ = source.Get(t.Context(), person("alice")) })
		require.Equal(t, 1, broker.asked)
		for _, credential := range got {
			require.NotNil(t, credential)
			require.Equal(t, "Bearer alice1", credential.Headers[0].Value)
		}
	})
}

func TestTokensAreKeptApartByPersonProviderAndAgent(t *testing.T) {
	withBroker(t, func(t *testing.T, _ *fakeBroker, source *brokered) {
		otherAgent, otherProvider := person("alice"), person("alice")
		otherAgent.Claims.Agent, otherProvider.Claims.Provider = "payments/other", "partner"
		for range 2 {
			for i, holder := range []*Holder{person("alice"), person("bob"), otherAgent, otherProvider} {
				require.Equal(t, fmt.Sprint("Bearer ", holder.Claims.Subject, i+1), bearer(t, source, holder))
			}
		}
	})
}

func TestATokenIsRecheckedAndThenRenewed(t *testing.T) {
	withBroker(t, func(t *testing.T, broker *fakeBroker, source *brokered) {
		alice := person("alice")
		bearer(t, source, alice)
		time.Sleep(Recheck)
		require.Equal(t, "Bearer alice1", bearer(t, source, alice))
		require.Equal(t, "Bearer alice1", bearer(t, source, alice))
		require.Equal(t, 2, broker.asked)
		time.Sleep(time.Minute)
		require.Equal(t, "Bearer alice2", bearer(t, source, alice))

		broker.reply = &brokerwire.Reply{Refusal: refusal.New(v1alpha1.ReasonUpstreamNotAllowed, "Withdrawn.")}
		time.Sleep(Recheck)
		_, err := source.Get(t.Context(), alice)
		require.Equal(t, v1alpha1.ReasonUpstreamNotAllowed, reasonOf(err))
	})
}

func TestFiftyRejectionsCostOneExchange(t *testing.T) {
	withBroker(t, func(t *testing.T, broker *fakeBroker, source *brokered) {
		alice := person("alice")
		first, err := source.Get(t.Context(), alice)
		require.NoError(t, err)
		var retried [50]*Credential
		together(len(retried), func(i int) {
			time.Sleep(time.Duration(i) * time.Millisecond) // Most 401s arrive after the new token has.
			if source.Reject(alice, first) {
				retried[i], _ = source.Get(t.Context(), alice)
			}
		})
		for _, credential := range retried {
			require.NotNil(t, credential)
			require.Equal(t, "Bearer alice2", credential.Headers[0].Value)
		}
		require.Equal(t, 2, broker.asked)
		require.Equal(t, brokerwire.Digest("alice1"), broker.rejected)
	})
}

func TestARecheckDoesNotBringBackARejectedToken(t *testing.T) {
	withBroker(t, func(t *testing.T, _ *fakeBroker, source *brokered) {
		alice := person("alice")
		first, err := source.Get(t.Context(), alice)
		require.NoError(t, err)
		time.Sleep(Recheck)
		time.AfterFunc(brokerDelay/2, func() { source.Reject(alice, first) })
		require.Equal(t, "Bearer alice2", bearer(t, source, alice))
	})
}

func TestAServerThatRejectsEverythingCostsFewExchanges(t *testing.T) {
	withBroker(t, func(t *testing.T, broker *fakeBroker, source *brokered) {
		for range 100 {
			credential, err := source.Get(t.Context(), person("alice"))
			require.NoError(t, err)
			source.Reject(person("alice"), credential)
		}
		require.Equal(t, 1+replacementBurst, broker.issued)
	})
}

func TestARefusalIsRememberedForThatAccessTokenOnly(t *testing.T) {
	withBroker(t, func(t *testing.T, broker *fakeBroker, source *brokered) {
		broker.reply = &brokerwire.Reply{Refusal: refusal.New(v1alpha1.ReasonExchangeRefused, "No.")}
		for range 10 {
			_, err := source.Get(t.Context(), person("alice"))
			require.Equal(t, v1alpha1.ReasonExchangeRefused, reasonOf(err))
		}
		require.Equal(t, 1, broker.asked)
		time.Sleep(failureMemory)
		_, _ = source.Get(t.Context(), person("alice"))
		require.Equal(t, 2, broker.asked)

		broker.reply = nil
		signedInAgain := person("alice")
		signedInAgain.Claims.ID = "newer"
		require.Equal(t, "Bearer alice1", bearer(t, source, signedInAgain))
	})
}

func TestTheCallRightAfterConnectingWorks(t *testing.T) {
	withBroker(t, func(t *testing.T, broker *fakeBroker, source *brokered) {
		broker.reply = &brokerwire.Reply{ConsentURL: "https://chokepoint.test/link"}
		_, err := source.Get(t.Context(), person("alice"))
		require.Equal(t, &ConsentRequired{URL: "https://chokepoint.test/link"}, err)
		broker.reply = nil
		require.Equal(t, "Bearer alice1", bearer(t, source, person("alice")))
	})
}

func TestACallerWhoLeavesDoesNotWasteTheExchange(t *testing.T) {
	withBroker(t, func(t *testing.T, broker *fakeBroker, source *brokered) {
		ctx, cancel := context.WithTimeout(t.Context(), brokerDelay/2)
		defer cancel()
		_, err := source.Get(ctx, person("alice"))
		require.Equal(t, v1alpha1.ReasonBrokerUnavailable, reasonOf(err))
		require.Equal(t, "Bearer alice1", bearer(t, source, person("alice")))
		require.Equal(t, 1, broker.asked)
	})
}

func TestAnUnusableReplyIsAnOutage(t *testing.T) {
	for _, body := range []string{"", "<html>", "{}", `{"keep":true}`} {
		broker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
		config := configFor(v1alpha1.Credential{Type: v1alpha1.CredentialTokenExchange})
		config.TokenService.URL = broker.URL
		_, err := sourceFor(t, config).Get(t.Context(), person("alice"))
		broker.Close()
		require.Equal(t, v1alpha1.ReasonBrokerUnavailable, reasonOf(err), "reply %q", body)
	}
}

func BenchmarkCachedToken(b *testing.B) {
	source, alice := newBrokered(&v1alpha1.Credential{}, (&fakeBroker{}).ask), person("alice")
	b.ReportAllocs()
	for b.Loop() {
		if _, err := source.Get(b.Context(), alice); err != nil {
			b.Fatal(err)
		}
	}
}
