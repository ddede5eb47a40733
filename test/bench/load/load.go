// Package load sends HTTP requests over a fixed set of connections, and checks every reply. It
// writes prepared bytes, so that it costs less than the fastest proxy that it measures.
package load

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"
)

const replyTimeout = 30 * time.Second

// Script is a numbered series of requests. All connections share it.
type Script interface {
	// Request appends the bytes of a request.
	Request(buffer []byte, number int) []byte
	// Check fails unless reply is the right answer to that request.
	Check(reply *fasthttp.Response, number int) error
}

// Endpoint is where requests go.
type Endpoint struct {
	URL string
	TLS *tls.Config
}

// Job is a source of load. Its numbering carries on from one Pool to the next.
type Job struct {
	Endpoint
	Script Script
	sent   atomic.Int64
}

// Limit ends a run after Duration or Count, whichever of them is set and comes first.
type Limit struct {
	Duration time.Duration
	Count    int
	// Rate is requests a second over all connections. Zero sends as fast as replies come.
	Rate int
}

// Result is what the callers saw.
type Result struct {
	Elapsed   time.Duration
	Latencies []time.Duration
}

// Pool is a set of open connections.
type Pool struct {
	job     *Job
	callers []*caller
}

type caller struct {
	conn    net.Conn
	reader  *bufio.Reader
	script  Script
	request []byte
	reply   fasthttp.Response
}

// Open connects.
func (j *Job) Open(connections int) (*Pool, error) {
	pool := &Pool{job: j}
	for range connections {
		conn, err := j.Dial()
		if err != nil {
			pool.Close()
			return nil, err
		}
		c := &caller{conn: conn, reader: bufio.NewReaderSize(conn, 16<<10), script: j.Script}
		c.reply.KeepBodyBuffer = true // After rows of small replies, fasthttp's pool would drop each large buffer.
		pool.callers = append(pool.callers, c)
	}
	return pool, nil
}

// Once sends one request on a connection of its own.
func (j *Job) Once(ctx context.Context) error {
	pool, err := j.Open(1)
	if err != nil {
		return err
	}
	defer pool.Close()
	_, err = pool.Run(ctx, Limit{Count: 1})
	return err
}

// Dial opens a connection.
func (e Endpoint) Dial() (net.Conn, error) {
	location, err := url.Parse(e.URL)
	if err != nil {
		return nil, err
	}
	if location.Scheme == "https" {
		return tls.Dial("tcp", location.Host, e.TLS)
	}
	return net.Dial("tcp", location.Host)
}

// Head starts a request. The caller adds headers, and the empty line.
func (e Endpoint) Head(method string) string {
	location, _ := url.Parse(e.URL) // Dial reports a bad one.
	return method + " " + location.RequestURI() + " HTTP/1.1\r\nHost: " + location.Host + "\r\nUser-Agent: chokepoint-bench\r\n"
}

// Close disconnects.
func (p *Pool) Close() {
	for _, c := range p.callers {
		_ = c.conn.Close()
	}
}

// Run sends requests until the limit, or the first wrong reply.
func (p *Pool) Run(ctx context.Context, limit Limit) (Result, error) {
	var turns atomic.Int64
	latencies := make([][]time.Duration, len(p.callers))
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for i, c := range p.callers {
		group.Go(func() error {
			for ctx.Err() == nil {
				turn := int(turns.Add(1)) - 1
				due := time.Since(start)
				if limit.Rate > 0 {
					due = max(due, time.Duration(turn)*time.Second/time.Duration(limit.Rate))
				}
				if limit.Count > 0 && turn >= limit.Count || limit.Duration > 0 && turn > 0 && due >= limit.Duration {
					return nil
				}
				time.Sleep(due - time.Since(start))
				latency, err := c.call(int(p.job.sent.Add(1))-1, time.Now())
				if err != nil {
					return err
				}
				latencies[i] = append(latencies[i], latency)
			}
			return context.Cause(ctx)
		})
	}
	err := group.Wait()
	return Result{Elapsed: time.Since(start), Latencies: slices.Concat(latencies...)}, err
}

// Repeat times work that needs no connection.
func Repeat(work func() error, duration time.Duration) (result Result, err error) {
	for start := time.Now(); result.Elapsed < duration && err == nil; {
		before := result.Elapsed
		err = work()
		result.Elapsed = time.Since(start)
		result.Latencies = append(result.Latencies, result.Elapsed-before)
	}
	return result, err
}

func (c *caller) call(number int, sent time.Time) (time.Duration, error) {
	c.request = c.script.Request(c.request[:0], number)
	_ = c.conn.SetDeadline(sent.Add(replyTimeout)) // A closed connection fails the write.
	if _, err := c.conn.Write(c.request); err != nil {
		return 0, err
	}
	if err := c.reply.Read(c.reader); err != nil {
		return 0, err
	}
	return time.Since(sent), c.script.Check(&c.reply, number)
}
