package mcp

// structural marks the bytes that matter outside strings, and delimiter those that end a bare value.
var (
	structural = [256]bool{'"': true, '{': true, '}': true, '[': true, ']': true}
	delimiter  = [256]bool{',': true, '}': true, ']': true, ' ': true, '\t': true, '\r': true, '\n': true, '"': true, '{': true, '[': true, ':': true}
)

// skipBare returns how much of p belongs to a number or literal, and whether that ends there.
func skipBare(p []byte) (int, bool) {
	for i, c := range p {
		if delimiter[c] {
			return i, true
		}
	}
	return len(p), false
}
