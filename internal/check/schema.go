package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-api/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	conversions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/chokepoint-operator/chokepoint/config/crd"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

// noField is how a validation error spells the absence of a path.
const noField = "<nil>"

// kindSchema takes an object through the steps that the API server takes on create.
type kindSchema struct {
	namespaced bool
	structure  *schema.Structural
	openAPI    validation.SchemaValidator
	// rules are compiled on first use: files rarely hold every kind.
	rules func() *cel.Validator
}

var schemas = sync.OnceValues(func() (map[string]*kindSchema, error) {
	definitions, err := crd.All()
	if err != nil {
		return nil, err
	}
	kinds := map[string]*kindSchema{}
	for _, definition := range definitions {
		var properties apiextensions.JSONSchemaProps
		err := conversions.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(definition.Spec.Versions[0].Schema.OpenAPIV3Schema, &properties, nil)
		if err != nil {
			return nil, err
		}
		kind := &kindSchema{namespaced: definition.Spec.Scope == apiextensionsv1.NamespaceScoped}
		if kind.structure, err = schema.NewStructural(&properties); err != nil {
			return nil, err
		}
		if kind.openAPI, _, err = validation.NewSchemaValidator(&properties); err != nil {
			return nil, err
		}
		kind.rules = sync.OnceValue(func() *cel.Validator { return cel.NewValidator(kind.structure, true, celconfig.PerCallLimit) })
		kinds[definition.Spec.Names.Kind] = kind
	}
	return kinds, nil
})

// admit prunes and defaults an object in place. It returns what the API server would reject, with
// the strict field validation that kubectl asks for.
func (k *kindSchema) admit(ctx context.Context, object map[string]any, namespace string) []policy.Finding {
	meta, found, unknown, err := objectmeta.GetObjectMetaWithOptions(object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return []policy.Finding{{Reason: ReasonInvalid, Path: "metadata", Message: err.Error()}}
	}
	if !found || meta.Name == "" {
		return []policy.Finding{{Reason: ReasonInvalid, Path: "metadata.name", Message: "a name is required"}}
	}
	if !k.namespaced {
		meta.Namespace = ""
	} else if meta.Namespace == "" {
		meta.Namespace = namespace
	}
	unknown = append(unknown, pruning.PruneWithOptions(object, k.structure, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	defaulting.PruneNonNullableNullsWithoutDefaults(object, k.structure)
	defaulting.Default(object, k.structure)
	delete(object, "status")
	meta.Generation, meta.ManagedFields = 1, nil
	_ = objectmeta.SetObjectMeta(object, meta) // It was just decoded from the same place.

	invalid := metavalidation.ValidateObjectMeta(meta, k.namespaced, metavalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	invalid = append(invalid, validation.ValidateCustomResource(nil, object, k.openAPI)...)
	invalid = append(invalid, listtype.ValidateListSetsAndMaps(nil, k.structure, object)...)
	if len(invalid) == 0 && k.rules() != nil {
		invalid, _ = k.rules().Validate(ctx, nil, k.structure, object, nil, celconfig.RuntimeCELCostBudget)
	}

	var findings []policy.Finding
	for _, path := range unknown {
		findings = append(findings, policy.Finding{Reason: ReasonUnknownField, Path: path, Message: "unknown field" + k.knownBeside(path)})
	}
	for _, fault := range invalid {
		if fault.Field == noField && slices.ContainsFunc(invalid, func(other *field.Error) bool { return other.Field != noField }) {
			continue // It sums up alternatives, whose own faults name the field.
		}
		findings = append(findings, policy.Finding{Reason: ReasonInvalid, Path: fault.Field, Message: describe(fault)})
	}
	return findings
}

// knownBeside lists the fields that the writer might have meant.
func (k *kindSchema) knownBeside(path string) string {
	parent, steps := k.structure, strings.Split(path, ".")
	for _, step := range steps[:len(steps)-1] {
		name, _, isItem := strings.Cut(step, "[")
		if parent = new(parent.Properties[name]); isItem && parent.Items != nil {
			parent = parent.Items
		}
	}
	if len(parent.Properties) == 0 {
		return ""
	}
	return "; the fields here are " + strings.Join(slices.Sorted(maps.Keys(parent.Properties)), ", ")
}

// describe leaves the value out, since it may be long, or a secret in the wrong place.
func describe(fault *field.Error) string {
	switch {
	case fault.Type == field.ErrorTypeRequired && fault.Detail == "":
		return "this field is required"
	case fault.Detail == "":
		return strings.ToLower(fault.Type.String())
	default:
		return strings.TrimPrefix(fault.Detail, fault.Field+" in body ")
	}
}

// wideningWhenNull are the fields that narrow access. The API server drops one that is left with no
// value, such as when its last entry is commented out.
var wideningWhenNull = map[string]string{
	"limitTo": "all of the Agent's access is delegated",
	"clients": "every application is accepted",
	"when":    "the tool is granted with no condition",
	// The others that a slip could leave empty.
	"expiresAt": "it never expires",
	"rateLimit": "calls are not limited",
	"published": "the Agent is published",
}

func nullFindings(value any, path string) (findings []policy.Finding) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			findings = append(findings, nullFindings(item, fmt.Sprintf("%s[%d]", path, i))...)
		}
	case map[string]any:
		for name, member := range value {
			if effect := wideningWhenNull[name]; effect != "" && member == nil {
				message := "the API server drops a field with no value, and then " + effect + ": give it one, or remove the line"
				findings = append(findings, policy.Finding{Reason: ReasonNullWidens, Path: path + "." + name, Message: message})
			} else if name != "definition" {
				findings = append(findings, nullFindings(member, path+"."+name)...)
			}
		}
	}
	return findings
}
