// Package gzjson stores JSON compressed, so that large documents fit in a Kubernetes object.
package gzjson

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// MaxExpanded bounds what a stored document may expand to.
const MaxExpanded = 32 << 20

// level favours speed, since a revocation waits. The fastest misses repeats that lie far apart.
const level = 2

// writers are reused, since each has tables of about a MiB.
var writers = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, level) // The level is valid.
	return writer
}}

// Compress packs a document, which may be given in parts. Equal documents give equal bytes.
func Compress(parts ...[]byte) []byte {
	var packed bytes.Buffer
	writer := writers.Get().(*gzip.Writer)
	defer writers.Put(writer)
	writer.Reset(&packed)
	for _, part := range parts {
		_, _ = writer.Write(part) // Writes to memory cannot fail.
	}
	_ = writer.Close()
	return packed.Bytes()
}

// Expand unpacks a document for read, which must read to the end: only there is damage noticed.
func Expand(packed []byte, read func(io.Reader) error) error {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return fmt.Errorf("not gzip: %w", err)
	}
	document := &io.LimitedReader{R: reader, N: MaxExpanded + 1}
	if err = read(document); document.N == 0 {
		return fmt.Errorf("larger than %d MiB when expanded", MaxExpanded>>20)
	}
	return err
}
