package policy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLargeArgumentsAreDecodedInTurn(t *testing.T) {
	request := &Request{Arguments: []byte(`{"a":"` + strings.Repeat("x", 2*decodingBytes) + `"}`)}
	require.True(t, evaluate(`has(args.a)`, request, "alice").Allowed())
	require.False(t, decoding.TryAcquire(1), "another large call would wait")
	require.True(t, evaluate(`has(args.a)`, &Request{Arguments: []byte(`{"a":1}`)}, "alice").Allowed(), "a small one does not")

	request.dropArguments()
	require.True(t, decoding.TryAcquire(decodingBytes))
	decoding.Release(decodingBytes)
}
