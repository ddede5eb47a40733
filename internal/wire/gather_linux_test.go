package wire

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnEventIsReadOnOnlyWithinALineOfWhichMoreHasArrived(t *testing.T) {
	near, far, stop, err := directPair()
	require.NoError(t, err)
	defer stop()
	reader, line := bufio.NewReader(near), strings.Repeat("a", longRead)
	from := &Response{conn: near, body: &unframed{from: reader}}
	goesOn := func(read string) bool { return arrivedOnly.goesOn(from, []byte(read)) }
	require.False(t, goesOn(line))

	_, err = far.Write([]byte("b"))
	require.NoError(t, err)
	require.Eventually(t, func() bool { return goesOn(line) }, time.Minute, time.Millisecond)
	require.False(t, goesOn(line+"\n"))
	require.False(t, goesOn(line+"\r"))
	next, err := reader.ReadByte()
	require.NoError(t, err)
	require.EqualValues(t, 'b', next, "looking takes nothing")
	require.False(t, goesOn(line))
}
