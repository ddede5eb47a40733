// Package demo is what `chokepoint dev` adds without --empty: an identity provider, a sample
// server, the resources that join them, and a short tour.
package demo

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/dev/issuer"
	"github.com/chokepoint-operator/chokepoint/internal/dev/issues"
	"github.com/chokepoint-operator/chokepoint/internal/dev/stack"
	"github.com/chokepoint-operator/chokepoint/internal/manifest"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

const (
	namespace    = "demo"
	serverName   = "issues"
	agentName    = "issues-agent"
	providerPath = "/demo"
)

//go:embed resources.yaml
var resources string

// Demo is the running demo.
type Demo struct {
	stack    *stack.Stack
	provider *issuer.Issuer
}

// Start runs the provider and the server until ctx ends, and applies the resources.
func Start(ctx context.Context, s *stack.Stack) (*Demo, error) {
	d := &Demo{stack: s}
	if err := d.serveProvider(); err != nil {
		return nil, fmt.Errorf("starting the demo identity provider: %w", err)
	}
	serverURL, err := d.serveIssues(ctx)
	if err != nil {
		return nil, fmt.Errorf("starting the sample server: %w", err)
	}
	filled := strings.NewReplacer("$ISSUER", d.provider.URL, "$SERVER", serverURL).Replace(resources)
	objects, err := manifest.Parse("the demo's resources", []byte(filled))
	if err != nil {
		return nil, err
	}
	return d, s.Apply(ctx, namespace, objects)
}

func (d *Demo) serveProvider() error {
	pem, _, err := keyutil.LoadOrGenerateKeyFile(d.stack.Path("demo-provider.key"))
	if err != nil {
		return err
	}
	key, err := keyutil.ParsePrivateKeyPEM(pem)
	if err != nil {
		return err
	}
	if d.provider, err = issuer.New(d.stack.Origin+providerPath, key); err != nil {
		return err
	}
	d.provider.Mux.HandleFunc(providerPath+"/token", d.serveToken)
	d.stack.Handle(providerPath+"/", d.provider.Mux)
	return nil
}

// serveToken signs anyone in.
func (d *Demo) serveToken(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 64<<10)
	user := r.FormValue("user")
	if user == "" {
		http.Error(w, "Name a person, and any groups: ?user=alice&group=oncall", http.StatusBadRequest)
		return
	}
	signed, err := d.provider.Sign(issuer.Person(user, r.Form["group"]...))
	if err != nil {
		http.Error(w, "Names must be UTF-8.", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, signed+"\n") //nolint:gosec // A JWT is base64, whatever it holds.
}

func (d *Demo) serveIssues(ctx context.Context) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	url := "http://" + listener.Addr().String() + "/mcp"
	identity := names.Server{Namespace: namespace, Environment: v1alpha1.DefaultEnvironment, Name: serverName}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: issues.Handler(ctx, v1alpha1.UpstreamToken{
		Issuer: identity.UpstreamIssuer(d.stack.Origin), JWKSURL: identity.UpstreamJWKSURL(d.stack.Origin), Audience: url,
	})}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go server.Serve(listener) //nolint:errcheck // It ends by Close.
	return url, nil
}
