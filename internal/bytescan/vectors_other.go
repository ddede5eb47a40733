//go:build !goexperiment.simd || !amd64 || go1.28

package bytescan

func passToEither(_ []byte, _, _ byte) int { return 0 }

func passToPair(_ []byte, at int, _, _ byte) int { return at }

func passToQuote(_ []byte, at int) int { return at }

func (p *place) follow(blocks []byte) int { return p.followByWords(blocks) }
