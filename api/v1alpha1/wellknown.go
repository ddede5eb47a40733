package v1alpha1

// Labels and annotations that users set.
const (
	// SuspendedAnnotation refuses every call of an Agent while it is set to anything but "false".
	SuspendedAnnotation = "chokepoint.dev/suspended"
	// RotateKeyAnnotation asks for a new key each time that its value changes.
	RotateKeyAnnotation = "chokepoint.dev/rotate-key"
	// CredentialLabel, set to "true", lets resources refer to a Secret.
	CredentialLabel = "chokepoint.dev/credential" //nolint:gosec // A label's name.
)

const (
	// DefaultEnvironment is the environment of objects that name none.
	DefaultEnvironment = "default"
	// Wildcard stands for every approved tool or every prompt, and ends a resource prefix.
	Wildcard = "*"
	// ServiceAccountAudience is the audience that a ServiceAccount token must be issued for.
	ServiceAccountAudience = "chokepoint"
)
