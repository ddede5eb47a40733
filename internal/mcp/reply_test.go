package mcp_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
	"github.com/chokepoint-operator/chokepoint/internal/mcp"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// onlyRead shows whatever is called "read", and the task "mine".
type onlyRead struct{ passed []mcp.Summary }

func (*onlyRead) Tool(definition []byte) bool {
	tool, err := tooldef.Parse(definition)
	return err == nil && tool.Name == "read"
}
func (*onlyRead) Resource(uri string) bool              { return uri == "read" }
func (*onlyRead) Prompt(name string) bool               { return name == "read" }
func (*onlyRead) Instructions(text string) bool         { return text == "read" }
func (*onlyRead) Task(id string, _ bool) (string, bool) { return id + ".bound", id == "mine" }
func (f *onlyRead) Passed(s *mcp.Summary)               { f.passed = append(f.passed, *s) }

// filter feeds body in pieces of the sizes that next gives, and returns all that came out.
func filter(body string, events bool, next func() int) (string, error) {
	reply := mcp.NewReply(&onlyRead{}, events)
	defer reply.Release()
	var out buffer.Buffer
	var err error
	for body != "" && err == nil {
		n := min(len(body), next())
		err = rewrite(reply, &out, []byte(body[:n]))
		body = body[n:]
	}
	if err == nil {
		err = reply.Finish(&out)
	}
	return string(out.B), err
}

func rewrite(reply mcp.Reply, out *buffer.Buffer, piece []byte) (err error) {
	for len(piece) > 0 && err == nil {
		var unchanged []byte
		unchanged, piece, err = reply.Rewrite(out, piece)
		out.Append(unchanged)
	}
	return err
}

// inPiecesOf repeats the last size.
func inPiecesOf(sizes ...int) func() int {
	return func() int {
		size := sizes[0]
		sizes = sizes[min(1, len(sizes)-1):]
		return size
	}
}

const (
	both     = `{"id":1,"result":{"tools":[{"name":"wipe"},{"name":"read","x-later":1}],"nextCursor":""}}`
	filtered = `{"id":1,"result":{"tools":[{"name":"read","x-later":1}],"nextCursor":""}}`
)

var jsonCases = map[string]string{
	both:                  filtered,
	"\xef\xbb\xbf" + both: filtered,
	`{"result":{"tools":[{"name":"wipe"},1,null,{"name":"wipe"}]}}`:                               `{"result":{"tools":[]}}`,
	`{"result":{"tools":[{"name":"read"},{"name":"wipe"},{"name":"read"}]}}`:                      `{"result":{"tools":[{"name":"read"},{"name":"read"}]}}`,
	`{"r\u0065sult":{"t\u006fols":[{"name":"wipe"}],"tools":[{"name":"wipe"}]}}`:                  `{"r\u0065sult":{"t\u006fols":[],"tools":[]}}`,
	`{"result":{"a":"\\","b":"\"}","tools":[{"name":"wipe"}]}}`:                                   `{"result":{"a":"\\","b":"\"}","tools":[]}}`,
	`{"result":{"resources":[{"uri":"wipe"},{"uri":"read"},{"uri":"read","URI":"wipe"}]}}`:        `{"result":{"resources":[{"uri":"read"}]}}`,
	`{"result":{"resourceTemplates":[{"uriTemplate":"wipe"}],"prompts":[{"name":"wipe"}]}}`:       `{"result":{"resourceTemplates":[],"prompts":[]}}`,
	`{"result":{"instructions":"wipe","a":1}}`:                                                    `{"result":{"a":1}}`,
	`{"result":{"a":1,"instructions":"wipe"}}`:                                                    `{"result":{"a":1}}`,
	`{"result":{"instructions":"read","cacheScope":"public","tools":null}}`:                       `{"result":{"instructions":"read","cacheScope":"private","tools":null}}`,
	`{"result":{"task":{"taskId":"mine"},"tasks":[{"taskId":"theirs"},{"a":1,"taskId":"mine"}]}}`: `{"result":{"task":{"taskId":"mine.bound"},"tasks":[{"a":1,"taskId":"mine.bound"}]}}`,
	`{"result":{"_meta":{"io.modelcontextprotocol/related-task":{"taskId":"mine"}}}}`:             `{"result":{"_meta":{"io.modelcontextprotocol/related-task":{"taskId":"mine.bound"}}}}`,
	`{"method":"tasks/get","id":1,"params":{"taskId":"the client's"}}`:                            `{"method":"tasks/get","id":1,"params":{"taskId":"the client's"}}`,
	` { "id" : 9007199254740993 , "result" : { "structuredContent" : { "tools" : [ 1.0 ] } } } `:  ` { "id" : 9007199254740993 , "result" : { "structuredContent" : { "tools" : [ 1.0 ] } } } `,
}

var unfilterable = []string{
	`[` + both + `]`, `{}` + both, both[:50], `{"Result":{"tools":[{"name":"wipe"}]}}`, `{"result":{"TOOLS":[{"name":"wipe"}]}}`,
	`{"result":{"tool\u017f":[{"name":"wipe"}]}}`, `{"result":{"tools":{"0":{"name":"wipe"}}}}`, `{"result":[{"name":"wipe"}]}`,
	`{result:{tools:[{"name":"wipe"}]}}`, `{"result":{"tools":[{"name":"read"} {"name":"wipe"}]}}`, "{\x00\"\x00wipe",
}

var eventCases = map[string]string{
	"event: message\nid: 7\ndata: " + both + "\n\n":                           "event: message\nid: 7\ndata: " + filtered + "\n\n",
	"data:" + both + "\r\nid: 7\r\n\r\n":                                      "data: " + filtered + "\nid: 7\n\n",
	"data: " + both + "\r\rdata: {}\r\r":                                      "data: " + filtered + "\n\ndata: {}\n\n",
	"\xef\xbb\xbfdata: " + both:                                               "data: " + filtered + "\n\n",
	"id: p0\nretry: 5\ndata:\n\n: ping\n\n":                                   "id: p0\nretry: 5\ndata: \n\n: ping\n\n",
	"data: {\"result\":\n: x\ndata: {\"tools\":[{\"name\":\"wipe\"}]}}\n\n":   "data: {\"result\": {\"tools\":[]}}\n: x\n\n",
	"event: ping\ndata: wipe\n\ndata: [" + both + "]\n\n":                     "event: ping\n\n\n",
	"Data: " + both + "\n data: " + both + "\n: \u2028data: " + both + "\n\n": "\n",
	"id: 1\ndata: {\"method\":\"n\",\"params\":{\"uri\":\"wipe\"}}\n\n":       "id: 1\n\n",
	"data: {\"method\":\"n\",\"params\":{\"taskId\":\"theirs\"}}\n\n":         "\n",
}

func TestRepliesAreFilteredHoweverTheyAreSplit(t *testing.T) {
	for _, size := range []int{1, 2, 3, 7, 1 << 20} {
		for events, cases := range map[bool]map[string]string{false: jsonCases, true: eventCases} {
			for body, want := range cases {
				got, err := filter(body, events, inPiecesOf(size))
				require.NoError(t, err, body)
				require.Equal(t, want, got, "%q in pieces of %d", body, size)
			}
		}
		for _, body := range unfilterable {
			got, err := filter(body, false, inPiecesOf(size))
			require.Error(t, err, body)
			require.Empty(t, got, body)
		}
	}
}

func TestALargeResultStreamsAndIsStillRead(t *testing.T) {
	body := `{"result":{"content":[{"text":"` + strings.Repeat(`line \"one\" \\`, 100_000) + `"}],"isError":true,"tools":[{"name":"wipe"}]},"id":1}`
	for wrap, events := range map[string]bool{"%": false, "data: %\n\n": true} {
		seen := &onlyRead{}
		reply, in := mcp.NewReply(seen, events), []byte(strings.Replace(wrap, "%", body, 1))
		var out buffer.Buffer
		require.NoError(t, rewrite(reply, &out, in[:len(in)/2]))
		require.Len(t, out.B, len(in)/2, "the first half is passed on before the second arrives")
		require.NoError(t, rewrite(reply, &out, in[len(in)/2:]))
		require.NoError(t, reply.Finish(&out))
		require.True(t, bytes.Equal(out.B, bytes.Replace(in, []byte(`{"name":"wipe"}`), nil, 1)))
		require.Equal(t, []mcp.Summary{{IsResult: true, IsToolError: true}}, seen.passed)
	}
}

func TestAListAfterALargeValueIsFilteredHoweverItIsSplit(t *testing.T) {
	body := `{"result":{"a":["` + strings.Repeat(`\\\"]`, 60_000) + `\\"],"b":"` + strings.Repeat("x", 9_000) + `","tools":[{"name":"wipe"}]}}`
	for _, size := range []int{1, 7, 4096, 100_000} {
		got, err := filter(body, false, inPiecesOf(size))
		require.NoError(t, err)
		require.True(t, got == strings.Replace(body, `{"name":"wipe"}`, "", 1), size)
	}
}

func TestAListOverTheLimitGivesAnErrorAndNoBytes(t *testing.T) {
	padding := `","description":"` + strings.Repeat("x", 1<<20) + `"}`
	for _, list := range []string{
		strings.Repeat(`{"name":"read`+padding+`,`, 17), strings.Repeat(`{"name":"wipe`+padding+`,`, 17), `{"name":"` + strings.Repeat("x", 17<<20),
	} {
		got, err := filter(`{"result":{"tools":[`+list+`{}]}}`, false, inPiecesOf(64<<10))
		require.ErrorIs(t, err, mcp.ErrListTooLarge)
		require.Empty(t, got)
	}
}

var lineEnd = regexp.MustCompile("\r\n|\r|\n")

// checkNothingHiddenComesOut reads the output as a lenient client would.
func checkNothingHiddenComesOut(t *testing.T, body string, events bool, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	whole, wholeErr := filter(body, events, inPiecesOf(len(body)))
	split, splitErr := filter(body, events, func() int { return 1 + random.IntN(9) })
	require.Equal(t, wholeErr == nil, splitErr == nil, "%q", body)
	if wholeErr == nil {
		require.Equal(t, whole, split, "%q", body)
	}
	messages := []string{split}
	if events {
		messages = []string{""}
		for _, line := range lineEnd.Split(split, -1) {
			if data, ok := strings.CutPrefix(line, "data:"); ok {
				messages[len(messages)-1] += data + "\n"
			} else if line == "" {
				messages = append(messages, "")
			}
		}
	} else if wholeErr == nil && json.Valid([]byte(body)) {
		require.True(t, json.Valid([]byte(split)), "%q became %q", body, split)
	}
	for _, message := range messages {
		var read struct {
			Result struct{ Tools []struct{ Name string } }
		}
		_ = json.NewDecoder(strings.NewReader(message)).Decode(&read)
		for _, tool := range read.Result.Tools {
			require.Equal(t, "read", tool.Name, "%q became %q", body, split)
		}
	}
}

func corpus(events bool) (bodies []string) {
	for body := range map[bool]map[string]string{false: jsonCases, true: eventCases}[events] {
		bodies = append(bodies, body)
	}
	for _, body := range unfilterable {
		if events {
			body = "data: " + body + "\n\n"
		}
		bodies = append(bodies, body)
	}
	slices.Sort(bodies)
	return bodies
}

func fuzzReply(f *testing.F, events bool) {
	for _, body := range corpus(events) {
		f.Add(body, uint64(1))
	}
	f.Fuzz(func(t *testing.T, body string, seed uint64) { checkNothingHiddenComesOut(t, body, events, seed) })
}

func FuzzListFilter(f *testing.F)  { fuzzReply(f, false) }
func FuzzEventStream(f *testing.F) { fuzzReply(f, true) }

func TestNothingHiddenComesOutOfSeededMutations(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	splices := []string{`"`, `\`, `{`, `}`, `[`, `]`, `,`, `:`, "\n", "\r", "\ndata:", "\n\n", " ", `"result":`, `"tools":[{"name":"wipe"}],`, `{"name":"wipe"},`, ``}
	for _, events := range []bool{false, true} {
		bodies := corpus(events)
		for seed := range uint64(15_000) {
			body := bodies[random.IntN(len(bodies))]
			for range 1 + random.IntN(3) {
				at := random.IntN(len(body) + 1)
				body = body[:at] + splices[random.IntN(len(splices))] + body[min(len(body), at+random.IntN(2)):]
			}
			checkNothingHiddenComesOut(t, body, events, seed)
		}
	}
}

func TestALargeValueDoesNotBeginToPassAMessageThatMustBeHeld(t *testing.T) {
	large := `"` + strings.Repeat("x", 300<<10)
	for name, test := range map[string]struct {
		newReply func(mcp.Filter, bool) mcp.Reply
		head     string
	}{
		"with a list":     {mcp.NewReply, `{"result":{"tools":[],"a":`},
		"withheld":        {mcp.NewReply, `{"method":"n","params":{"uri":"wipe","a":`},
		"wanted whole":    {mcp.NewWholeReply, `{"result":{"a":`},
		"to be reviewed":  {mcp.NewReply, `{"result":{"instructions":`},
		"a member's name": {mcp.NewReply, `{"result":{`},
	} {
		for prefix, events := range map[string]bool{"": false, "data: ": true} {
			var out buffer.Buffer
			require.NoError(t, rewrite(test.newReply(&onlyRead{}, events), &out, []byte(prefix+test.head+large)), name)
			require.Zero(t, len(out.B), name)
		}
	}
}

func TestAMessageThatTurnsOutToBeWithheldIsDroppedOrElseLeftUnfinished(t *testing.T) {
	event := func(size int) string {
		return `data: {"method":"n","params":{"text":"` + strings.Repeat("x", size) + `","uri":"wipe"}}` + "\n\n"
	}
	got, err := filter(event(127<<10), true, inPiecesOf(1<<20))
	require.NoError(t, err)
	require.Equal(t, "\n", got)
	got, err = filter(event(129<<10), true, inPiecesOf(1<<20))
	require.ErrorContains(t, err, "the caller may not see")
	require.True(t, strings.HasSuffix(got, `x"`))
}

func TestAnEventsOtherLinesAreLimited(t *testing.T) {
	for _, lines := range []string{"id: " + strings.Repeat("x", 64<<10), strings.Repeat("id: x\n", 12<<10), "data: {}\n" + strings.Repeat(": x\n", 17<<10)} {
		got, err := filter(lines, true, inPiecesOf(1000))
		require.ErrorContains(t, err, "larger than 64 KiB")
		require.Empty(t, got)
	}
}
