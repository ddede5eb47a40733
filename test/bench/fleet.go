package main

import (
	"bytes"
	"fmt"
	"os"

	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/test/bench/rig"
)

const (
	smallFleetServers   = 20
	serversPerNamespace = 10
	agentsPerServer     = 10
	delegationsPerAgent = 5
	toolsPerGrant       = 10
)

// fleet is the resources of a company. Its first server and first agent are those that get calls.
type fleet struct {
	name    string
	servers int
	// crowded puts every agent on the first server. Otherwise each has two of its namespace's.
	crowded bool
}

func (f fleet) agents() int { return f.servers * agentsPerServer }

func (f fleet) server(i int) rig.Key {
	key := rig.Key{Namespace: rig.Workspace, Name: fmt.Sprintf("server-%d", i)}
	if team := i / serversPerNamespace; team > 0 {
		key.Namespace = fmt.Sprintf("team-%d", team)
	}
	return key
}

func (f fleet) serverKeys() (keys []rig.Key) {
	for i := range f.servers {
		keys = append(keys, f.server(i))
	}
	return keys
}

func (f fleet) agent(i int) (key rig.Key, servers []string) {
	first := i / agentsPerServer
	servers = []string{f.server(first).Name, f.server(first ^ 1).Name}
	if f.crowded {
		first, servers = 0, []string{f.server(0).Name}
	}
	return rig.Key{Namespace: f.server(first).Namespace, Name: fmt.Sprintf("agent-%d", i)}, servers
}

// delegation lets an agent act for a person, and is named after them.
func (f fleet) delegation(agent int, person string) *v1alpha1.Delegation {
	key, _ := f.agent(agent)
	return rig.Delegation(rig.Key{Namespace: key.Namespace, Name: person}, key.Name, v1alpha1.SubjectUser, person)
}

func (f fleet) namespaces() (objects []client.Object) {
	for i := 0; i < f.servers; i += serversPerNamespace {
		objects = append(objects, rig.Namespace(f.server(i).Namespace))
	}
	return objects
}

// objects starts with the first McpServer.
func (f fleet) objects(upstreamURL string) (objects []client.Object) {
	for _, key := range f.serverKeys() {
		objects = append(objects, rig.Server(key, upstreamURL), rig.Review(key))
	}
	for i := range f.agents() {
		key, servers := f.agent(i)
		objects = append(objects, rig.Agent(key, toolsPerGrant, servers...))
		for j := range delegationsPerAgent {
			name := fmt.Sprintf("employee-%d", i*delegationsPerAgent+j)
			if i+j == 0 {
				name = person
			}
			objects = append(objects, f.delegation(i, name))
		}
	}
	return objects
}

func (f fleet) writeManifests(file, upstreamURL string) error {
	return writeYAML(file, append(f.namespaces(), f.objects(upstreamURL)...))
}

func writeYAML(file string, objects []client.Object) error {
	var documents [][]byte
	for _, object := range objects {
		kind, err := apiutil.GVKForObject(object, scheme.Scheme)
		if err != nil {
			return err
		}
		object.GetObjectKind().SetGroupVersionKind(kind)
		document, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		documents = append(documents, document)
	}
	return os.WriteFile(file, bytes.Join(documents, []byte("---\n")), 0o600)
}
