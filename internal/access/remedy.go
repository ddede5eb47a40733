package access

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

// maxChanges is far more than the five rules can need.
const maxChanges = 32

// Remedy is what would allow a request. With neither changes nor an obstacle, it is allowed now.
type Remedy struct {
	// Changes allow the request once all are made.
	Changes []*Change `json:"changes,omitempty"`
	// Obstacle says why no change to Chokepoint's objects would.
	Obstacle string `json:"obstacle,omitempty"`
	// Notes are what to know before making the changes.
	Notes []string `json:"notes,omitempty"`
}

// planner makes changes to a copy of the objects until the policy allows the request.
type planner struct {
	Remedy
	inv *inventory.Inventory
	q   Question
	now time.Time
}

func (p *planner) result(obstacle error) *Remedy {
	if obstacle != nil {
		return &Remedy{Obstacle: obstacle.Error()}
	}
	return &p.Remedy
}

func (p *planner) agent() *v1alpha1.Agent      { return p.inv.Agent(p.q.Agent) }
func (p *planner) server() *v1alpha1.McpServer { return p.inv.Server(p.q.Server) }

func (p *planner) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.Notes, text) {
		p.Notes = append(p.Notes, text)
	}
}

func (p *planner) make(change *Change, err error) error {
	if err != nil {
		return err
	}
	objects := p.inv.Objects
	objects.Put(change.result)
	p.inv, p.Changes = inventory.New(objects), append(p.Changes, change)
	return nil
}

func (p *planner) satisfyRules() error {
	for range maxChanges {
		answer, err := Ask(p.inv, p.q, p.now)
		if err != nil {
			return obstacle("T" + strings.TrimPrefix(err.Error(), "t") + " now.")
		}
		if answer.Allowed {
			return nil
		}
		if err := p.make(p.mend(answer.failed()[0])); err != nil {
			return err
		}
	}
	return errors.New("the request needs too many changes")
}

// obstacle is a sentence or two for the user.
type obstacle string

func (o obstacle) Error() string { return string(o) }

func (p *planner) mend(failed Ruling) (*Change, error) {
	switch failed.Reason {
	case v1alpha1.ReasonSubjectBlocked:
		return p.unblock()
	case v1alpha1.ReasonClientNotAllowed:
		agent, client := p.agent(), p.q.Identity.Client
		return patch(agent, fmt.Sprintf("Accept tokens that the application %q obtained.", client), appendTo("/spec/clients", len(agent.Spec.Clients), client))
	case v1alpha1.ReasonAgentSuspended:
		p.note("Someone suspended this agent, and resuming it lets all of its calls through: find out why first.")
		path := "/metadata/annotations/" + strings.ReplaceAll(v1alpha1.SuspendedAnnotation, "/", "~1")
		return patch(p.agent(), "Resume the agent.", Operation{Op: "remove", Path: path})
	case v1alpha1.ReasonAgentUnpublished:
		return patch(p.agent(), "Publish the agent.", Operation{"add", "/spec/published", true})
	case v1alpha1.ReasonNoDelegation, v1alpha1.ReasonOutsideDelegation:
		return p.delegate("")
	case v1alpha1.ReasonDelegationExpired:
		return p.renew(failed.verdict.Delegation)
	case v1alpha1.ReasonServerNotGranted, v1alpha1.ReasonNotGranted:
		return p.grant("")
	case v1alpha1.ReasonNotShared:
		return p.share("")
	case v1alpha1.ReasonConditionNotMet:
		return p.makeException(failed.verdict.ConditionIn, policy.CompileCondition(failed.verdict.Condition).Arguments)
	case v1alpha1.ReasonToolRejected:
		return p.dropRejection()
	case v1alpha1.ReasonToolPending, v1alpha1.ReasonToolChanged:
		return p.approve()
	default:
		return nil, obstacle(failed.Message + " " + failed.fix)
	}
}

func (p *planner) unblock() (*Change, error) {
	subject := p.q.Identity.Subject
	p.note("Someone blocked %s, and unblocking restores all of their access: find out why first.", subject)
	for _, provider := range p.inv.Providers {
		for i, name := range provider.Spec.Blocked {
			only := &v1alpha1.IdentityProvider{Spec: v1alpha1.IdentityProviderSpec{Blocked: []string{name}}}
			if policy.NewPeople([]*v1alpha1.IdentityProvider{only}).Blocks(subject) {
				path := fmt.Sprintf("/spec/blocked/%d", i)
				return patch(provider, "Unblock "+subject+".", Operation{"test", path, name}, Operation{Op: "remove", Path: path})
			}
		}
	}
	return nil, errors.New("no IdentityProvider in view has the block")
}

func (p *planner) dropRejection() (*Change, error) {
	for _, review := range p.inv.ReviewsOf(p.q.Server) {
		for i, entry := range review.Spec.Tools {
			if entry.Name != p.q.Name || entry.Decision == v1alpha1.DecisionApproved {
				continue
			}
			p.note("A reviewer rejected this tool for every agent: find out why first.")
			if entry.Note != "" {
				p.note("The rejection says: %s", entry.Note)
			}
			path := fmt.Sprintf("/spec/tools/%d", i)
			return patch(review, "Withdraw the rejection of the tool.",
				Operation{"test", path + "/name", entry.Name}, Operation{"test", path + "/decision", entry.Decision}, Operation{Op: "remove", Path: path})
		}
	}
	return nil, errors.New("no ToolReview in view has the rejection")
}

func (p *planner) approve() (*Change, error) {
	server := p.server()
	offers, _ := p.inv.Offers(server)
	tool := offers[p.q.Name]
	if tool == nil {
		return nil, obstacle("No ToolReview approves the tool, and no list of the server's tools gives its digest. Review it with 'chokepoint review --url'.")
	}
	p.note("An approval holds for every agent. Read the definition first: chokepoint review %s -n %s", server.Name, server.Namespace)
	review := &v1alpha1.ToolReview{Spec: v1alpha1.ToolReviewSpec{
		Server: server.Name,
		Tools:  []v1alpha1.ReviewedTool{{Name: tool.Name, Decision: v1alpha1.DecisionApproved, Digest: tool.Digest}},
	}}
	review.Namespace, review.Name = server.Namespace, objectName(review.Spec, server.Name, tool.Name)
	return create(review, "Approve the definition that the server now offers."), nil
}

// Manifests returns each object whose manifest changes, once, as it is after all the changes.
func (r *Remedy) Manifests() []inventory.Manifest {
	var manifests []inventory.Manifest
	changes := slices.DeleteFunc(slices.Clone(r.Changes), func(change *Change) bool { return change.OutsideGit })
	for i, change := range changes {
		changedAgain := slices.ContainsFunc(changes[i+1:], func(later *Change) bool {
			return later.Kind == change.Kind && later.Namespace == change.Namespace && later.Name == change.Name
		})
		if !changedAgain {
			manifests = append(manifests, change.Manifest)
		}
	}
	return manifests
}
