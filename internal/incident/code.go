package incident

import (
	"crypto/rand"
	"strings"
)

// CodeLength is the number of lower-case base32 characters in a reference code.
const CodeLength = 12

func newCode() string { return strings.ToLower(rand.Text()[:CodeLength]) }
