package policy

import (
	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// Object is the sort of thing that a request uses.
type Object string

// The sorts. TheServer stands for requests that use nothing in particular, such as initialize.
const (
	TheServer Object = "server"
	Tool      Object = "tool"
	Resource  Object = "resource"
	Prompt    Object = "prompt"
)

// Request is what a caller wants to use. It is not safe for concurrent use.
type Request struct {
	Object Object
	// Name is a tool's or prompt's name, or a resource's URI or URI template.
	Name string
	// Offered is the definition that the server now offers for the tool, if any.
	Offered *tooldef.Tool
	// Arguments is the JSON object of a tool call's arguments, or empty.
	Arguments []byte
	// IgnoreConditions leaves `when` aside, as lists do.
	IgnoreConditions bool

	arguments *arguments
}

// Verdict is the outcome of one rule, or of all of them.
type Verdict struct {
	// Reason is empty if the request is allowed.
	Reason v1alpha1.Reason
	// Delegation is the Delegation that matched, or that came nearest.
	Delegation string
	// Condition is the `when` that did not cover the call, and ConditionIn the field that holds
	// it: access, limitTo or sharedWith.
	Condition, ConditionIn string
	// ConditionFault is empty if that condition was simply false.
	ConditionFault string
	// Notice is set if it refused what the policy allows, or if only it holds the Delegation.
	Notice *Notice
}

// Allowed reports whether the request may go ahead.
func (v Verdict) Allowed() bool { return v.Reason == "" }

func refuse(reason v1alpha1.Reason) Verdict { return Verdict{Reason: reason} }
