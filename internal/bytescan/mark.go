package bytescan

import "encoding/binary"

const (
	eachByte = 0x0101010101010101
	lowBits  = 0x7f * eachByte
	// gather moves the top bit of each byte into the top byte.
	gather = 0x0002040810204081
)

// Mark returns a mask for each block of p, with a bit set for each byte that equals c in all but the
// ignored bits. Bit 0 is the block's first byte. The masks share the memory of room, which must hold them.
func Mark(room []uint64, p []byte, c, ignored byte) []uint64 {
	whole, rest := len(p)/Block, len(p)%Block
	markBlocks(room[:whole], p, c|ignored, ignored)
	if rest == 0 {
		return room[:whole]
	}
	var last [Block]byte
	copy(last[:], p[whole*Block:])
	markBlocks(room[whole:whole+1], last[:], c|ignored, ignored)
	room[whole] &= 1<<rest - 1
	return room[:whole+1]
}

// markByWords compares eight bytes at a time, on any processor.
func markByWords(masks []uint64, p []byte, c, ignored byte) {
	wanted, forced := uint64(c)*eachByte, uint64(ignored)*eachByte
	mark := func(word []byte) uint64 {
		differing := (binary.LittleEndian.Uint64(word) | forced) ^ wanted
		return ^((differing&lowBits + lowBits) | differing | lowBits) * gather >> 56
	}
	for i := range masks {
		block := (*[Block]byte)(p[i*Block:])
		masks[i] = mark(block[0:]) | mark(block[8:])<<8 | mark(block[16:])<<16 | mark(block[24:])<<24 |
			mark(block[32:])<<32 | mark(block[40:])<<40 | mark(block[48:])<<48 | mark(block[56:])<<56
	}
}
