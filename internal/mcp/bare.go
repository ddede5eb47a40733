package mcp

// delimiter marks the bytes that end a number or literal.
var delimiter = [256]bool{',': true, '}': true, ']': true, ' ': true, '\t': true, '\r': true, '\n': true, '"': true, '{': true, '[': true, ':': true}

// skipBare returns how much of p belongs to a number or literal, and whether that ends there.
func skipBare(p []byte) (int, bool) {
	for i, c := range p {
		if delimiter[c] {
			return i, true
		}
	}
	return len(p), false
}
