package review

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// maxBytes keeps a ToolReview small enough for kubectl apply, which copies it into an annotation.
const maxBytes = metavalidation.TotalAnnotationSizeLimitB - 16<<10

// Proposal is a ToolReview with a reviewer's verdicts added.
type Proposal struct {
	// Reviews has a second entry only for instructions that differ from those the first approves,
	// since a ToolReview has room for one digest of them.
	Reviews []*v1alpha1.ToolReview
	items   map[string]*Item
}

// Propose adds the items' decisions to a review, which keeps all of its own. With prune, it loses
// the approvals of definitions that are not among the items.
func Propose(existing *v1alpha1.ToolReview, items []*Item, prune bool) *Proposal {
	review := existing.DeepCopy()
	p := &Proposal{Reviews: []*v1alpha1.ToolReview{review}, items: map[string]*Item{}}
	for _, item := range items {
		p.items[item.Digest] = item
	}
	if prune {
		review.Spec.Tools = slices.DeleteFunc(review.Spec.Tools, func(entry v1alpha1.ReviewedTool) bool {
			return entry.Decision == v1alpha1.DecisionApproved && p.items[entry.Digest] == nil
		})
		if p.items[review.Spec.InstructionsDigest] == nil {
			review.Spec.InstructionsDigest = ""
		}
	}
	for _, item := range items {
		switch {
		case item.Decision == "":
		case !item.Instructions:
			p.decide(item)
		case item.Decision == v1alpha1.DecisionApproved:
			p.approveInstructions(item.Digest)
		}
	}
	slices.SortStableFunc(review.Spec.Tools, func(a, b v1alpha1.ReviewedTool) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Digest, b.Digest))
	})
	fit(review)
	return p
}

func (p *Proposal) decide(item *Item) {
	entry := v1alpha1.ReviewedTool{Name: item.Name, Decision: item.Decision, Note: item.Note}
	if item.Decision == v1alpha1.DecisionApproved {
		entry.Digest = item.Digest
		if survivesApply(item.Tool) {
			entry.Definition = &runtime.RawExtension{Raw: item.Definition}
		}
	}
	// An equal entry can be there already if its definition did not match, and so approved nothing.
	spec := &p.Reviews[0].Spec
	at := slices.IndexFunc(spec.Tools, func(other v1alpha1.ReviewedTool) bool {
		return other.Name == entry.Name && other.Decision == entry.Decision && other.Digest == entry.Digest
	})
	if at < 0 {
		spec.Tools = append(spec.Tools, entry)
		return
	}
	entry.Note = cmp.Or(entry.Note, spec.Tools[at].Note)
	spec.Tools[at] = entry
}

func (p *Proposal) approveInstructions(digest string) {
	first := p.Reviews[0]
	if first.Spec.InstructionsDigest == "" || first.Spec.InstructionsDigest == digest {
		first.Spec.InstructionsDigest = digest
		return
	}
	second := &v1alpha1.ToolReview{Spec: v1alpha1.ToolReviewSpec{Server: first.Spec.Server, InstructionsDigest: digest}}
	second.Namespace, second.Name = first.Namespace, NameFor(first.Name+"-instructions", digest)
	p.Reviews = append(p.Reviews, second)
}

// NameFor names a ToolReview after a digest, so that it replaces no other.
func NameFor(base, digest string) string {
	return strings.TrimRight(base[:min(len(base), 240)], "-.") + "-" + digest[len(digest)-8:]
}

// survivesApply reports whether a definition would still have its digest once it is in the cluster,
// and in a backup of that. kubectl apply drops nulls, and kubectl get -o yaml alters some control
// characters and fails on others.
func survivesApply(tool tooldef.Tool) bool {
	var value any
	written, err := terminal.YAML(tool.Definition)
	if err != nil {
		return false
	}
	text, err := yaml.YAMLToJSON([]byte(written))
	if err != nil || utiljson.Unmarshal(text, &value) != nil || hasNull(value) {
		return false
	}
	stored, _ := utiljson.Marshal(value) // It came from JSON.
	exported, err := yaml.JSONToYAML(stored)
	if err != nil {
		return false
	}
	restored, _ := yaml.YAMLToJSON(exported) // If this fails, so does Parse.
	parsed, err := tooldef.Parse(restored)
	return err == nil && parsed.Digest == tool.Digest
}

func hasNull(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), hasNull)
	case []any:
		return slices.ContainsFunc(value, hasNull)
	default:
		return value == nil
	}
}

// fit takes out the largest definitions until the review can be applied. One that does not match
// its digest stays, since taking it out would turn its entry into an approval.
func fit(review *v1alpha1.ToolReview) {
	size := func(value any) int {
		encoded, _ := json.Marshal(value) // API types all have JSON forms.
		return len(encoded)
	}
	var carriers []*v1alpha1.ReviewedTool
	for i := range review.Spec.Tools {
		if entry := &review.Spec.Tools[i]; entry.Definition != nil && policy.CheckDefinition(entry) == nil {
			carriers = append(carriers, entry)
		}
	}
	slices.SortStableFunc(carriers, func(a, b *v1alpha1.ReviewedTool) int { return len(b.Definition.Raw) - len(a.Definition.Raw) })
	excess := size(inventory.ManifestOf(review)) - maxBytes
	for _, entry := range carriers {
		if excess > 0 {
			excess -= size(entry.Definition)
			entry.Definition = nil
		}
	}
}

// Manifests returns the reviews as they are kept in Git.
func (p *Proposal) Manifests() []inventory.Manifest {
	manifests := make([]inventory.Manifest, len(p.Reviews))
	for i, review := range p.Reviews {
		manifests[i] = inventory.ManifestOf(review)
	}
	return manifests
}

// YAML writes the reviews for a pull request. Comments flag tools, and show the text that an entry
// approves but cannot carry.
func (p *Proposal) YAML() (string, error) {
	var documents []string
	for i, manifest := range p.Manifests() {
		root, err := terminal.Node(manifest)
		if err != nil {
			return "", err
		}
		spec := root.Content[len(root.Content)-1]
		for at := 0; at < len(spec.Content); at += 2 {
			p.annotate(&p.Reviews[i].Spec, spec.Content[at], spec.Content[at+1])
		}
		document, err := terminal.FormatNode(root)
		if err != nil {
			return "", err
		}
		documents = append(documents, document)
	}
	return strings.Join(documents, "---\n"), nil
}

func (p *Proposal) annotate(spec *v1alpha1.ToolReviewSpec, key, value *yamlv3.Node) {
	switch key.Value {
	case "instructionsDigest":
		key.HeadComment = comment(p.items[spec.InstructionsDigest], false)
	case "tools":
		for i, entry := range spec.Tools {
			value.Content[i].HeadComment = comment(p.items[entry.Digest], entry.Definition != nil)
		}
	}
}

func comment(item *Item, carried bool) string {
	if item == nil {
		return ""
	}
	var lines []string
	if flags := item.Flags(); len(flags) > 0 {
		lines = append(lines, "# "+strings.Join(flags, ", "))
	}
	if !carried && item.Definition != nil {
		lines = append(lines, "# For reading only, and not checked against the digest:")
		for _, line := range readable(item.Definition) {
			lines = append(lines, strings.TrimRight("#   "+line, " "))
		}
	}
	return strings.Join(lines, "\n")
}
