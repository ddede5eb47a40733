package wire

import (
	"errors"

	"github.com/chokepoint-operator/chokepoint/internal/egress"
)

// Describe puts an error from Do or Next into words that stay the same for as long as the cause
// does, with no port numbers or times in them.
func Describe(err error) string {
	if _, isDial := errors.AsType[DialError](err); isDial {
		return egress.Describe(err)
	}
	return err.Error()
}
