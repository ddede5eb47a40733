package controllers

// The ClusterRole chokepoint-operator holds the rules for namespaced objects. It is bound
// cluster-wide or, with watchNamespaces, in each of those, in the operator's own namespace and in
// the state namespace. Creating and patching Incidents is there only because the operator grants
// that to proxies.
//
// +kubebuilder:rbac:groups=chokepoint.dev,resources=agents;delegations;mcpservers;toolreviews,verbs=get;list;watch
// +kubebuilder:rbac:groups=chokepoint.dev,resources=agents/status;delegations/status;mcpservers/status;toolreviews/status,verbs=update
// +kubebuilder:rbac:groups=chokepoint.dev,resources=incidents,verbs=list;create;patch;delete
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups="",resources=services;serviceaccounts,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=roles;rolebindings,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=get;list;watch;create;patch;delete

// The ClusterRole chokepoint-operator-cluster is always bound cluster-wide. Events are here since
// those of IdentityProviders go to the namespace "default".
//
// +kubebuilder:rbac:roleName=chokepoint-operator-cluster,groups=chokepoint.dev,resources=identityproviders,verbs=get;list;watch
// +kubebuilder:rbac:roleName=chokepoint-operator-cluster,groups=chokepoint.dev,resources=identityproviders/status,verbs=update
// +kubebuilder:rbac:roleName=chokepoint-operator-cluster,groups="",resources=namespaces,verbs=list;watch
// +kubebuilder:rbac:roleName=chokepoint-operator-cluster,groups=events.k8s.io,resources=events,verbs=create;patch

// The Role chokepoint-operator-system holds what is needed in the operator's own namespace only.
//
// +kubebuilder:rbac:roleName=chokepoint-operator-system,namespace=chokepoint-system,groups=cert-manager.io,resources=certificates,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:roleName=chokepoint-operator-system,namespace=chokepoint-system,groups=coordination.k8s.io,resources=leases,verbs=get;create;update
// +kubebuilder:rbac:roleName=chokepoint-operator-system,namespace=chokepoint-system,groups="",resources=events,verbs=create;patch
