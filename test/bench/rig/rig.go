// Package rig installs Chokepoint on loopback: a real API server, the shipped programs as
// processes, an identity provider and an MCP server.
package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/controlplane"
	"github.com/chokepoint-operator/chokepoint/internal/dev/issuer"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/test/bench/process"
	"github.com/chokepoint-operator/chokepoint/test/bench/upstream"
)

func init() { utilruntime.Must(v1alpha1.AddToScheme(scheme.Scheme)) }

// Options are the same for every Rig of a run.
type Options struct {
	// Programs is the directory of the shipped programs, and Scratch takes a directory for each Rig.
	Programs, Scratch string
	Cores             process.Cores
	// UpstreamPort and IssuerPort are on 127.0.0.1. Zero picks a free one.
	UpstreamPort, IssuerPort int
}

// Rig is one installation.
type Rig struct {
	Options
	Dir, Kubeconfig string
	Client          client.WithWatch
	// Origin is the address of the first Network's token service, and Upstream the MCP server's, with no path.
	Origin, Upstream string
	Operator         *process.Process
	APIServer, Etcd  process.PID

	plane  *controlplane.Plane
	issuer *issuer.Issuer
	// block is the second byte of this installation's loopback addresses.
	block, networks, relays int
	closers                 []func()
}

// lastBlock starts at random, so that two runs on one machine keep apart.
var lastBlock = rand.IntN(250)

// Start installs Chokepoint, with no token service yet. The caller must Close the Rig.
func Start(ctx context.Context, name string, options Options) (*Rig, error) {
	ctx, cancel := context.WithCancel(ctx)
	lastBlock = lastBlock%250 + 1
	r := &Rig{Options: options, Dir: filepath.Join(options.Scratch, name), block: lastBlock, closers: []func(){cancel}}
	r.Origin = "http://" + r.address(1, 1, names.ServePort)
	for _, step := range []func(context.Context) error{r.startPlane, r.startUpstream, r.startIssuer, r.reportDeployments, r.StartOperator} {
		if err := step(ctx); err != nil {
			r.Close()
			return nil, err
		}
	}
	return r, nil
}

// Close ends everything that the Rig started.
func (r *Rig) Close() {
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
}

func (r *Rig) host(network, host int) string {
	return fmt.Sprintf("127.%d.%d.%d", r.block, network, host)
}

func (r *Rig) address(network, host, port int) string {
	return net.JoinHostPort(r.host(network, host), strconv.Itoa(port))
}

func (r *Rig) startPlane(ctx context.Context) (err error) {
	if r.plane, err = controlplane.Start(ctx, r.Dir, nil, os.Stderr); err != nil {
		return err
	}
	r.closers = append(r.closers, func() { _ = r.plane.Stop() })
	children, err := process.Children()
	r.APIServer, r.Etcd = children["kube-apiserver"], children["etcd"]
	r.Kubeconfig = filepath.Join(r.Dir, "kubeconfig")
	if err := errors.Join(err, os.WriteFile(r.Kubeconfig, r.plane.KubeConfig, 0o600)); err != nil {
		return err
	}
	if r.Client, err = client.NewWithWatch(r.plane.Config, client.Options{}); err != nil {
		return err
	}
	account := &corev1.ServiceAccount{ObjectMeta: meta(Key{Namespace: names.DefaultSystemNamespace, Name: names.TokenService})}
	return errors.Join(r.Create(ctx, Namespace(names.DefaultSystemNamespace), Namespace(names.DefaultStateNamespace)), r.Create(ctx, account))
}

func listen(port int) (listener net.Listener, url string, err error) {
	if listener, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err != nil {
		return nil, "", err
	}
	return listener, "http://" + listener.Addr().String(), nil
}

func (r *Rig) startUpstream(ctx context.Context) (err error) {
	r.Upstream, err = StartUpstream(ctx, r.UpstreamPort)
	return err
}

// StartUpstream runs the MCP server until ctx ends, and returns its URL with no path.
func StartUpstream(ctx context.Context, port int) (string, error) {
	listener, url, err := listen(port)
	if err == nil {
		go upstream.Serve(ctx, listener) //nolint:errcheck // Calls to it fail.
	}
	return url, err
}

// StartOperator starts the operator, in place of any that runs.
func (r *Rig) StartOperator(ctx context.Context) (err error) {
	if r.Operator != nil {
		r.Operator.Stop()
	}
	config := filepath.Join(r.Dir, "operator.yaml")
	settings := fmt.Appendf(nil, "{origin: %q, image: bench, leaderElection: false, tls: {enabled: false}}", r.Origin)
	if err := os.WriteFile(config, settings, 0o600); err != nil {
		return err
	}
	admin := r.address(0, 1, names.AdminPort)
	r.Operator, err = r.Run(ctx, "operator", Answers("http://"+admin+"/readyz"), process.Spec{
		Command: []string{r.Program("operator"), "--config", config, "--kubeconfig", r.Kubeconfig, "--admin-listen", admin},
		CPUs:    r.Cores.All,
	})
	return err
}

// Kubectl is the path of the kubectl that came with the API server.
func (r *Rig) Kubectl() string { return r.plane.ControlPlane.KubectlPath }

// Program is the path of a shipped program.
func (o Options) Program(name string) string { return filepath.Join(o.Programs, name) }

// Run starts a program that ends with the Rig, and waits until it is ready.
func (r *Rig) Run(ctx context.Context, name string, ready func() error, spec process.Spec) (*process.Process, error) {
	spec.Output = filepath.Join(r.Dir, name)
	p, err := process.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	r.closers = append(r.closers, p.Stop)
	return p, p.Await(ctx, ready)
}

// Answers is a check that a URL gives 200.
func Answers(url string) func() error {
	return func() error {
		_, err := read(http.Get(url)) //nolint:bodyclose // read does.
		return err
	}
}

func read(response *http.Response, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %d: %.300s", response.Request.URL, response.StatusCode, body)
	}
	return body, err
}
