// Package gzjson stores JSON compressed, so that large documents fit in a Kubernetes object.
package gzjson

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
)

// MaxExpanded bounds what a stored document may expand to.
const MaxExpanded = 32 << 20

// level favours speed, since a revocation waits. The fastest misses repeats that lie far apart.
const level = 2

// Compress packs a document.
func Compress(document []byte) []byte {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, level) // The level is valid.
	_, _ = writer.Write(document)                    // Writes to memory cannot fail.
	_ = writer.Close()
	return packed.Bytes()
}

// Expand unpacks a document.
func Expand(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("not gzip: %w", err)
	}
	// gzip ends with the size, which saves growing the buffer. A damaged one may say anything.
	size := min(int64(binary.LittleEndian.Uint32(packed[len(packed)-4:])), 64*int64(len(packed)), MaxExpanded)
	document := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = document.ReadFrom(io.LimitReader(reader, MaxExpanded+1))
	if document.Len() > MaxExpanded {
		return nil, fmt.Errorf("larger than %d MiB when expanded", MaxExpanded>>20)
	}
	return document.Bytes(), err
}
