package cluster

import (
	"errors"
	"net/url"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

const loopback = "127.0.0.1"

// Network gives each McpServer's proxy a loopback Service, which stays the same until Close.
type Network struct {
	mu       sync.Mutex
	services map[types.NamespacedName]*Service
}

// NewNetwork takes back the ports that the servers' proxies had in an earlier run, if they are free.
func NewNetwork(servers []v1alpha1.McpServer) *Network {
	n := &Network{services: map[types.NamespacedName]*Service{}}
	for _, server := range servers {
		earlier, err := url.Parse(server.Status.ProxyURL)
		if err != nil || earlier.Hostname() != loopback {
			continue
		}
		if service, err := NewService(earlier.Host); err == nil {
			n.services[types.NamespacedName{Namespace: server.Namespace, Name: server.Name}] = service
		}
	}
	return n
}

// Locate is a names.ProxyLocator.
func (n *Network) Locate(server names.Server) string {
	address := loopback + ":0" // Nothing answers there. The Kubelet meets the same error, and logs it.
	if service, err := n.service(types.NamespacedName{Namespace: server.Namespace, Name: server.Name}); err == nil {
		address = service.Addr().String()
	}
	return "http://" + address + names.ProxyPath
}

func (n *Network) service(server types.NamespacedName) (*Service, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if service := n.services[server]; service != nil {
		return service, nil
	}
	service, err := NewService(loopback + ":0")
	if err == nil {
		n.services[server] = service
	}
	return service, err
}

// Close gives up every address.
func (n *Network) Close() (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, service := range n.services {
		err = errors.Join(err, service.Close())
	}
	return err
}
