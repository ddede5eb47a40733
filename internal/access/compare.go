package access

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

// The effects of a Shift.
const (
	Gains = "gains"
	Loses = "loses"
	// Keeps means that the access stays, on other terms.
	Keeps = "keeps"
)

// Comparison is what a change of manifests does to access.
type Comparison struct {
	Shifts []*Shift `json:"shifts"`
	// Notes are changes that move no grant, but alter what one means.
	Notes []string `json:"notes,omitempty"`
}

// Shift is what one subject gains, loses or keeps on other terms, through one agent on one server.
type Shift struct {
	Effect  string           `json:"effect"`
	Subject v1alpha1.Subject `json:"subject"`
	Agent   string           `json:"agent"`
	Server  string           `json:"server"`
	Object  policy.Object    `json:"object"`
	Names   []string         `json:"names"`
	// Before and After are the conditions and expiry. Access with neither is Unconditional.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Unconditional is the terms of access that has no condition and no end.
const Unconditional = "always"

// Compare works out who gains and who loses which access.
func Compare(before, after *inventory.Inventory, now time.Time) *Comparison {
	c := &Comparison{Shifts: []*Shift{}, Notes: notes(before, after)}
	servers := sets.New[string]()
	for _, server := range slices.Concat(before.Servers, after.Servers) {
		servers.Insert(inventory.ID(server))
	}
	oldPeople, newPeople := policy.NewPeople(before.Providers), policy.NewPeople(after.Providers)
	for _, id := range sets.List(servers) {
		was, is := sideOf(before, oldPeople, id), sideOf(after, newPeople, id)
		sameServer := reflect.DeepEqual(was.policy, is.policy)
		for _, agent := range sets.List(sets.KeySet(was.agents).Union(sets.KeySet(is.agents))) {
			if !sameServer || !reflect.DeepEqual(was.agents[agent], is.agents[agent]) {
				c.compare(agent, id, was.terms(agent, now), is.terms(agent, now))
			}
		}
	}
	return c
}

// side is one server before or after the change, with its agents apart so that unchanged ones cost nothing.
type side struct {
	inv    *inventory.Inventory
	people policy.People
	policy *policy.Policy
	agents map[string]policy.Agent
}

func sideOf(inv *inventory.Inventory, people policy.People, id string) *side {
	s := &side{inv: inv, people: people, agents: map[string]policy.Agent{}}
	if server := inv.Server(id); server != nil {
		s.policy = inv.Compile(server)
		for _, agent := range s.policy.Agents {
			s.agents[agent.ID] = agent
		}
		s.policy.Agents = nil
	}
	return s
}

type use struct {
	subject v1alpha1.Subject
	object  policy.Object
	name    string
}

func (s *side) terms(id string, now time.Time) map[use]string {
	agent, held := s.agents[id]
	if !held {
		return nil
	}
	ways := map[use][]string{}
	for _, e := range entitlements(s.policy, s.people, agent, now, everything(s.inv, s.policy, agent)) {
		var terms []string
		if e.When != "" {
			terms = append(terms, "when "+e.When)
		}
		if !e.ExpiresAt.IsZero() {
			terms = append(terms, "until "+e.ExpiresAt.Format(time.RFC3339))
		}
		key := use{e.Subject, e.Object, e.Name}
		ways[key] = append(ways[key], cmp.Or(strings.Join(terms, ", "), Unconditional))
	}
	joined := make(map[use]string, len(ways))
	for key, terms := range ways {
		if joined[key] = Unconditional; !slices.Contains(terms, Unconditional) {
			joined[key] = strings.Join(sets.List(sets.New(terms...)), "; or ")
		}
	}
	return joined
}

func (c *Comparison) compare(agent, server string, before, after map[use]string) {
	var moved []use
	for key := range sets.KeySet(before).Union(sets.KeySet(after)) {
		if before[key] != after[key] {
			moved = append(moved, key)
		}
	}
	slices.SortFunc(moved, func(a, b use) int {
		return cmp.Or(cmp.Compare(a.subject.Kind, b.subject.Kind), cmp.Compare(a.subject.Name, b.subject.Name), cmp.Compare(b.object, a.object),
			cmp.Compare(before[a], before[b]), cmp.Compare(after[a], after[b]), cmp.Compare(a.name, b.name))
	})
	var last *Shift
	for _, key := range moved {
		if last == nil || last.Subject != key.subject || last.Object != key.object || last.Before != before[key] || last.After != after[key] {
			last = &Shift{Effect: Keeps, Subject: key.subject, Agent: agent, Server: server, Object: key.object, Before: before[key], After: after[key]}
			if last.Before == "" {
				last.Effect = Gains
			} else if last.After == "" {
				last.Effect = Loses
			}
			c.Shifts = append(c.Shifts, last)
		}
		last.Names = append(last.Names, key.name)
	}
}

// notes finds the changes that a reviewer must see though no grant moves: where calls go, what
// they carry, which definitions are approved, and who can prove to be a person or an agent.
func notes(before, after *inventory.Inventory) []string {
	var found []string
	note := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	changed := func(what string, was, is any) {
		if !reflect.DeepEqual(was, is) {
			note("%s changes", what)
		}
	}
	for _, is := range after.Servers {
		id := inventory.ID(is)
		was := before.Server(id)
		if was == nil {
			note("McpServer %s is new, at %s", id, is.Spec.URL)
			continue
		}
		if was.Spec.URL != is.Spec.URL {
			note("McpServer %s moves from %s to %s", id, was.Spec.URL, is.Spec.URL)
		}
		changed("the credential of McpServer "+id, was.Spec.Credential, is.Spec.Credential)
		changed("spec.headers of McpServer "+id, was.Spec.Headers, is.Spec.Headers)
		changed("spec.tls of McpServer "+id, was.Spec.TLS, is.Spec.TLS)
		changed("spec.sharedWith of McpServer "+id, was.Spec.SharedWith, is.Spec.SharedWith)
		changed("the approval of the instructions of McpServer "+id, before.Verdicts(was).Instructions, after.Verdicts(is).Instructions)
		approved := after.Verdicts(is).Approved
		for _, tool := range slices.Sorted(maps.Keys(approved)) {
			if earlier := before.Verdicts(was).Approved[tool]; earlier != nil && !sets.New(earlier...).HasAll(approved[tool]...) {
				note("a new definition of the tool %s of McpServer %s is approved", tool, id)
			}
		}
	}
	for _, is := range after.Agents {
		if was := before.Agent(inventory.ID(is)); was != nil {
			changed("spec.keys of Agent "+inventory.ID(is), was.Spec.Keys, is.Spec.Keys)
			changed("spec.clients of Agent "+inventory.ID(is), was.Spec.Clients, is.Spec.Clients)
			changed("spec.rateLimit of Agent "+inventory.ID(is), was.Spec.RateLimit, is.Spec.RateLimit)
		}
	}
	return append(found, providerNotes(before.Providers, after.Providers)...)
}

func providerNotes(before, after []*v1alpha1.IdentityProvider) []string {
	read := func(providers []*v1alpha1.IdentityProvider) (map[string]v1alpha1.IdentityProviderSpec, sets.Set[string]) {
		specs, blocked := map[string]v1alpha1.IdentityProviderSpec{}, sets.New[string]()
		for _, provider := range providers {
			spec := provider.Spec
			blocked.Insert(spec.Blocked...)
			spec.Blocked = nil
			specs[provider.Name] = spec
		}
		return specs, blocked
	}
	was, wasBlocked := read(before)
	is, isBlocked := read(after)
	var found []string
	for _, name := range sets.List(sets.KeySet(was).Union(sets.KeySet(is))) {
		switch {
		case is[name].Issuer == "":
			found = append(found, "IdentityProvider "+name+" is removed: its people and services lose all access")
		case was[name].Issuer != is[name].Issuer:
			found = append(found, "IdentityProvider "+name+" now trusts "+is[name].Issuer)
		case !reflect.DeepEqual(was[name], is[name]):
			found = append(found, "the settings of IdentityProvider "+name+" change")
		}
	}
	for _, name := range sets.List(isBlocked.Difference(wasBlocked)) {
		found = append(found, name+" is blocked")
	}
	for _, name := range sets.List(wasBlocked.Difference(isBlocked)) {
		found = append(found, name+" is no longer blocked")
	}
	return found
}
