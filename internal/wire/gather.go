package wire

// longRead is the size from which a read is worth a system call to see whether more has come.
const longRead = 1 << 10

// gathering is how far a reply is read before it is passed on, so that a long one takes few writes.
type gathering int

const (
	oneRead gathering = iota
	// arrivedOnly is for events, none of which may wait behind the next.
	arrivedOnly
	// wholePiece is for one message, a part of which is of use to nobody.
	wholePiece
)

// goesOn reports whether another read should follow this one.
func (g gathering) goesOn(from *Response, read []byte) bool {
	if g != arrivedOnly {
		return g == wholePiece
	}
	// What has arrived after a line's end may be only framing, behind which a read would wait.
	if len(read) < longRead || read[len(read)-1] == '\n' || read[len(read)-1] == '\r' {
		return false
	}
	if !from.Waiting() {
		return true
	}
	arrived, _ := peek(from.conn)
	return arrived
}
