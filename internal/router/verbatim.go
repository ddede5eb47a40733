package router

import (
	"errors"

	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

// verbatim relays a proxy's reply unchanged.
type verbatim struct{}

func (verbatim) Skim(piece []byte) int                 { return len(piece) }
func (verbatim) Rewrite(out, _ []byte) ([]byte, error) { return out, nil }
func (verbatim) Finish(out []byte) ([]byte, error)     { return out, nil }

// Interrupt ends a stream in good order when this replica stops, so that the client reconnects.
// Anything else cuts the connection, as the proxy's own was cut.
func (verbatim) Interrupt(out []byte, cause error) ([]byte, bool) {
	return out, errors.Is(cause, wire.ErrDrained)
}
