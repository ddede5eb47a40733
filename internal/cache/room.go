package cache

import "unsafe"

// RoomBytes fits most tokens, unless a person's own is sealed inside.
const RoomBytes = 1100

// Room holds one text inside the entry that it belongs to. Among thousands of entries, each pointer
// out of one costs a trip to memory. It is not safe for concurrent use, and must not be copied.
type Room struct {
	taken bool
	bytes [RoomBytes]byte
}

// Keep returns an equal text, which is in the room if that was empty and is large enough. Whoever
// holds that text holds the whole entry.
func (r *Room) Keep(text string) string {
	if r.taken || len(text) > RoomBytes {
		return text
	}
	r.taken = true
	return unsafe.String(&r.bytes[0], copy(r.bytes[:], text)) //nolint:gosec // The bytes are never written again.
}
