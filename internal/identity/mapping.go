package identity

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// maxNameLength is the longest name that a Delegation or blocked can hold.
const maxNameLength = 512

// mapping turns one provider's verified claims into an identity.
type mapping struct {
	preset
	provider, prefix, groups string
	// serviceWhen is nil if the preset's marks decide.
	serviceWhen func(claims) (bool, error)
	// foreign are the beginnings of names that are not this provider's to give.
	foreign []string
}

func newMapping(provider *v1alpha1.IdentityProvider, all []*v1alpha1.IdentityProvider) *mapping {
	spec := &provider.Spec
	m := &mapping{
		preset: presets[cmp.Or(spec.Preset, v1alpha1.PresetGeneric)], provider: provider.Name, prefix: spec.Prefix,
		groups: defaultGroupsClaim, foreign: []string{token.SystemPrefix, token.ServicePrefix},
	}
	if custom := spec.Claims; custom != nil {
		m.subject, m.groups = cmp.Or(custom.Subject, m.subject), cmp.Or(custom.Groups, m.groups)
		if custom.DisplayName != "" {
			m.displayName = []string{custom.DisplayName}
		}
	}
	if spec.ServiceWhen != "" {
		m.serviceWhen = serviceTest(spec.ServiceWhen)
	}
	// A name belongs to the provider with the longest prefix that it starts with.
	for _, other := range all {
		if len(other.Spec.Prefix) > len(spec.Prefix) {
			m.foreign = append(m.foreign, other.Spec.Prefix)
		}
	}
	return m
}

// identify reads an access token, which may be a person's or a service's.
func (m *mapping) identify(c claims) (*Subject, *refusal.Refusal) {
	isService, refused := m.isService(c)
	switch {
	case refused != nil:
		return nil, refused
	case isService:
		return m.service(c)
	default:
		return m.person(c, m.subject)
	}
}

func (m *mapping) isService(c claims) (bool, *refusal.Refusal) {
	if m.serviceWhen != nil {
		isService, err := m.serviceWhen(c)
		if err != nil {
			return false, invalid("could be a person's or a service's: %v", err).
				WithFix("Correct spec.serviceWhen of IdentityProvider %s. Test a claim that some tokens lack with has(claims.name) first.", m.provider)
		}
		return isService, nil
	}
	marked := slices.ContainsFunc(m.serviceMarks, func(mark func(claims) bool) bool { return mark(c) })
	if marked && posesAsService(c, m.serviceName(c)) {
		return false, invalid("has the name of a service, but is from a sign-in or from another application").
			WithFix("Rename the user, or set spec.serviceWhen of IdentityProvider %s.", m.provider)
	}
	return marked, nil
}

func (m *mapping) serviceName(c claims) string {
	return cmp.Or(c.text(m.client...), strings.TrimSuffix(c.text("sub"), auth0ServiceSuffix))
}

func (m *mapping) service(c claims) (*Subject, *refusal.Refusal) {
	client := m.serviceName(c)
	if fault := m.faultOf(client); fault != "" {
		return nil, invalid("is a service's whose client id %s", fault).WithFix("Give the service another client id at the identity provider.")
	}
	return &Subject{Subject: token.ServicePrefix + m.prefix + client, Kind: token.Service, Provider: m.provider, Client: client}, nil
}

func (m *mapping) person(c claims, subjectClaim string) (*Subject, *refusal.Refusal) {
	name := c.text(subjectClaim)
	if fault := m.faultOf(name); fault != "" {
		return nil, invalid("names nobody: its claim %s %s", subjectClaim, fault).
			WithFix("Have the provider send a usable name in that claim, or set spec.claims.subject of IdentityProvider %s to another.", m.provider)
	}
	if isEmailClaim(subjectClaim) && !c.isTrue(subjectClaim+"_verified") {
		return nil, invalid("names %.256q by email, but %s_verified is not true", name, subjectClaim).
			WithFix("Have the person verify their address, or set spec.claims.subject of IdentityProvider %s to another claim.", m.provider)
	}
	subject := &Subject{Subject: m.prefix + name, Kind: token.Person, Provider: m.provider, Client: c.text(m.client...)}
	if displayName := c.text(m.displayName...); len(displayName) <= maxNameLength {
		subject.DisplayName = displayName
	}
	subject.Groups, subject.MissingGroups = m.groupsOf(c)
	return subject, nil
}

func isEmailClaim(path string) bool { return path[strings.LastIndexAny(path, "./")+1:] == "email" }

func (m *mapping) groupsOf(c claims) (groups []string, missing string) {
	listed := c.list(m.groups)
	if len(listed) == 0 && hasGroupOverage(c) {
		return nil, "The token lists no groups because the person is in too many (group overage): have the provider send only the groups assigned to the application, or use app roles."
	}
	if len(listed) == 0 {
		return nil, fmt.Sprintf("The token lists no groups in its claim %s.", m.groups)
	}
	groups = make([]string, 0, len(listed))
	for _, group := range listed {
		name, isPath := group, false
		if m.groupPaths {
			name, isPath = strings.CutPrefix(group, "/")
		}
		if fault := m.faultOf(name); fault != "" {
			missing = fmt.Sprintf("A group was left out because it %s.", fault)
			continue
		}
		groups = append(groups, m.prefix+name)
		if isPath && m.faultOf(group) == "" {
			groups = append(groups, m.prefix+group)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups), missing
}

// faultOf says why the provider may not give a name to a person, service or group.
func (m *mapping) faultOf(name string) string {
	prefixed := m.prefix + name
	switch {
	case name == "":
		return "is missing, empty or not a string"
	case len(prefixed) > maxNameLength:
		return fmt.Sprintf("is over %d bytes long", maxNameLength)
	case strings.TrimSpace(name) != name || strings.ContainsFunc(name, unicode.IsControl):
		// A header would lose these, and so name someone else.
		return "has control characters, or spaces at an end"
	}
	for _, foreign := range m.foreign {
		if strings.HasPrefix(prefixed, foreign) {
			return fmt.Sprintf("would read as a name under %q, which is not this provider's", foreign)
		}
	}
	return ""
}
