package rig

import (
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/test/bench/load"
	"github.com/chokepoint-operator/chokepoint/test/bench/process"
)

const tokenServiceHost = names.TokenService + "." + names.DefaultSystemNamespace + ".svc"

// Network is one token service and the proxies behind it, all on the measured core. They find each
// other by their Services' names, as in a cluster: each name has a loopback address in a hosts file.
type Network struct {
	TokenService *process.Process
	Proxies      map[Key]*process.Process

	rig        *Rig
	number     int
	hosts      map[string]string
	hostsFile  string
	clientTLS  *tls.Config
	serveFlags []string
}

// NetworkOptions say what a Network runs.
type NetworkOptions struct {
	Servers           []Key
	TLS               bool
	TokenServiceFlags []string
}

func identify(server Key) names.Server {
	return names.Server{Namespace: server.Namespace, Environment: v1alpha1.DefaultEnvironment, Name: server.Name}
}

// StartNetwork returns once its programs are ready.
func (r *Rig) StartNetwork(ctx context.Context, options NetworkOptions) (n *Network, err error) {
	r.networks++
	n = &Network{rig: r, number: r.networks, Proxies: map[Key]*process.Process{}, hosts: map[string]string{tokenServiceHost: r.host(r.networks, 1)}}
	for i, server := range options.Servers {
		n.hosts[identify(server).ProxyHost()] = r.host(n.number, 2+i)
	}
	if err := n.writeHosts(); err != nil {
		return nil, err
	}
	if options.TLS {
		if err := n.issueCertificate(); err != nil {
			return nil, err
		}
	}
	if n.TokenService, err = n.start(ctx, "token-service", tokenServiceHost, append([]string{"--origin", r.Origin}, options.TokenServiceFlags...)...); err != nil {
		return nil, err
	}
	for _, server := range options.Servers {
		if n.Proxies[server], err = n.start(ctx, "proxy", identify(server).ProxyHost(), "--namespace", server.Namespace, "--server", server.Name); err != nil {
			return nil, err
		}
	}
	return n, nil
}

func (n *Network) writeHosts() error {
	var lines []byte
	for name, address := range n.hosts {
		lines = fmt.Appendf(lines, "%s %s\n", address, name)
	}
	n.hostsFile = filepath.Join(n.rig.Dir, fmt.Sprintf("hosts-%d", n.number))
	return os.WriteFile(n.hostsFile, lines, 0o600)
}

// issueCertificate makes one self-signed certificate for all of the names.
func (n *Network) issueCertificate() error {
	key := token.NewKey().Key.(*ecdsa.PrivateKey)
	template := &x509.Certificate{NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour)}
	for name, address := range n.hosts {
		template.DNSNames, template.IPAddresses = append(template.DNSNames, name), append(template.IPAddresses, net.ParseIP(address))
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	n.clientTLS = &tls.Config{RootCAs: x509.NewCertPool()}
	n.clientTLS.RootCAs.AppendCertsFromPEM(certificate)

	dir := filepath.Join(n.rig.Dir, fmt.Sprintf("tls-%d", n.number))
	n.serveFlags = []string{"--tls-dir", dir}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return errors.Join(err, keyutil.WriteKey(filepath.Join(dir, "tls.key"), keyPEM),
		os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600), os.WriteFile(filepath.Join(dir, "ca.crt"), certificate, 0o600))
}

func (n *Network) start(ctx context.Context, program, host string, flags ...string) (*process.Process, error) {
	admin := n.address(host, names.AdminPort)
	command := []string{n.rig.Program(program), "--kubeconfig", n.rig.Kubeconfig, "--listen", n.address(host, names.ServePort), "--admin-listen", admin}
	return n.rig.Run(ctx, fmt.Sprintf("%d-%s", n.number, host), Answers("http://"+admin+"/readyz"), process.Spec{
		Command: append(append(command, n.serveFlags...), flags...),
		Env:     []string{"GOMAXPROCS=1"}, CPUs: n.rig.Cores.Measured, Hosts: n.hostsFile,
	})
}

func (n *Network) address(host string, port int) string {
	return net.JoinHostPort(n.hosts[host], strconv.Itoa(port))
}

func (n *Network) endpoint(host, path string) load.Endpoint {
	scheme := "http://"
	if n.clientTLS != nil {
		scheme = "https://"
	}
	return load.Endpoint{URL: scheme + n.address(host, names.ServePort) + path, TLS: n.clientTLS}
}

// Routed is a server's address at the token service.
func (n *Network) Routed(server Key) load.Endpoint {
	return n.endpoint(tokenServiceHost, identify(server).URL(""))
}

// Direct is the address of a server's proxy, which takes tokens narrowed to Resource.
func (n *Network) Direct(server Key) load.Endpoint {
	return n.endpoint(identify(server).ProxyHost(), names.ProxyPath)
}

// TokenEndpoint takes exchanges.
func (n *Network) TokenEndpoint() load.Endpoint { return n.endpoint(tokenServiceHost, names.TokenPath) }

// Resource is a server's published URL.
func (r *Rig) Resource(server Key) string { return identify(server).URL(r.Origin) }
