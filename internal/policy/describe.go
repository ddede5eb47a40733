package policy

import (
	"fmt"
	"strings"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Describe puts a verdict's cause and fix into words. It returns nil if the verdict allows.
func (e *Engine) Describe(verdict Verdict, caller *token.Caller, request *Request) *refusal.Refusal {
	if verdict.Notice != nil {
		e = verdict.Notice.excerpt
	}
	return describe(verdict, caller, request, e.Server, e.Reviews.Rejected)
}

type wording struct{ message, fix string }

var wordings = map[v1alpha1.Reason]wording{
	v1alpha1.ReasonSubjectBlocked: {
		"$subject is blocked.",
		"Remove $subject from spec.blocked of the IdentityProvider.",
	},
	v1alpha1.ReasonProviderRemoved: {
		"IdentityProvider $provider, which vouched for $subject, is no longer in force.",
		"Restore IdentityProvider $provider.",
	},
	v1alpha1.ReasonAgentReplaced: {
		"The token was issued to an earlier Agent named $agent, which was deleted.",
		"Give the agent its new key file, and exchange again.",
	},
	v1alpha1.ReasonKeyRevoked: {
		"The key of Agent $agent that obtained the token was revoked, or has expired.",
		"Give the agent its current key file, and exchange again.",
	},
	v1alpha1.ReasonClientNotAllowed: {
		"The token of $subject was obtained by the application $client, which Agent $agent does not list in clients.",
		"Add $client to spec.clients of Agent $agent.",
	},
	v1alpha1.ReasonAgentSuspended: {
		"Agent $agent is suspended.",
		"Remove the annotation " + v1alpha1.SuspendedAnnotation + " from Agent $agent.",
	},
	v1alpha1.ReasonAgentUnpublished: {
		"Agent $agent is not published.",
		"Set spec.published to true on Agent $agent.",
	},
	v1alpha1.ReasonEnvironmentMismatch: {
		"Agent $agent is not in the environment $environment, where McpServer $server is.",
		"Call through an Agent whose spec.environment is $environment.",
	},
	v1alpha1.ReasonNoDelegation: {
		"No Delegation lets Agent $agent act for $subject$on.",
		"$delegate",
	},
	v1alpha1.ReasonDelegationExpired: {
		"Delegation $delegation, which names $subject, has expired.",
		"Move spec.expiresAt of Delegation $delegation into the future.",
	},
	v1alpha1.ReasonOutsideDelegation: {
		"Delegation $delegation names $subject, but its limitTo does not cover $object$on.",
		"Add $object to spec.limitTo of Delegation $delegation.",
	},
	v1alpha1.ReasonPersonRequired: {
		"McpServer $server acts only for people, and $subject is not a person.",
		"Call with a person's token, or register the server again with another credential type and no requirePerson.",
	},
	v1alpha1.ReasonServerNotGranted: {
		"Agent $agent was deleted, or its access does not name McpServer $server.",
		"Add the server, and what the agent needs of it, to spec.access of Agent $agent.",
	},
	v1alpha1.ReasonNotGranted: {
		"The access of Agent $agent does not cover $object$on.",
		"Add $object to spec.access of Agent $agent.",
	},
	v1alpha1.ReasonNotShared: {
		"McpServer $server does not share $object with the namespace $namespace.",
		"Add the namespace $namespace, and what it needs, to spec.sharedWith of McpServer $server.",
	},
	v1alpha1.ReasonConditionNotMet: {
		"The condition `$when` on $object, in $holder, does not cover this call: $fault.",
		"Call with arguments that meet the condition, or change that `when` in $holder.",
	},
	v1alpha1.ReasonAmbiguousArguments: {
		"A condition applies to $object, and argument names differ only by case, from each other or from the schema's.",
		"Send each argument once, spelled as in the tool's input schema.",
	},
	v1alpha1.ReasonToolRejected: {
		"ToolReview $review rejects $object$on.",
		"Remove the rejection from ToolReview $review, and approve the tool.",
	},
	v1alpha1.ReasonToolNotOffered: {
		"McpServer $server does not offer $object.",
		"Check the name against status.tools of McpServer $server.",
	},
	v1alpha1.ReasonToolPending: {
		"No ToolReview approves $object$on.",
		"Approve it in a ToolReview: $runReview",
	},
	v1alpha1.ReasonToolChanged: {
		"The definition of $object$on has changed since it was approved.",
		"Read the change, and approve the new digest in a ToolReview: $runReview",
	},
	v1alpha1.ReasonPolicyFull: {
		"The policy of McpServer $server is full, and does not hold Agent $agent.",
		"Name groups instead of single people in Delegations, or register the server twice and split its agents.",
	},
}

func describe(verdict Verdict, caller *token.Caller, request *Request, server names.Server, rejectedBy map[string]string) *refusal.Refusal {
	if verdict.Allowed() {
		return nil
	}
	namespace := namespaceOf(caller.Agent)
	delegation := names.Qualified(namespace, verdict.Delegation)
	on, fault := "", "it is false"
	if server.Name != "" {
		on = " on McpServer " + server.String()
	}
	if verdict.ConditionFault != "" {
		fault = verdict.ConditionFault
	}
	holders := map[string]string{"access": "Agent " + caller.Agent, "limitTo": "Delegation " + delegation, "sharedWith": "McpServer " + server.String()}
	// One pass, so that a name which holds a placeholder stays text.
	fill := strings.NewReplacer(
		"$subject", caller.Subject, "$provider", caller.Provider, "$client", fmt.Sprintf("%q", caller.Client),
		"$agent", caller.Agent, "$namespace", namespace, "$server", server.String(), "$environment", server.Environment,
		"$delegation", delegation, "$delegate", howToDelegate(caller, on), "$object", describeObject(request), "$on", on,
		"$when", verdict.Condition, "$fault", fault, "$holder", "spec."+verdict.ConditionIn+" of "+holders[verdict.ConditionIn],
		"$review", names.Qualified(server.Namespace, rejectedBy[request.Name]),
		"$runReview", "chokepoint review "+server.Name+" -n "+server.Namespace,
	)
	text := wordings[verdict.Reason]
	return &refusal.Refusal{Reason: verdict.Reason, Message: fill.Replace(text.message), Fix: fill.Replace(text.fix)}
}

func howToDelegate(caller *token.Caller, on string) string {
	subject, ok := SubjectOf(&caller.Identity, namespaceOf(caller.Agent))
	if !ok {
		return "Use a ServiceAccount of the Agent's own namespace: a Delegation can name no other."
	}
	fix := fmt.Sprintf("Add {kind: %s, name: %q} to spec.subjects of a Delegation for Agent %s", subject.Kind, subject.Name, caller.Agent)
	if on != "" {
		fix += " whose limitTo, if it has one, names this server"
	}
	return fix + "."
}

// describeObject leaves a resource's URI out, since that is an argument.
func describeObject(request *Request) string {
	switch request.Object {
	case Tool, Prompt:
		return fmt.Sprintf("the %s %.256q", request.Object, request.Name)
	case Resource:
		return "the requested resource"
	default:
		return "anything"
	}
}
