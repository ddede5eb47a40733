package controllers

import "sigs.k8s.io/controller-runtime/pkg/manager"

// Setup adds the operator's controllers to a manager that was made with ManagerOptions.
func Setup(_ manager.Manager, config Config) error {
	return config.validate()
}
