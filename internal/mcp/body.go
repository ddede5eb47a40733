package mcp

import (
	"slices"

	"github.com/chokepoint-operator/chokepoint/internal/strictjson"
)

// Edit replaces one value of a body.
type Edit struct {
	At    strictjson.Span
	Value []byte
}

// Body returns the message with the edits made, which must not overlap.
func (r *Request) Body(edits []Edit) []byte {
	if len(edits) == 0 {
		return r.body
	}
	slices.SortFunc(edits, func(a, b Edit) int { return a.At.Start - b.At.Start })
	edited, copied := make([]byte, 0, len(r.body)), 0
	for _, edit := range edits {
		edited = append(append(edited, r.body[copied:edit.At.Start]...), edit.Value...)
		copied = edit.At.End
	}
	return append(edited, r.body[copied:]...)
}

// DropBody lets go of all that shares the body's memory.
func (r *Request) DropBody() {
	r.body, r.Arguments, r.capabilities, r.inputResponses = nil, nil, strictjson.Span{}, strictjson.Span{}
}
