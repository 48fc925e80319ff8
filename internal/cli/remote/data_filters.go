package remote

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
)

var dataCondition = regexp.MustCompile(`(?s)^([^#/<>=]*)(?:#([^/<>=]*))?(/[^<>=]*)?(?:([<>]=?|==?)(.*))?$`)

// DataFilters parses conditions of the form NAMESPACE[#KEY][/FIELD...][OPERATOR VALUE]. A value that is not JSON is a
// string. A lower and an upper bound on the same field become one filter, so that the same record must meet both.
func DataFilters(typed []string) ([]*boardlogv1.DataFilter, error) {
	var filters []*boardlogv1.DataFilter
	ranges := map[[3]string]*boardlogv1.DataFilter{}
	for _, text := range typed {
		parts := dataCondition.FindStringSubmatch(text) // It matches any text.
		target := [3]string{strings.TrimSpace(parts[1]), strings.TrimSpace(parts[2]), strings.TrimSpace(parts[3])}
		operator, operand := parts[4], strings.TrimSpace(parts[5])
		filter, isBound := ranges[target], strings.ContainsAny(operator, "<>")
		if filter == nil || !isBound || *operandOf(filter, operator) != nil {
			filter = &boardlogv1.DataFilter{Namespace: target[0], Key: target[1], Path: target[2]}
			filters = append(filters, filter)
		}
		if isBound {
			ranges[target] = filter
		}
		var err error
		if operator != "" {
			*operandOf(filter, operator), err = typedValue(operand)
		}
		if err == nil {
			err = appdata.CheckFilter(filter)
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", text, err)
		}
	}
	return filters, nil
}

func operandOf(filter *boardlogv1.DataFilter, operator string) **structpb.Value {
	switch operator {
	case ">=":
		return &filter.AtLeast
	case ">":
		return &filter.Above
	case "<=":
		return &filter.AtMost
	case "<":
		return &filter.Below
	}
	return &filter.Equals
}

func typedValue(text string) (*structpb.Value, error) {
	if !json.Valid([]byte(text)) {
		return structpb.NewValue(text)
	}
	return appdata.Parse([]byte(text))
}
