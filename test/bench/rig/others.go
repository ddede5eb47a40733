package rig

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/chokepoint-operator/chokepoint/test/bench/process"
)

// nginxConfig relays with upstream keep-alive and no access log. The default buffers would send large
// bodies through files or in 4 KiB steps, and so flatter us.
const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  client_body_buffer_size 128k;
  proxy_buffering off; proxy_buffer_size 64k; proxy_buffers 4 64k;
  keepalive_requests 1000000000;
  upstream mcp { server %s; keepalive 32; keepalive_requests 1000000000; }
  server {
    listen %s;
    location / { proxy_pass http://mcp; proxy_http_version 1.1; proxy_set_header Connection ""; }
  }
}
`

// StartNginx puts nginx before a URL with no path, on the measured core, and returns its own.
func (r *Rig) StartNginx(ctx context.Context, before string) (*process.Process, string, error) {
	r.relays++
	name := fmt.Sprint("nginx-", r.relays)
	address, dir := r.address(0, 2, 8080+r.relays), filepath.Join(r.Dir, name+".d")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, "", err
	}
	config := filepath.Join(dir, "nginx.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, nginxConfig, strings.TrimPrefix(before, "http://"), address), 0o600); err != nil {
		return nil, "", err
	}
	p, err := r.Run(ctx, name, accepts(address), process.Spec{
		Command: []string{"nginx", "-p", dir, "-c", config, "-e", "stderr"}, CPUs: r.Cores.Measured,
		Env: []string{"MALLOC_TRIM_THRESHOLD_=268435456", "MALLOC_MMAP_THRESHOLD_=1048576"}, // Or it pays page faults for each large body.
	})
	return p, "http://" + address, err
}

// StartValkey starts Valkey on the callers' core, and returns its URL.
func (r *Rig) StartValkey(ctx context.Context) (*process.Process, string, error) {
	address := r.address(0, 3, 6379)
	p, err := r.Run(ctx, "valkey", accepts(address), process.Spec{
		Command: []string{"valkey-server", "--bind", r.host(0, 3), "--dir", r.Dir, "--save", ""}, CPUs: r.Cores.Load,
	})
	return p, "redis://" + address, err
}

func accepts(address string) func() error {
	return func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
