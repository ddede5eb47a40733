package policy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

// grantIndex answers in constant time for tools, however many a grant lists.
type grantIndex struct {
	*v1alpha1.Grant
	// field and otherwise describe a request that the grant does not cover.
	field     string
	otherwise v1alpha1.Reason
	// conditions holds, for each tool's name and the wildcard, the `when` of each of its entries.
	conditions map[string][]string
}

func indexGrant(grant *v1alpha1.Grant, field string, otherwise v1alpha1.Reason) *grantIndex {
	index := &grantIndex{grant, field, otherwise, make(map[string][]string, len(grant.Tools))}
	for _, tool := range grant.Tools {
		index.conditions[tool.Name] = append(index.conditions[tool.Name], tool.When)
	}
	return index
}

func (g *grantIndex) cover(request *Request, subject string) Verdict {
	covered := false
	switch request.Object {
	case TheServer:
		covered = true
	case Tool:
		return g.coverTool(request, subject)
	case Resource:
		covered = slices.ContainsFunc(g.Resources, func(r v1alpha1.ResourceGrant) bool { return matchURI(r.URI, request.Name) })
	case Prompt:
		covered = slices.ContainsFunc(g.Prompts, func(p v1alpha1.PromptGrant) bool {
			return p.Name == request.Name || p.Name == v1alpha1.Wildcard
		})
	}
	if !covered {
		return refuse(g.otherwise)
	}
	return Verdict{}
}

func (g *grantIndex) coverTool(request *Request, subject string) Verdict {
	verdict := refuse(g.otherwise)
	for _, name := range [...]string{request.Name, v1alpha1.Wildcard} {
		for _, when := range g.conditions[name] {
			if when == "" || request.IgnoreConditions {
				return Verdict{}
			}
			if verdict = evaluate(when, request, subject); verdict.Allowed() {
				return verdict
			}
			verdict.Condition, verdict.ConditionIn = when, g.field
		}
	}
	return verdict
}

// escapesPrefix finds what a server might resolve to somewhere outside a prefix: dot segments,
// encoded dots, separators and percent signs, backslashes, and characters that URL parsers drop.
var escapesPrefix = regexp.MustCompile(`(?i)(^|[/:=])\.\.?\s*($|[/?#;&])|%(2e|2f|5c|25|[01][0-9a-f]|c0|c1|u)|\.\.%|[\\\x00-\x1f\x7f]`)

func matchURI(pattern, uri string) bool {
	prefix, wildcard := strings.CutSuffix(pattern, v1alpha1.Wildcard)
	if !wildcard {
		return pattern == uri
	}
	return strings.HasPrefix(uri, prefix) && !escapesPrefix.MatchString(uri)
}
