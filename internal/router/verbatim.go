package router

import (
	"errors"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

// verbatim relays a proxy's reply unchanged.
type verbatim struct{}

func (verbatim) Rewrite(_ *buffer.Buffer, piece []byte) (unchanged, rest []byte, err error) {
	return piece, nil, nil
}

func (verbatim) Finish(*buffer.Buffer) error { return nil }

// Interrupt ends a stream in good order when this replica stops, so that the client reconnects.
// Anything else cuts the connection, as the proxy's own was cut.
func (verbatim) Interrupt(_ *buffer.Buffer, cause error) bool {
	return errors.Is(cause, wire.ErrDrained)
}
