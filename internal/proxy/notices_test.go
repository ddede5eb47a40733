package proxy

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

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

func TestANoticeThatCannotBeFollowedEndsWithTheNextPolicy(t *testing.T) {
	var n notices
	n.receive(revoking("a", 1))
	n.lostAt = "1"
	require.Equal(t, "a", lettersInForce(&n, 1))
	require.Empty(t, lettersInForce(&n, 2))

	n.receive(revoking("b", 2))
	require.Equal(t, "b", lettersInForce(&n, 3))
}
