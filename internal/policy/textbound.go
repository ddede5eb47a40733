package policy

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// maxTextBytes bounds a text that a condition builds.
const maxTextBytes = 32 << 20

// growth holds the functions whose result can be far larger than their arguments' memory, and how
// many bytes each adds to the text in those. CEL charges for a result only once it is built, and a
// condition may come from another namespace than the proxy's.
var growth = map[string]func(args []ref.Val) int{
	"format": func([]ref.Val) int { return 0 },
	"join": func(args []ref.Val) int {
		return int(args[0].(traits.Sizer).Size().(types.Int)) * textSize(args[1:]...)
	},
	"replace": func(args []ref.Val) int {
		return strings.Count(string(args[0].(types.String)), string(args[1].(types.String))) * textSize(args[2])
	},
}

// boundText makes those functions fail before they build too large a text.
func boundText(env *cel.Env) (*cel.Env, error) {
	var options []cel.EnvOption
	for name, added := range growth {
		declaration := env.Functions()[name]
		bindings, err := declaration.Bindings()
		if err != nil {
			return nil, err
		}
		build := bindings[slices.IndexFunc(bindings, func(b *functions.Overload) bool { return b.Operator == name })].Function
		bounded := cel.FunctionBinding(func(args ...ref.Val) ref.Val {
			if textSize(args...)+added(args) > maxTextBytes {
				return types.NewErr("the text would be too large")
			}
			return build(args...)
		})
		for _, overload := range declaration.OverloadDecls() {
			options = append(options, cel.Function(name, cel.MemberOverload(overload.ID(), overload.ArgTypes(), overload.ResultType(), bounded)))
		}
	}
	return env.Extend(options...)
}

// textSize is about how long the values are when written out. It stops counting past maxTextBytes.
func textSize(values ...ref.Val) (size int) {
	var add func(ref.Val)
	add = func(value ref.Val) {
		switch size++; value := value.(type) {
		case types.String:
			size += len(value)
		case types.Bytes:
			size += len(value)
		case traits.Iterable:
			entries, isMap := value.(traits.Mapper)
			for each := value.Iterator(); size <= maxTextBytes && each.HasNext() == types.True; {
				element := each.Next()
				if add(element); isMap {
					add(entries.Get(element))
				}
			}
		}
	}
	for _, value := range values {
		add(value)
	}
	return size
}
