package condition

import (
	"fmt"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
)

// longestReplacement is in bytes. It bounds how much one call of replace can lengthen a text.
const longestReplacement = 16

// checkGrowth refuses the few constructs with which one step can take gigabytes of memory, or never end. The cost
// limit does not stop them, because CEL charges for a step only when it has finished.
func checkGrowth(field string, checked *ast.AST) error {
	for _, node := range ast.MatchDescendants(ast.NavigateAST(checked), ast.AllMatcher()) {
		if problem := growthOf(node); problem != "" {
			return mistake(field, checked.SourceInfo().GetStartLocation(node.ID()), problem)
		}
	}
	return nil
}

// growthOf says what is wrong with one node of an expression, or returns "".
func growthOf(node ast.NavigableExpr) string {
	switch node.Kind() {
	case ast.StructKind:
		return "a condition cannot make a message; compare its fields instead"
	case ast.ListKind, ast.MapKind:
		// Otherwise a variable could hold a list, and each level of nesting could double that list at no cost.
		if slices.ContainsFunc(node.Children(), mayBeCollection) {
			return "a condition cannot put a list or a map inside another"
		}
	case ast.CallKind:
		switch call := node.AsCall(); call.FunctionName() {
		case "join", "format":
			return "a condition cannot use " + call.FunctionName()
		case "replace":
			if !isShortText(call.Args()[1]) {
				return fmt.Sprintf("the new text for replace must be in quotes, and at most %d bytes", longestReplacement)
			}
		}
	default:
	}
	return ""
}

func mayBeCollection(node ast.NavigableExpr) bool {
	return slices.Contains([]types.Kind{types.ListKind, types.MapKind, types.DynKind}, node.Type().Kind())
}

func isShortText(node ast.Expr) bool {
	text, ok := node.AsLiteral().(types.String)
	return ok && len(text) <= longestReplacement
}
