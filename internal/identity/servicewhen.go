package identity

import (
	"errors"
	"fmt"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
)

const serviceWhenCostLimit = 100_000

var serviceWhenEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("claims", cel.MapType(cel.StringType, cel.DynType)),
		cel.CrossTypeNumericComparisons(true),
		cel.OptionalTypes(),
		ext.Strings(),
	)
})

// CheckServiceWhen says why an IdentityProvider's serviceWhen cannot be used. An empty one can. It
// does no I/O.
func CheckServiceWhen(expression string) error {
	if expression == "" {
		return nil
	}
	_, err := compileServiceWhen(expression)
	return err
}

func compileServiceWhen(expression string) (cel.Program, error) {
	env, err := serviceWhenEnv()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("serviceWhen does not compile: column %d: %s", first.Location.Column()+1, first.Message)
	}
	if output := checked.OutputType(); output != cel.BoolType && output != cel.DynType {
		return nil, fmt.Errorf("serviceWhen gives a %s, not true or false", output)
	}
	return env.Program(checked, cel.CostLimit(serviceWhenCostLimit), cel.EvalOptions(cel.OptOptimize))
}

// serviceTest returns serviceWhen as a function. CEL's own errors can quote a claim, so they are
// not passed on.
func serviceTest(expression string) func(claims) (bool, error) {
	program, err := compileServiceWhen(expression)
	return func(c claims) (bool, error) {
		if err != nil {
			return false, err
		}
		result, _, failed := program.Eval(map[string]any{"claims": map[string]any(c)})
		verdict, ok := result.(types.Bool)
		if failed != nil || !ok {
			return false, errors.New("serviceWhen failed, as it does when a claim is missing or of another type")
		}
		return bool(verdict), nil
	}
}
