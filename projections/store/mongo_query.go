package store

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

var (
	notDeleted = compare(fieldDeleted, "$ne", true)
	operators  = map[Op]string{Equal: "$eq", AtLeast: "$gte", Above: "$gt", AtMost: "$lte", Below: "$lt"}
)

func (c mongoCollection) Find(ctx context.Context, query Query) ([]Document, error) {
	var documents []Document
	bytes := 0
	err := c.inParts(ctx, query, func(ctx context.Context, command bson.D) (int, error) {
		cursor, err := c.store.database().RunCommandCursor(ctx, command)
		if err != nil {
			return 0, err
		}
		defer cursor.Close(ctx)
		before := len(documents)
		for cursor.Next(ctx) {
			documents = append(documents, slices.Clone(cursor.Current))
			bytes += len(cursor.Current)
			if query.MaxBytes > 0 && bytes >= query.MaxBytes {
				return 0, errPageFull
			}
		}
		return len(documents) - before, cursor.Err()
	})
	if errors.Is(err, errPageFull) {
		return documents, nil
	}
	return documents, err
}

var errPageFull = errors.New("the page has reached its size")

func (c mongoCollection) Explain(ctx context.Context, query Query) (Plan, error) {
	var plan Plan
	err := c.inParts(ctx, query, func(ctx context.Context, command bson.D) (int, error) {
		var explained struct {
			Stats struct {
				Returned  int   `bson:"nReturned"`
				Keys      int   `bson:"totalKeysExamined"`
				Documents int   `bson:"totalDocsExamined"`
				Root      stage `bson:"executionStages"`
			} `bson:"executionStats"`
		}
		explain := bson.D{{Key: "explain", Value: command}, {Key: "verbosity", Value: "executionStats"}}
		err := c.store.database().RunCommand(ctx, explain).Decode(&explained)
		plan.KeysExamined += explained.Stats.Keys
		plan.DocumentsExamined += explained.Stats.Documents
		explained.Stats.Root.describe(&plan)
		return explained.Stats.Returned, err
	})
	return plan, err
}

// inParts runs several find commands until a page is full. For example, to continue after the sort key (a, b), it
// first finds the documents with the same a and a later b, and then those with a later a. Each command is one seek
// in an index. With a single $or query, MongoDB might sort all the remaining documents.
func (c mongoCollection) inParts(
	ctx context.Context, query Query, run func(context.Context, bson.D) (found int, err error),
) error {
	if err := query.check(); err != nil {
		return err
	}
	ctx, cancel := begin(ctx, queryTimeout)
	defer cancel()
	if len(query.After) == 0 {
		_, err := run(ctx, c.findCommand(query))
		return err
	}
	past := Above
	if query.Descending {
		past = Below
	}
	for i := range slices.Backward(query.Sort) {
		part := query
		part.Sort, part.Where = query.Sort[i:], append(slices.Clone(query.Where), Condition{query.Sort[i], past, query.After[i]})
		for tied := range i {
			part.Where = append(part.Where, Condition{query.Sort[tied], Equal, query.After[tied]})
		}
		found, err := run(ctx, c.findCommand(part))
		if err != nil || query.Limit > 0 && found == query.Limit {
			return err
		}
		query.Limit = max(query.Limit-found, 0)
	}
	return nil
}

// stage is a step of one of MongoDB's plans.
type stage struct {
	Name      string  `bson:"stage"`
	IndexName string  `bson:"indexName"`
	Partial   bool    `bson:"isPartial"`
	Keys      any     `bson:"keyPattern"`
	Input     *stage  `bson:"inputStage"`
	Inputs    []stage `bson:"inputStages"`
}

func (s stage) describe(plan *Plan) {
	plan.SortedInMemory = plan.SortedInMemory || s.Name == "SORT"
	var index Index
	keys, _ := s.Keys.(bson.D)
	for _, key := range keys {
		index = append(index, key.Key)
	}
	if s.Partial {
		index = strings.Split(s.IndexName, indexNameSeparator)
	}
	if index != nil && !slices.ContainsFunc(plan.Indexes, func(known Index) bool { return slices.Equal(known, index) }) {
		plan.Indexes = append(plan.Indexes, index)
	}
	if s.Input != nil {
		s.Input.describe(plan)
	}
	for _, input := range s.Inputs {
		input.describe(plan)
	}
}

func (c mongoCollection) findCommand(query Query) bson.D {
	omitted := bson.M{fieldTerm: 0}
	for _, field := range query.Omit {
		omitted[field] = 0
	}
	command := bson.D{
		{Key: "find", Value: c.name},
		{Key: "filter", Value: allOf(append(clausesOf(query.Where), bson.D{notDeleted}))},
		{Key: "projection", Value: omitted},
		{Key: "sort", Value: ordered(query.Sort, query.Descending)},
	}
	if query.Limit > 0 {
		// One more than the limit lets MongoDB close the cursor in its first answer.
		command = append(command, bson.E{Key: "limit", Value: query.Limit}, bson.E{Key: "batchSize", Value: query.Limit + 1})
	}
	if len(query.Hint) > 0 {
		command = append(command, bson.E{Key: "hint", Value: ordered(query.Hint.paths(), false)})
	}
	return command
}

// clausesOf translates validated conditions into MongoDB's filter syntax. Every value is wrapped in an operator, so
// MongoDB never reads it as query syntax.
func clausesOf(conditions []Condition) bson.A {
	clauses := make(bson.A, len(conditions))
	for i, condition := range conditions {
		operator, value := operators[condition.Op], condition.Value
		text, _ := value.(string)
		switch condition.Op {
		case In:
			values, _ := value.([]string)
			operator, value = "$in", append([]string{}, values...)
		case HasPrefix:
			operator, value = "$regex", "^"+literal(text)
		case Contains:
			operator, value = "$regex", literal(text)
		case AnyElement:
			inner, _ := value.([]Condition)
			operator, value = "$elemMatch", allOf(clausesOf(inner))
		case Equal, AtLeast, Above, AtMost, Below:
		}
		clauses[i] = bson.D{compare(condition.Field, operator, value)}
	}
	return clauses
}

func allOf(clauses bson.A) bson.D { return bson.D{{Key: "$and", Value: clauses}} }

func compare(field, operator string, value any) bson.E {
	return bson.E{Key: field, Value: bson.D{{Key: operator, Value: value}}}
}

// literal returns the pattern that matches exactly text. MongoDB takes no zero byte in a pattern.
func literal(text string) string {
	return strings.ReplaceAll(regexp.QuoteMeta(text), "\x00", `\x00`)
}

func ordered(fields []string, descending bool) bson.D {
	direction := 1
	if descending {
		direction = -1
	}
	keys := make(bson.D, len(fields))
	for i, field := range fields {
		keys[i] = bson.E{Key: field, Value: direction}
	}
	return keys
}
