package mcp_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/mcp"
)

func call(params string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + `}`
}

var accepted = map[string]mcp.Request{
	call(`{"name":"read","arguments":{"a":1,"A":2}}`):                                                            {Method: "tools/call", Name: "read"},
	call(`{"n\u0061me":"re\u0061d","arguments":null,"_meta":null}`):                                              {Method: "tools/call", Name: "read"},
	` {"params":{"uri":"a://b"},"method":"resources\/read","id":"x","jsonrpc":"2.0"}` + "\r\n":                   {Method: "resources/read", Name: "a://b"},
	`{"jsonrpc":"2.0","id":-1,"method":"completion/complete","params":{"ref":{"type":"ref/prompt","name":"p"}}}`: {Method: "completion/complete", Name: "p"},
	`{"jsonrpc":"2.0","method":"notifications/initialized"}`:                                                     {Method: "notifications/initialized"},
	`{"jsonrpc":"2.0","id":1,"result":{"action":"accept"}}`:                                                      {},
	`{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"no"}}`:                                              {},
}

var refused = []string{
	``, `null`, ` [` + call(`{"name":"wipe"}`) + `]`, call(`{"name":"read"}`) + call(`{"name":"wipe"}`), "\xef\xbb\xbf" + call(`{"name":"read"}`),
	call(`{"name":"read","NAME":"wipe"}`), call(`{"name":"read","name":"wipe"}`), call(`{"name":"read","n\u0061me":"wipe"}`),
	call(`{"name":"read","argument\u017f":{}}`), call(`{"name":"read","arguments":{"a":{"b":1,"b":2}}}`), call(`{"name":"read","arguments":"{}"}`),
	call(`["wipe"]`), call(`{"name":["read"]}`), call(`{}`), call("{\"name\":\"read\xff\"}"), call(`{"name":"read","arguments":{"n":NaN}}`),
	call(`{"name":"read","arguments":{"a":` + strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001) + `}}`),
	`{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}`, `{"jsonrpc":"2.0","id":1,"result":{},"METHOD":"tools/call"}`,
	`{"jsonrpc":"2.0","id":1,"method":"ping","result":{}}`, `{"jsonrpc":"2.0","id":1,"method":"ping","param\u017f":{}}`,
	`{"jsonrpc":"2.0","id":null,"method":"ping"}`, `{"jsonrpc":"2.0","id":1.5,"method":"ping"}`, `{"id":1,"method":"ping"}`, `{"jsonrpc":"2.0","id":1}`,
	`{"jsonrpc":"2.0","id":1,"method":"completion/complete","params":{"ref":{"type":"ref/prompt","name":"p","uri":"a://b"}}}`,
	`{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{"notifications":{"ResourceSubscriptions":["a://b"]}}}`,
	`{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{"notifications":{"resourceSubscriptions":"a://b"}}}`,
}

func TestParseRequest(t *testing.T) {
	var got mcp.Request
	for body, want := range accepted {
		require.NoError(t, mcp.ParseRequest([]byte(body), &got), body)
		require.True(t, got.Known, body)
		require.Equal(t, []string{want.Method, want.Name}, []string{got.Method, got.Name}, body)
	}
	for _, body := range refused {
		require.Error(t, mcp.ParseRequest([]byte(body), &got), "%.200s", body)
	}
	for _, body := range []string{
		`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"wipe"}}`, `{"jsonrpc":"2.0","id":1,"method":"Tools/Call"}`,
		`{"jsonrpc":"2.0","id":1,"method":"notifications/initialized"}`, `{"jsonrpc":"2.0","method":"notifications/other"}`,
	} {
		require.NoError(t, mcp.ParseRequest([]byte(body), &got), body)
		require.False(t, got.Known, body)
	}
}

// checkReadersAgree is the property: what we would forward names the same method and tool to others.
func checkReadersAgree(t *testing.T, body []byte) (forwarded bool) {
	var ours mcp.Request
	if mcp.ParseRequest(body, &ours) != nil || !ours.Known {
		return false
	}
	var lenient struct {
		Method string
		Params struct{ Name any }
	}
	require.NoError(t, json.Unmarshal(body, &lenient), "%s", body)
	require.Equal(t, ours.Method, lenient.Method, "%s", body)
	if ours.Target == mcp.TargetTool {
		require.Equal(t, ours.Name, lenient.Params.Name, "%s", body)
	}
	message, err := jsonrpc.DecodeMessage(body)
	if request, ok := message.(*jsonrpc.Request); err == nil && ok {
		require.Equal(t, ours.Method, request.Method, "%s", body)
		var params sdk.CallToolParamsRaw
		if ours.Target == mcp.TargetTool && json.Unmarshal(request.Params, &params) == nil {
			require.Equal(t, ours.Name, params.Name, "%s", body)
		}
	}
	return true
}

func FuzzParseRequest(f *testing.F) {
	for body := range accepted {
		f.Add([]byte(body))
	}
	for _, body := range refused {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) { checkReadersAgree(t, body) })
}

func TestReadersAgreeOnSeededRequests(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	members := func(always string, choices ...string) string {
		list := []string{always}
		for range random.IntN(3) {
			list = append(list, choices[random.IntN(len(choices))])
		}
		random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
		return "{" + strings.Join(list, ",") + "}"
	}
	forwarded := 0
	for range 20_000 {
		params := members(`"name":"read"`, `"name":"wipe"`, `"Name":"wipe"`, `"n\u0061me":"wipe"`, `"NAME":null`, `"name ":"wipe"`, `"arguments":{"name":"wipe"}`, `"_meta":{}`, `"x":1`)
		body := members(`"jsonrpc":"2.0","id":1,"method":"tools/call","params":`+params,
			`"Method":"ping"`, `"method":"ping"`, `"Params":{"name":"wipe"}`, `"param\u017f":{"name":"wipe"}`, `"x":{"method":"ping"}`, `"y":null`, `"m\u0065thod":"ping"`)
		if checkReadersAgree(t, []byte(body)) {
			forwarded++
		}
	}
	require.Greater(t, forwarded, 2_000)
}

func TestMirroredArguments(t *testing.T) {
	var schema map[string]any
	require.NoError(t, json.Unmarshal([]byte(`{"properties":{"env":{"x-mcp-header":"Deploy-Env"},"o":{"properties":{"n":{"x-mcp-header":"N"}}}}}`), &schema))
	for _, c := range []struct {
		name, header, arguments string
		want                    bool
	}{
		{"deploy-env", "test", `{"env":"test"}`, true},
		{"Deploy-Env", "=?base64?w6k=?=", `{"env":"é"}`, true},
		{"Deploy-Env", "true", `{"env":true}`, true},
		{"N", "42", `{"o":{"n":42.0}}`, true},
		{"Unknown", "anything", `{}`, true},
		{"Deploy-Env", "prod", `{"env":"test"}`, false},
		{"Deploy_Env", "prod", `{"env":"test"}`, false},
		{"Deploy-Env", "Test", `{"env":"test"}`, false},
		{"Deploy-Env", "prod", `{}`, false},
		{"Deploy-Env", "null", `{"env":null}`, false},
		{"Deploy-Env", "=?base64?!?=", `{"env":""}`, false},
		{"N", "9007199254740993", `{"o":{"n":9007199254740992}}`, false},
	} {
		require.Equal(t, c.want, mcp.MirrorsArgument(c.name, c.header, schema, []byte(c.arguments)), "%+v", c)
	}
}
