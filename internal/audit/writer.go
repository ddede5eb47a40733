package audit

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"sync"
	"time"
)

// Lines are gathered this long, or up to this size, to save a system call on each request. A pipe
// takes 64 KiB without waiting for its reader.
const (
	flushDelay = 20 * time.Millisecond
	flushSize  = 60 << 10
)

// lineWriter writes whole lines. If the output blocks, so do requests: none goes unaudited.
type lineWriter struct {
	out     io.Writer
	onError func(error)

	mu      sync.Mutex
	buffer  bytes.Buffer
	encoder *jsontext.Encoder
	timer   *time.Timer
}

func newLineWriter(out io.Writer, onError func(error)) *lineWriter {
	w := &lineWriter{out: out, onError: onError}
	w.encoder = jsontext.NewEncoder(&w.buffer, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	w.timer = time.AfterFunc(flushDelay, w.flush)
	return w
}

func (w *lineWriter) write(line *Line) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.buffer.Len() == 0 {
		w.timer.Reset(flushDelay)
	}
	if err := json.MarshalEncode(w.encoder, line); err != nil {
		w.onError(err)
	}
	if w.buffer.Len() >= flushSize {
		w.flushLocked()
	}
}

func (w *lineWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flushLocked()
}

func (w *lineWriter) flushLocked() {
	if _, err := w.buffer.WriteTo(w.out); err != nil {
		w.buffer.Reset()
		w.onError(err)
	}
}
