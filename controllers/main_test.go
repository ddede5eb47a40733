package controllers_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/chokepoint-operator/chokepoint/controllers"
	"github.com/chokepoint-operator/chokepoint/test/apiserver"
)

const origin = "https://chokepoint.example.com"

var (
	controlPlane *envtest.Environment
	admin        client.Client
	roles        []*unstructured.Unstructured
	installs     atomic.Int32
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // The tests mostly wait.
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	apiserver.Main(m, func(env *envtest.Environment) (err error) {
		controlPlane = env
		env.Config.QPS, env.Config.WarningHandler = -1, rest.NoWarnings{}
		if admin, err = client.New(env.Config, client.Options{Scheme: controllers.ManagerOptions(controllers.Config{}).Scheme}); err != nil {
			return err
		}
		generated, err := os.ReadFile("../config/rbac/role.yaml")
		if err != nil {
			return err
		}
		roles, err = parseObjects(string(generated))
		return err
	})
}

func parseObjects(documents string) (objects []*unstructured.Unstructured, err error) {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(documents))
	for {
		var content map[string]any
		if err := decoder.Decode(&content); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if content != nil {
			objects = append(objects, &unstructured.Unstructured{Object: content})
		}
	}
}

// install is an operator of a test's own. It watches the namespaces home and other, and has only the
// rights that config/rbac gives it there.
type install struct {
	testing.TB
	ctx                 context.Context
	config              controllers.Config
	home, other, system string
	stop                func()

	mutex  sync.Mutex
	writes []string
	logs   bytes.Buffer
	// intercept, if set, sees each of the operator's writes first, and may answer it.
	intercept atomic.Pointer[func(*http.Request) *http.Response]
}

func newInstall(t testing.TB, adjust ...func(*controllers.Config)) *install {
	name := fmt.Sprintf("test-%d", installs.Add(1))
	in := &install{TB: t, ctx: t.Context(), home: name, other: name + "-other", system: name + "-system", stop: func() {}}
	in.config = controllers.DefaultConfig()
	in.config.Origin, in.config.TokenServiceURL, in.config.Image = origin, origin, "chokepoint:test"
	in.config.Namespace, in.config.StateNamespace, in.config.WatchNamespaces = in.system, in.system, []string{in.home, in.other}
	in.config.LeaderElection, in.config.TLS.Enabled = false, false
	for _, change := range adjust {
		change(&in.config)
	}
	for _, namespace := range []string{in.home, in.other, in.system} {
		in.create(&corev1.Namespace{Name: namespace})
	}
	in.grantRoles()
	t.Cleanup(func() {
		if in.stop(); t.Failed() {
			t.Log(in.log())
		}
	})
	return in
}

func start(t testing.TB, adjust ...func(*controllers.Config)) *install {
	in := newInstall(t, adjust...)
	in.restart()
	return in
}

func (in *install) grantRoles() {
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: in.system}}
	for _, role := range roles {
		role = role.DeepCopy()
		namespaces := []string{""}
		if role.GetKind() == "Role" {
			role.SetNamespace(in.system)
			namespaces = []string{in.system}
		} else if role.GetName() == "chokepoint-operator" && len(in.config.WatchNamespaces) > 0 {
			namespaces = append([]string{in.system}, in.config.WatchNamespaces...)
		}
		reference := rbacv1.RoleRef{Kind: role.GetKind(), Name: role.GetName()}
		require.NoError(in, client.IgnoreAlreadyExists(admin.Create(in.ctx, role)))
		for _, namespace := range namespaces {
			metadata := metav1.ObjectMeta{Namespace: namespace, Name: in.home + "-" + reference.Name}
			if namespace == "" {
				in.create(&rbacv1.ClusterRoleBinding{ObjectMeta: metadata, RoleRef: reference, Subjects: subjects})
			} else {
				in.create(&rbacv1.RoleBinding{ObjectMeta: metadata, RoleRef: reference, Subjects: subjects})
			}
		}
	}
}

// restart starts a new operator, which remembers nothing.
func (in *install) restart() {
	in.stop()
	kube := rest.CopyConfig(controlPlane.Config)
	kube.Impersonate.UserName = in.system
	kube.Wrap(func(next http.RoundTripper) http.RoundTripper { return &writeRecorder{in, next} })
	options := controllers.ManagerOptions(in.config)
	options.Logger = logr.FromSlogHandler(slog.NewTextHandler(in, nil))
	options.Controller.Logger = options.Logger
	mgr, err := manager.New(kube, options)
	require.NoError(in, err)
	require.NoError(in, controllers.Setup(mgr, in.config))

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- mgr.Start(ctx) }()
	in.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(in, <-done)
	})
}

type writeRecorder struct {
	*install
	next http.RoundTripper
}

func (w *writeRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return w.next.RoundTrip(request)
	}
	w.mutex.Lock()
	w.writes = append(w.writes, request.Method+" "+request.URL.Path)
	w.mutex.Unlock()
	if intercept := w.intercept.Load(); intercept != nil {
		if response := (*intercept)(request); response != nil {
			return response, nil
		}
	}
	return w.next.RoundTrip(request)
}

// refuseWrites answers the operator's writes to some paths as an admission policy would.
func (in *install) refuseWrites(pathPart string) {
	in.intercept.Store(new(func(request *http.Request) *http.Response {
		if !strings.Contains(request.Method+" "+request.URL.Path, pathPart) {
			return nil
		}
		return &http.Response{StatusCode: http.StatusForbidden, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(
			`{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Forbidden","code":403,"message":"denied by a webhook"}`))}
	}))
}

// holdWrites keeps the operator's writes to an object waiting until release is called.
func (in *install) holdWrites(name string) (release func()) {
	held, release := context.WithCancel(in.ctx)
	in.intercept.Store(new(func(request *http.Request) *http.Response {
		if strings.HasSuffix(request.URL.Path, name) {
			<-held.Done()
		}
		return nil
	}))
	return release
}

// Write takes the operator's log.
func (in *install) Write(line []byte) (int, error) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	return in.logs.Write(line)
}

func (in *install) log() string {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	return in.logs.String()
}

// takeWrites returns the write requests since the last call.
func (in *install) takeWrites() []string {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	writes := in.writes
	in.writes = nil
	return writes
}

// settle waits until the operator has gone quiet, and returns what it wrote until then.
func (in *install) settle() (writes []string) {
	quietPolls := 0
	in.eventually("the operator to stop writing", func() bool {
		latest := in.takeWrites()
		if writes = append(writes, latest...); len(latest) > 0 {
			quietPolls = 0
		}
		quietPolls++
		return quietPolls > 60
	})
	return writes
}

func (in *install) eventually(what string, holds func() bool) {
	in.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(25 * time.Millisecond) {
		require.True(in, time.Now().Before(deadline), "waiting for "+what)
	}
}

func matching(writes []string, part string) []string {
	return slices.DeleteFunc(slices.Clone(writes), func(write string) bool { return !strings.Contains(write, part) })
}
