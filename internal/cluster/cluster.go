// Package cluster reads and saves Chokepoint's objects for the CLI, with its user's own permissions.
package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

// Everywhere stands for every namespace that the user can read.
const Everywhere = ""

const parallelRequests = 16

// Client is a connection to a cluster.
type Client struct {
	client.Client
	Config *rest.Config
	// known are namespaces to try for a user who may not list them.
	known []string
	warn  func(string)
	// warned keeps each warning to once, though a command may ask again and again.
	warned sync.Map
}

// New connects. warn is told what could not be read, where a command can do without it.
func New(config *rest.Config, knownNamespaces []string, warn func(string)) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, v1alpha1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	// With no logger, controller-runtime prints a stack trace in a process that is 30 seconds old.
	silent := logr.FromSlogHandler(slog.DiscardHandler)
	connection, err := client.New(config, client.Options{Scheme: scheme, Log: silent, FieldOwner: "chokepoint-cli"})
	return &Client{Client: connection, Config: config, known: knownNamespaces, warn: warn}, err
}

// Warnf passes a warning on, once.
func (c *Client) Warnf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if _, repeated := c.warned.LoadOrStore(text, true); !repeated {
		c.warn(text)
	}
}

var rbacDenial = regexp.MustCompile(`User "(.*)" cannot (\w+) resource "([^"]+)" in API group "([^"]*)" (?:in the namespace "([^"]+)"|at the cluster scope)`)

// Explain puts an error of the API server in the user's terms, naming a missing permission.
func Explain(err error) string {
	if meta.IsNoMatchError(err) {
		return "Chokepoint is not installed in this cluster: it has no " + v1alpha1.GroupVersion.String() + " API"
	}
	match := rbacDenial.FindStringSubmatch(err.Error())
	if match == nil || !apierrors.IsForbidden(err) {
		return err.Error()
	}
	where := "cluster-wide"
	if match[5] != "" {
		where = "in the namespace " + match[5]
	}
	return fmt.Sprintf("%s lacks the permission to %s %s %s", match[1], match[2], schema.GroupResource{Group: match[4], Resource: match[3]}, where)
}

// List returns the objects in a namespace, or Everywhere. For a user who may not list cluster-wide
// it tries each namespace, and fails only if none can be read.
func List[T client.Object](ctx context.Context, c *Client, list client.ObjectList, namespace string, options ...client.ListOption) ([]T, error) {
	listIn := func(namespace string) (items []T, err error) {
		page := list.DeepCopyObject().(client.ObjectList)
		if err := c.List(ctx, page, append(slices.Clip(options), client.InNamespace(namespace))...); err != nil {
			return nil, err
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			items = append(items, item.(T))
			return nil
		})
		return items, err
	}
	all, denial := listIn(namespace)
	if namespace != Everywhere || !apierrors.IsForbidden(denial) {
		return all, denial
	}

	var group errgroup.Group
	var mu sync.Mutex
	var readable []string
	group.SetLimit(parallelRequests)
	for _, namespace := range c.namespaces(ctx) {
		group.Go(func() error {
			items, err := listIn(namespace)
			if apierrors.IsForbidden(err) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			all, readable = append(all, items...), append(readable, namespace)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if len(readable) == 0 {
		return nil, denial
	}
	slices.Sort(readable)
	c.Warnf("%s; looked only in %s", Explain(denial), strings.Join(readable, ", "))
	return all, nil
}

func (c *Client) namespaces(ctx context.Context) []string {
	found := slices.Clone(c.known)
	var list corev1.NamespaceList
	_ = c.List(ctx, &list) // Without this permission, the known ones are all that can be tried.
	for i := range list.Items {
		found = append(found, list.Items[i].Name)
	}
	slices.Sort(found)
	return slices.Compact(found)
}
