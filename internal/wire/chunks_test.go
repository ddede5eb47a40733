package wire

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http/httputil"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
)

func readChunks(from io.Reader) (body, after string, err error) {
	reader := bufio.NewReader(from)
	data, err := io.ReadAll(&chunks{from: reader, header: &fasthttp.ResponseHeader{}})
	rest, _ := io.ReadAll(reader)
	return string(data), string(rest), err
}

func TestChunksAreReadToTheirEndAndNoFurther(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for seed := range 500 {
		var want string
		var sent bytes.Buffer
		writer := httputil.NewChunkedWriter(&sent)
		for range random.IntN(6) {
			data := strings.Repeat([]string{"a", "\r\n", "0\r\n\r\n"}[random.IntN(3)], random.IntN(1<<random.IntN(12)))
			_, _ = io.WriteString(writer, data)
			want += data
		}
		require.NoError(t, writer.Close())
		sent.WriteString([]string{"\r\n", "X-Sum: 1\r\n\r\n"}[seed%2])
		for _, split := range []func(io.Reader) io.Reader{iotest.HalfReader, iotest.OneByteReader} {
			body, after, err := readChunks(split(strings.NewReader(sent.String() + "next")))
			require.NoError(t, err, seed)
			require.True(t, body == want && after == "next", seed)
		}
		_, _, err := readChunks(bytes.NewReader(sent.Bytes()[:random.IntN(sent.Len())]))
		require.Error(t, err, "cut short, with the seed %d", seed)
	}
}

func TestOnlyFramingThatEveryParserReadsAlikeIsAccepted(t *testing.T) {
	const end = "0\r\n\r\n"
	for _, chunk := range []string{"1\r\na\r\n", "001 \r\na\r\n", "1;x=y\r\na\r\n"} {
		body, _, err := readChunks(strings.NewReader(chunk + end))
		require.NoError(t, err, "%q", chunk)
		require.Equal(t, "a", body)
	}
	for _, chunk := range []string{
		"1\na\r\n", "1;x\na\r\n", "1\r\na\n", "1\r\nab\r\n", "1;\rx\r\na\r\n", "\r\n", "+1\r\na\r\n", "0x1\r\na\r\n", " 1\r\na\r\n", "8000000000000000\r\n",
	} {
		_, _, err := readChunks(strings.NewReader(chunk + end))
		require.ErrorIs(t, err, ErrNotHTTP, "%q", chunk)
	}
}

func TestAReplyThatIsNearlyAllFramingIsRefused(t *testing.T) {
	padded := func(size int) io.Reader {
		chunk := fmt.Sprintf("%x;%s\r\n%s\r\n", size, strings.Repeat("x", 1000), strings.Repeat("a", size))
		return strings.NewReader(strings.Repeat(chunk, 100) + "0\r\n\r\n")
	}
	_, _, err := readChunks(padded(1))
	require.ErrorIs(t, err, ErrNotHTTP)
	_, _, err = readChunks(padded(500))
	require.NoError(t, err)
	body, _, err := readChunks(strings.NewReader(strings.Repeat("1\r\na\r\n", 20_000) + "0\r\n\r\n"))
	require.NoError(t, err)
	require.Len(t, body, 20_000)
}

func TestAReadEndsWithTheFramingThatHasArrived(t *testing.T) {
	from := bufio.NewReader(io.MultiReader(strings.NewReader("1\r\na"), strings.NewReader("\r\n"), strings.NewReader("1\r\n"), strings.NewReader("b")))
	body, room := &chunks{from: from}, make([]byte, 9)
	for _, want := range []string{"a", "", "", "b"} {
		n, err := body.Read(room)
		require.NoError(t, err)
		require.Equal(t, want, string(room[:n]))
	}
}
