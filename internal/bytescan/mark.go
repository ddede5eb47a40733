package bytescan

import "encoding/binary"

const (
	eachByte = 0x0101010101010101
	lowBits  = 0x7f * eachByte
	// gather moves the top bit of each byte into the top byte.
	gather = 0x0002040810204081
)

// Marks are the places of two bytes in one block, a mask for each. Bit 0 is the block's first byte.
type Marks struct{ First, Second uint64 }

// Mark finds, in each block of p, the bytes that equal first or second in all but the ignored bits.
// The result shares the memory of room, which must hold it.
func Mark(room []Marks, p []byte, first, second, ignored byte) []Marks {
	first, second = first|ignored, second|ignored
	whole, rest := len(p)/Block, len(p)%Block
	markBlocks(room[:whole], p, first, second, ignored)
	if rest == 0 {
		return room[:whole]
	}
	var last [Block]byte
	copy(last[:], p[whole*Block:])
	markBlocks(room[whole:whole+1], last[:], first, second, ignored)
	room[whole].First &= 1<<rest - 1
	room[whole].Second &= 1<<rest - 1
	return room[:whole+1]
}

// markByWords works on any processor.
func markByWords(marks []Marks, p []byte, first, second, ignored byte) {
	for i := range marks {
		block := (*[Block]byte)(p[i*Block:])
		marks[i] = Marks{maskByWords(block, first, ignored), maskByWords(block, second, ignored)}
	}
}

// maskByWords compares eight bytes at a time.
func maskByWords(block *[Block]byte, c, ignored byte) uint64 {
	wanted, forced := uint64(c)*eachByte, uint64(ignored)*eachByte
	mark := func(word []byte) uint64 {
		differing := (binary.LittleEndian.Uint64(word) | forced) ^ wanted
		return ^((differing&lowBits + lowBits) | differing | lowBits) * gather >> 56
	}
	return mark(block[0:]) | mark(block[8:])<<8 | mark(block[16:])<<16 | mark(block[24:])<<24 |
		mark(block[32:])<<32 | mark(block[40:])<<40 | mark(block[48:])<<48 | mark(block[56:])<<56
}
