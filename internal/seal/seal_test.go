package seal_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/seal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

var secret = bytes.Repeat([]byte{7}, token.SecretSize)

func sealer(t *testing.T, secret []byte, purpose seal.Purpose) *seal.Sealer {
	s, err := seal.New(secret, purpose)
	require.NoError(t, err)
	return s
}

func TestOnlyTheSameSecretAndPurposeOpenAValue(t *testing.T) {
	sealed, err := sealer(t, secret, "grant").Seal([]byte("hello"))
	require.NoError(t, err)
	opened, err := sealer(t, secret, "grant").Open(sealed)
	require.NoError(t, err)
	require.Equal(t, "hello", string(opened))

	_, err = sealer(t, secret, seal.SubjectToken).Open(sealed)
	require.ErrorIs(t, err, seal.ErrUnreadable)
	_, err = sealer(t, token.NewSecret(), "grant").Open(sealed)
	require.ErrorIs(t, err, seal.ErrUnreadable)

	parts := strings.Split(sealed, ".")
	parts[3] = "AAAA" + parts[3]
	for _, altered := range []string{"", "hello", strings.Join(parts, ".")} {
		_, err = sealer(t, secret, "grant").Open(altered)
		require.ErrorIs(t, err, seal.ErrUnreadable)
	}
}

func TestAShortSecretIsRefused(t *testing.T) {
	_, err := seal.New(nil, "grant")
	require.ErrorContains(t, err, "32 bytes")
}

// Grants are stored, so this value must open in every release.
func TestAStoredValueStillOpens(t *testing.T) {
	const stored = "eyJhbGciOiJkaXIiLCJlbmMiOiJBMjU2R0NNIn0..Ep2DQVmMNprqfbyi.F0On7vM.y0JbMRLtGnk4JeHC0L7ZGA"
	opened, err := sealer(t, secret, "grant").Open(stored)
	require.NoError(t, err)
	require.Equal(t, "hello", string(opened))
}
