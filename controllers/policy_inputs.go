package controllers

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

func (o *operator) policyInputs(ctx context.Context, server *v1alpha1.McpServer) (inputs policy.Inputs, err error) {
	inputs = policy.Inputs{Server: server, NamespaceLabels: map[string]map[string]string{}}
	if inputs.Providers, err = o.providers(ctx); err != nil {
		return inputs, err
	}
	if inputs.Reviews, err = o.reviewsOf(ctx, server); err != nil {
		return inputs, err
	}
	if inputs.Members, err = o.membersOf(ctx, server); err != nil || !selectsNamespaces(server) {
		return inputs, err
	}
	for _, member := range inputs.Members {
		if namespace := member.Agent.Namespace; inputs.NamespaceLabels[namespace] == nil {
			if inputs.NamespaceLabels[namespace], err = o.namespaceLabels(ctx, namespace); err != nil {
				return inputs, err
			}
		}
	}
	return inputs, nil
}

// objectsOf returns the objects in inputs, but for those of the members that other also has.
func objectsOf(inputs, other policy.Inputs) map[types.UID]client.Object {
	objects := map[types.UID]client.Object{}
	if inputs.Server == nil {
		return objects
	}
	addByUID(objects, inputs.Server)
	addByUID(objects, inputs.Providers...)
	addByUID(objects, inputs.Reviews...)
	shared := sets.New(other.Members...)
	for _, member := range inputs.Members {
		if !shared.Has(member) {
			addByUID(objects, member.Agent)
			addByUID(objects, member.Delegations...)
		}
	}
	return objects
}

func addByUID[P client.Object](objects map[types.UID]client.Object, more ...P) {
	for _, object := range more {
		objects[object.GetUID()] = object
	}
}

// inputChanges is how a policy's inputs differ from those of the one before.
type inputChanges struct {
	// read are those that were read anew, of which changed are new or differ from the earlier.
	read, earlier    map[types.UID]client.Object
	changed, removed []client.Object
}

func changesBetween(was, is policy.Inputs) inputChanges {
	changes := inputChanges{read: objectsOf(is, was), earlier: objectsOf(was, is)}
	for uid, object := range changes.read {
		if earlier := changes.earlier[uid]; earlier == nil || !sameInput(earlier, object) {
			changes.changed = append(changes.changed, object)
		}
	}
	for uid, object := range changes.earlier {
		if changes.read[uid] == nil {
			changes.removed = append(changes.removed, object)
		}
	}
	return changes
}

// revocations are the changes for a notice. It leaves out the server, and what a sync or the end of an
// Agent brings by the thousand: new Agents and Delegations, edits, and that Agent's Delegations.
func (c inputChanges) revocations() inputChanges {
	c.changed = slices.DeleteFunc(slices.Clone(c.changed), func(object client.Object) bool {
		_, isServer := object.(*v1alpha1.McpServer)
		return isServer || effectOf(c.earlier[object.GetUID()], object) != revokes
	})
	remaining := sets.New[types.NamespacedName]()
	for _, object := range c.read {
		if _, isAgent := object.(*v1alpha1.Agent); isAgent {
			remaining.Insert(agentOf(object))
		}
	}
	c.removed = slices.DeleteFunc(slices.Clone(c.removed), func(object client.Object) bool {
		_, isDelegation := object.(*v1alpha1.Delegation)
		return isDelegation && !remaining.Has(agentOf(object))
	})
	return c
}

// String tells the log which objects made a revision differ from the one before.
func (c inputChanges) String() string {
	var all []string
	for _, object := range c.changed {
		all = append(all, fmt.Sprintf("%s at generation %d", describe(object), object.GetGeneration()))
	}
	for _, object := range c.removed {
		all = append(all, describe(object)+" removed")
	}
	slices.Sort(all)
	return listed(all, ", ")
}
