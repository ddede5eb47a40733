package bytescan

import "encoding/binary"

const (
	eachByte = 0x0101010101010101
	lowBits  = 0x7f * eachByte
	// gather moves the top bit of each byte into the top byte.
	gather = 0x0002040810204081
)

// followByWords is follow for any processor.
func (p *place) followByWords(blocks []byte) int {
	for at := 0; at+blockSize <= len(blocks); at += blockSize {
		block := (*[blockSize]byte)(blocks[at:])
		quotes := maskByWords(block, '"', 0) &^ p.passEscapes(maskByWords(block, '\\', 0))
		if quotes == 0 && p.inString() {
			continue
		}
		quoted := p.passQuotes(quotes)
		if opens, closes := maskByWords(block, '{', curly)&^quoted, maskByWords(block, '}', curly)&^quoted; !p.passBrackets(opens, closes) {
			if end := p.findEnd(quotes, opens, closes); end > 0 {
				return at + end
			}
		}
	}
	return 0
}

// maskByWords compares eight bytes at a time.
func maskByWords(block *[blockSize]byte, c, ignored byte) uint64 {
	wanted, forced := uint64(c)*eachByte, uint64(ignored)*eachByte
	mark := func(word []byte) uint64 {
		differing := (binary.LittleEndian.Uint64(word) | forced) ^ wanted
		return ^((differing&lowBits + lowBits) | differing | lowBits) * gather >> 56
	}
	return mark(block[0:]) | mark(block[8:])<<8 | mark(block[16:])<<16 | mark(block[24:])<<24 |
		mark(block[32:])<<32 | mark(block[40:])<<40 | mark(block[48:])<<48 | mark(block[56:])<<56
}
