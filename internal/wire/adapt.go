package wire

import (
	"bytes"
	"io"
	"net/http"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"
)

// ServeHTTP answers with a net/http handler, whose reply is sent whole once it returns. body is
// what ReadBody gave.
func (x *Exchange) ServeHTTP(handler http.Handler, body []byte) {
	// The conversion shares memory with its source, and a handler may keep what it reads.
	source := new(fasthttp.RequestCtx)
	source.Init2(x.conn, nil, false)
	x.HTTP.Request.Header.CopyTo(&source.Request.Header)
	var request http.Request
	if err := fasthttpadaptor.ConvertRequest(source, &request, true); err != nil {
		x.HTTP.Error("Bad request.\n", http.StatusBadRequest)
		return
	}
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(bytes.Clone(body))), int64(len(body))

	writer := responseWriter{http: x.HTTP, header: http.Header{"X-Content-Type-Options": {"nosniff"}}}
	handler.ServeHTTP(&writer, request.WithContext(x.Context()))
	for name, values := range writer.header {
		for _, value := range values {
			x.HTTP.Response.Header.Add(name, value)
		}
	}
}

type responseWriter struct {
	http   *fasthttp.RequestCtx
	header http.Header
}

func (w *responseWriter) Header() http.Header         { return w.header }
func (w *responseWriter) WriteHeader(status int)      { w.http.SetStatusCode(status) }
func (w *responseWriter) Write(p []byte) (int, error) { return w.http.Write(p) }
