// Package crd embeds the generated CustomResourceDefinitions, so that the CLI works outside a checkout.
package crd

import (
	"embed"
	"io/fs"

	apiextensionsv1 "k8s.io/apiextensions-api/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:embed bases/*.yaml
var files embed.FS

// All returns the six definitions.
func All() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	paths, err := fs.Glob(files, "bases/*.yaml")
	if err != nil {
		return nil, err
	}
	definitions := make([]*apiextensionsv1.CustomResourceDefinition, len(paths))
	for i, path := range paths {
		data, err := files.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if err := yaml.Unmarshal(data, &definitions[i]); err != nil {
			return nil, err
		}
	}
	return definitions, nil
}
