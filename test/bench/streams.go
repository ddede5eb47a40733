package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chokepoint-operator/chokepoint/test/bench/load"
	"github.com/chokepoint-operator/chokepoint/test/bench/process"
	"github.com/chokepoint-operator/chokepoint/test/bench/report"
	"github.com/chokepoint-operator/chokepoint/test/bench/upstream"
)

const openStreams = 5000

// streams holds a standing stream open for each of many people, through the router and one proxy.
func (b *bench) streams(ctx context.Context) error {
	ctx, closeStreams := context.WithCancel(ctx)
	defer closeStreams()
	server := inWorkspace(defaultServer)
	r, network, err := b.startWorkspace(ctx, "streams", server)
	if err != nil {
		return err
	}
	defer r.Close()
	token, err := r.AccessToken(ctx, server, person, "")
	if err != nil {
		return err
	}
	_, err = awaitAnswer(ctx, toolCall(&upstream.Small, token), network.Routed(server))
	tokens, crowdErr := r.Crowd(ctx, token, openStreams)
	processes := []process.PID{network.TokenService.PID, network.Proxies[server].PID}
	before, memoryErr := residentMiB(processes)
	if err := errors.Join(err, crowdErr, memoryErr); err != nil {
		return err
	}

	var opening errgroup.Group
	opening.SetLimit(connections)
	ended := make(chan error, openStreams)
	for _, token := range tokens {
		opening.Go(func() error { return holdStream(ctx, network.Routed(server), token, ended) })
	}
	if err := opening.Wait(); err != nil {
		return err
	}

	const window = 10 * time.Second // A proxy compares each stream's tools that often.
	cpuBefore, err := cpuTimes(processes)
	select {
	case err := <-ended:
		return errors.Join(errors.New("a stream ended early"), err)
	case <-time.After(window):
	}
	cpuAfter, cpuErr := cpuTimes(processes)
	after, memoryErr := residentMiB(processes)
	if err := errors.Join(err, cpuErr, memoryErr); err != nil {
		return err
	}
	table := report.NewTable(fmt.Sprintf("%d open streams", openStreams), "Process", "MiB before", "MiB with them", "KiB a stream", "Millicores to hold them")
	for i, name := range []string{"token service", "proxy"} {
		table.Add(name, before[i], after[i], (after[i]-before[i])*1024/openStreams, (cpuAfter[i]-cpuBefore[i]).Seconds()*1e3/window.Seconds())
	}
	table.Print(os.Stdout)
	return nil
}

func residentMiB(processes []process.PID) (sizes []float64, err error) {
	sizes = make([]float64, len(processes))
	for i := 0; i < len(processes) && err == nil; i++ {
		sizes[i], err = processes[i].ResidentMiB()
	}
	return sizes, err
}

// holdStream returns once the server's first event has come through, and reports the stream's end.
func holdStream(ctx context.Context, to load.Endpoint, token string, ended chan<- error) error {
	conn, err := to.Dial()
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(3 * time.Minute)) // A closed connection fails below.
	fmt.Fprintf(conn, "%sAccept: text/event-stream\r\nAuthorization: Bearer %s\r\n\r\n", to.Head(http.MethodGet), token)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // The connection is closed.
	if err != nil {
		return err
	}
	for lines := bufio.NewScanner(response.Body); !strings.Contains(lines.Text(), upstream.Connected); {
		if !lines.Scan() {
			return errors.Join(fmt.Errorf("a stream with status %d had no event", response.StatusCode), lines.Err())
		}
	}
	go func() {
		_, err := io.Copy(io.Discard, response.Body)
		ended <- err
	}()
	return nil
}
