package cluster

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/catalog"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

// Key turns <namespace>/<name> into an object's key.
func Key(id string) client.ObjectKey {
	namespace, name, _ := strings.Cut(id, "/")
	return client.ObjectKey{Namespace: namespace, Name: name}
}

// Part reads some objects. Parts that run together must fill different fields.
type Part func(context.Context, *inventory.Objects) error

// together reads parts at once. Of several errors it returns the first part's, the same each time.
func together(parts ...Part) Part {
	return func(ctx context.Context, objects *inventory.Objects) error {
		var reading sync.WaitGroup
		errs := make([]error, len(parts))
		for i, part := range parts {
			reading.Go(func() { errs[i] = part(ctx, objects) })
		}
		reading.Wait()
		return cmp.Or(errs...)
	}
}

// Load reads parts at once, and then the namespace labels that they depend on.
func (c *Client) Load(ctx context.Context, parts ...Part) (*inventory.Inventory, error) {
	var objects inventory.Objects
	if err := together(parts...)(ctx, &objects); err != nil {
		return nil, err
	}
	if err := c.readLabels(ctx, &objects); err != nil {
		return nil, err
	}
	return inventory.New(objects), nil
}

// Providers reads the IdentityProviders for a decision, and warns if it must be made without them.
func (c *Client) Providers() Part {
	return func(ctx context.Context, objects *inventory.Objects) error {
		err := c.ProvidersIfReadable()(ctx, objects)
		if objects.ProvidersUnknown {
			c.Warnf("you lack the permission to list identityproviders.chokepoint.dev, so blocked people are not taken into account")
		}
		return err
	}
}

// ProvidersIfReadable reads the IdentityProviders, which the users of one namespace often may not.
func (c *Client) ProvidersIfReadable() Part {
	return func(ctx context.Context, objects *inventory.Objects) error {
		var list v1alpha1.IdentityProviderList
		err := c.List(ctx, &list)
		if objects.ProvidersUnknown = apierrors.IsForbidden(err); objects.ProvidersUnknown {
			return nil
		}
		for i := range list.Items {
			objects.Providers = append(objects.Providers, &list.Items[i])
		}
		return err
	}
}

// Server reads one McpServer if it exists, its ToolReviews and its catalog.
func (c *Client) Server(id string) Part {
	return func(ctx context.Context, objects *inventory.Objects) (err error) {
		key, server := Key(id), &v1alpha1.McpServer{}
		if err = c.Get(ctx, key, server); err == nil {
			objects.Servers = append(objects.Servers, server)
		} else if !apierrors.IsNotFound(err) {
			return err
		}
		objects.Reviews, err = List[*v1alpha1.ToolReview](ctx, c, &v1alpha1.ToolReviewList{}, key.Namespace, client.MatchingFields{"spec.server": key.Name})
		if err != nil {
			return err
		}
		offered, err := c.Catalog(ctx, id)
		if apierrors.IsForbidden(err) {
			return nil // Status has the names and digests, which is enough for all but a review.
		}
		objects.Catalogs = map[string]*catalog.Catalog{id: offered}
		return err
	}
}

// ServerAndReview is Server, and the ToolReview of a name even if it is of another server, so that
// it is never overwritten unseen.
func (c *Client) ServerAndReview(id, name string) Part {
	return func(ctx context.Context, objects *inventory.Objects) error {
		if err := c.Server(id)(ctx, objects); err != nil {
			return err
		}
		review := &v1alpha1.ToolReview{}
		err := c.Get(ctx, client.ObjectKey{Namespace: Key(id).Namespace, Name: name}, review)
		if err == nil {
			objects.Put(review)
		}
		return client.IgnoreNotFound(err)
	}
}

// Catalog reads what a server's proxies have seen of it. It is empty until one has run.
func (c *Client) Catalog(ctx context.Context, id string) (*catalog.Catalog, error) {
	key := Key(id)
	key.Name = names.Catalog(key.Name)
	var stored corev1.ConfigMap
	if err := c.Get(ctx, key, &stored); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	return catalog.Decode(stored.BinaryData[catalog.Key])
}

// Agent reads one Agent if it exists, and its Delegations.
func (c *Client) Agent(id string) Part {
	return func(ctx context.Context, objects *inventory.Objects) (err error) {
		key, agent := Key(id), &v1alpha1.Agent{}
		if err := c.Get(ctx, key, agent); err != nil {
			return client.IgnoreNotFound(err)
		}
		objects.Agents = append(objects.Agents, agent)
		objects.Delegations, err = List[*v1alpha1.Delegation](ctx, c, &v1alpha1.DelegationList{}, key.Namespace, client.MatchingFields{"spec.agent": key.Name})
		return err
	}
}

// Servers reads the McpServers and ToolReviews of a namespace, or Everywhere.
func (c *Client) Servers(namespace string) Part {
	return together(func(ctx context.Context, objects *inventory.Objects) (err error) {
		objects.Servers, err = List[*v1alpha1.McpServer](ctx, c, &v1alpha1.McpServerList{}, namespace)
		return err
	}, func(ctx context.Context, objects *inventory.Objects) (err error) {
		objects.Reviews, err = List[*v1alpha1.ToolReview](ctx, c, &v1alpha1.ToolReviewList{}, namespace)
		return err
	})
}

// Agents reads the Agents and Delegations of a namespace, or Everywhere.
func (c *Client) Agents(namespace string) Part {
	return together(func(ctx context.Context, objects *inventory.Objects) (err error) {
		objects.Agents, err = List[*v1alpha1.Agent](ctx, c, &v1alpha1.AgentList{}, namespace)
		return err
	}, func(ctx context.Context, objects *inventory.Objects) (err error) {
		objects.Delegations, err = List[*v1alpha1.Delegation](ctx, c, &v1alpha1.DelegationList{}, namespace)
		return err
	})
}

// readLabels asks only if a selector needs them, since few users may read namespaces.
func (c *Client) readLabels(ctx context.Context, objects *inventory.Objects) error {
	selects := slices.ContainsFunc(objects.Servers, func(server *v1alpha1.McpServer) bool {
		return slices.ContainsFunc(server.Spec.SharedWith, func(share v1alpha1.Share) bool { return share.NamespaceSelector != nil }) &&
			slices.ContainsFunc(objects.Agents, func(agent *v1alpha1.Agent) bool { return agent.Namespace != server.Namespace })
	})
	if !selects {
		return nil
	}
	var list corev1.NamespaceList
	err := c.List(ctx, &list)
	if apierrors.IsForbidden(err) {
		c.Warnf("%s; a namespaceSelector may match more than is shown", Explain(err))
		return nil
	}
	objects.NamespaceLabels = map[string]map[string]string{}
	for i := range list.Items {
		objects.NamespaceLabels[list.Items[i].Name] = list.Items[i].Labels
	}
	return err
}

// ServersAndTheirAgents is Servers, and the Agents of every namespace that might reach one of them.
func (c *Client) ServersAndTheirAgents(namespace string) Part {
	return func(ctx context.Context, objects *inventory.Objects) error {
		if err := c.Servers(namespace)(ctx, objects); err != nil {
			return err
		}
		if slices.ContainsFunc(objects.Servers, func(server *v1alpha1.McpServer) bool { return len(server.Spec.SharedWith) > 0 }) {
			return c.Agents(Everywhere)(ctx, objects)
		}
		return c.Agents(namespace)(ctx, objects)
	}
}
