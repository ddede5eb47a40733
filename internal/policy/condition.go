package policy

import (
	"errors"
	"fmt"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

// Bounds on one evaluation, in CEL's units: about one for an operation, or for ten bytes searched.
// A condition that loops gets less, since CEL's accounting slows down with each turn.
const (
	plainCostLimit = 10_000_000
	loopCostLimit  = 50_000
)

var conditionEnv = sync.OnceValues(func() (*cel.Env, error) {
	env, err := cel.NewEnv(
		cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("person", cel.MapType(cel.StringType, cel.StringType)),
		cel.CrossTypeNumericComparisons(true),
		cel.OptionalTypes(),
		ext.Strings(),
	)
	if err != nil {
		return nil, err
	}
	return boundText(env)
})

// Condition is a compiled `when`.
type Condition struct {
	// Err says why the condition does not compile. Such a one covers nothing.
	Err error
	// Arguments are the names that it reads from args.
	Arguments []string

	program cel.Program
	// fields are all the names that it selects from the arguments, at any depth.
	fields []string
}

// CompileCondition compiles a `when`, once for each text.
var CompileCondition = memoize(10_000, func(when string) *Condition {
	env, err := conditionEnv()
	if err != nil {
		return &Condition{Err: err}
	}
	checked, issues := env.Compile(when)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return &Condition{Err: fmt.Errorf("column %d: %s", first.Location.Column()+1, first.Message)}
	}
	if output := checked.OutputType(); output != cel.BoolType && output != cel.DynType {
		return &Condition{Err: fmt.Errorf("it gives a %s, not true or false", output)}
	}
	condition, costLimit := &Condition{}, uint64(plainCostLimit)
	ast.PreOrderVisit(checked.NativeRep().Expr(), ast.NewExprVisitor(func(expr ast.Expr) {
		if condition.noteSelection(expr); expr.Kind() == ast.ComprehensionKind {
			costLimit = loopCostLimit
		}
	}))
	condition.Arguments = sortedSet(condition.Arguments)
	if condition.Err == nil {
		condition.program, condition.Err = env.Program(checked, cel.CostLimit(costLimit), cel.EvalOptions(cel.OptOptimize))
	}
	return condition
})

func (c *Condition) noteSelection(expr ast.Expr) {
	operand, field := selection(expr)
	if operand == nil {
		return
	}
	switch operand.AsIdent() {
	case "args":
		c.Arguments = append(c.Arguments, field)
	case "person":
		if field != "name" {
			c.Err = fmt.Errorf("person has only name, not %s", field)
		}
		return
	}
	c.fields = append(c.fields, field)
}

// selection recognises a.b, a["b"], their optional forms, and "b" in a.
func selection(expr ast.Expr) (operand ast.Expr, field string) {
	if expr.Kind() == ast.SelectKind {
		return expr.AsSelect().Operand(), expr.AsSelect().FieldName()
	}
	call := expr.AsCall()
	var key ast.Expr
	switch call.FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		operand, key = call.Args()[0], call.Args()[1]
	case operators.In:
		key, operand = call.Args()[0], call.Args()[1]
	default:
		return nil, ""
	}
	if name, ok := key.AsLiteral().(types.String); ok {
		return operand, string(name)
	}
	return nil, ""
}

// evaluate never reports CEL's own error text, which can quote an argument.
func evaluate(when string, request *Request, subject string) Verdict {
	condition := CompileCondition(when)
	notMet := func(fault string) Verdict {
		return Verdict{Reason: v1alpha1.ReasonConditionNotMet, ConditionFault: fault}
	}
	if condition.Err != nil {
		return notMet("it does not compile: " + condition.Err.Error())
	}
	if request.arguments == nil {
		request.arguments = decodeArguments(request.Arguments, request.Offered)
	}
	if request.arguments.err != nil {
		return notMet(request.arguments.err.Error())
	}
	if request.arguments.ambiguous || request.arguments.resemble(condition.fields) {
		return refuse(v1alpha1.ReasonAmbiguousArguments)
	}
	result, _, err := condition.program.Eval(map[string]any{
		"args":   request.arguments.values,
		"person": map[string]string{"name": subject},
	})
	if _, overCost := errors.AsType[interpreter.EvalCancelledError](err); overCost {
		return notMet("it went over the cost limit")
	}
	if err != nil {
		return notMet("it failed, as it does when an argument is missing or of another type")
	}
	if result != types.True {
		return notMet("")
	}
	return Verdict{}
}
