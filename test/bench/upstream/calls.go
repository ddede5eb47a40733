package upstream

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
)

// Call is a tools/call that the server has an answer to.
type Call struct {
	Tool, Arguments, Result string
	// streamed is answered as an event stream, after a progress notification.
	streamed bool
}

// Params is the call's JSON-RPC params.
func (c Call) Params() string { return fmt.Sprintf(`{"name":%q,"arguments":%s}`, c.Tool, c.Arguments) }

const (
	smallArguments = `{"owner":"acme","repo":"payments","number":4127}`
	issue          = `{"number":4127,"state":"open","title":"Refunds over €500 time out","labels":["bug","p1"],"assignee":"alice"}`
)

// The calls.
var (
	Small       = Call{Tool: "get_issue", Arguments: smallArguments, Result: textResult(issue)}
	Streamed    = Call{Tool: "get_comment", Arguments: smallArguments, Result: Small.Result, streamed: true}
	Conditional = Call{Tool: "update_issue", Arguments: `{"owner":"acme","repo":"payments","number":4127,"labels":["bug","p1"]}`, Result: Small.Result}
	Ungranted   = Call{Tool: "delete_release", Arguments: smallArguments, Result: Small.Result}
	LargeResult = Call{Tool: "get_file", Arguments: smallArguments, Result: textResult(sourceText(1 << 20))}

	LargeEvent      = Call{Tool: "get_commit", Arguments: smallArguments, Result: LargeResult.Result, streamed: true}
	LargeImage      = Call{Tool: "get_label", Arguments: smallArguments, Result: imageResult(1 << 20)}
	LargeStructured = Call{Tool: "list_issue", Arguments: smallArguments, Result: structuredResult(1 << 20)}

	LargeArguments = Call{
		Tool: "update_file", Result: Small.Result,
		Arguments: string(encode(object{"owner": "acme", "repo": "payments", "number": 12, "body": sourceText(64 << 10)})),
	}

	calls = []Call{Small, Streamed, Conditional, Ungranted, LargeResult, LargeEvent, LargeImage, LargeStructured, LargeArguments}
)

func textResult(text string) string {
	return string(encode(object{"content": []object{{"type": "text", "text": text}}, "isError": false}))
}

func imageResult(size int) string {
	picture := make([]byte, base64.StdEncoding.DecodedLen(size))
	_, _ = rand.NewChaCha8([32]byte{}).Read(picture) // It cannot fail.
	return string(encode(object{"content": []object{{"type": "image", "mimeType": "image/png", "data": picture}}, "isError": false}))
}

// structuredResult holds many small records twice, as JSON and as its text, which is what the SDKs send.
func structuredResult(size int) string {
	random, words := rand.New(rand.NewPCG(1, 1)), strings.Fields(sourceText(1))
	some := func(most int) []string { return words[random.IntN(len(words)-most):][:1+random.IntN(most)] }
	var issues []object
	for size > 0 {
		issue := object{"number": random.IntN(100_000), "title": strings.Join(some(9), " "), "labels": some(3), "user": object{"login": some(1)[0], "admin": false}}
		record := encode(issue)
		issues, size = append(issues, issue), size-len(record)-len(encode(string(record)))
	}
	structured := object{"issues": issues}
	return string(encode(object{"content": []object{{"type": "text", "text": string(encode(structured))}}, "structuredContent": structured, "isError": false}))
}

// sourceText is source code that takes about size bytes as a JSON string. Like most files that
// agents read and write, it is full of newlines, tabs and quotes, and is not all ASCII.
func sourceText(size int) string {
	const function = `// refund%d returns a charge to the customer’s card, in whole cents (€, £ or ¥).
func (s *Service) refund%[1]d(ctx context.Context, charge *Charge) (*Receipt, error) {
	if charge.Amount <= 0 || charge.Currency == "" {
		return nil, fmt.Errorf("charge %%q cannot be refunded: %%w", charge.ID, ErrInvalid)
	}
	s.log.Info("Refunding a charge", "id", charge.ID, "attempt", %[1]d)
	return s.gateway.Reverse(ctx, charge.ID, strings.TrimSuffix(charge.Note, "\n"))
}

`
	var text strings.Builder
	for i := 0; size > 0; i++ {
		part := fmt.Sprintf(function, i)
		text.WriteString(part)
		size -= len(encode(part)) - len(`""`)
	}
	return text.String()
}
