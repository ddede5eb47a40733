// Command operator turns Chokepoint's resources into keys, policies and workloads.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/chokepoint-operator/chokepoint/controllers"
	"github.com/chokepoint-operator/chokepoint/internal/admin"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

func main() {
	// controller-runtime adds --kubeconfig.
	configPath := flag.String("config", "/etc/chokepoint/config.yaml", "the operator's settings, as YAML")
	adminAddress := flag.String("admin-listen", fmt.Sprintf(":%d", names.AdminPort), "the address of /healthz, /readyz and /metrics")
	flag.Parse()

	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	ctrl.SetLogger(logr.FromSlogHandler(log.Handler()))
	klog.SetSlogLogger(log)
	if err := run(*configPath, *adminAddress); err != nil {
		log.Error("The operator stopped", "error", err)
		os.Exit(1)
	}
}

func run(configPath, adminAddress string) error {
	data, err := os.ReadFile(configPath)
	if err != nil {
		return err
	}
	config, err := controllers.ParseConfig(data)
	if err != nil {
		return fmt.Errorf("%s: %w", configPath, err)
	}
	// kustomize can rewrite an image in a variable, but not inside a file.
	config.Image = cmp.Or(config.Image, os.Getenv("CHOKEPOINT_IMAGE"))
	config.Metrics = metrics.Registry
	kube, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	mgr, err := controllers.NewManager(kube, config)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctrl.SetupSignalHandler())
	group.Go(func() error { return mgr.Start(ctx) })
	group.Go(func() error {
		return admin.Serve(ctx, adminAddress, controllers.Readiness(mgr.GetCache(), config), metrics.Registry)
	})
	return group.Wait()
}
