package mcp

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/chokepoint-operator/chokepoint/internal/strictjson"
)

// Filter judges the parts of a server's messages that policy governs. It is asked about every
// message, whatever was requested, since a client matches replies by id alone. Slices are valid
// only during the call.
type Filter interface {
	// Tool reports whether a listed definition may be shown.
	Tool(definition []byte) bool
	// Resource reports whether a URI, or a URI template, may be shown.
	Resource(uri string) bool
	Prompt(name string) bool
	Instructions(text string) bool
	// Task returns the id by which the caller knows a task, or false if the task is not theirs.
	// listed is true in a list of tasks.
	Task(id string, listed bool) (string, bool)
	// Passed is told of each complete message.
	Passed(*Summary)
}

// Summary is what a server's message turned out to be.
type Summary struct {
	// Method is set for a request or a notification.
	Method string
	// IsResult or IsError is set for a response. IsToolError marks a result with isError: true.
	IsResult, IsError, IsToolError bool
	// Filtered is the message as passed on, unless it was too large to hold.
	Filtered []byte

	// withheld marks a notification about something that the caller may not see.
	withheld bool
}

// rule says what becomes of one member. At most one of its ways is set; with none, the value passes.
type rule struct {
	note func(*Summary)
	// object holds the rules of the value's own members.
	object *shape
	// value gets the whole value, and element each element of a list.
	value, element rewrite
}

// rewrite returns what takes a value's place, or nil to leave it out.
type rewrite func(filter Filter, summary *Summary, value []byte) ([]byte, error)

type shape struct {
	names *strictjson.Names
	rules map[string]rule
}

func shapeOf(rules map[string]rule) *shape {
	return &shape{strictjson.NewNames(slices.Collect(maps.Keys(rules))...), rules}
}

var (
	taskShape = shapeOf(map[string]rule{"taskId": {value: bindTask}})
	metaShape = shapeOf(map[string]rule{metaRelatedTask: {object: taskShape}})

	messageShape = shapeOf(map[string]rule{
		"method": {value: noteMethod},
		"error":  {value: noteError},
		"result": {note: func(s *Summary) { s.IsResult = true }, object: shapeOf(map[string]rule{
			"tools":             {element: keepTool},
			"resources":         {element: keepBy("uri", Filter.Resource)},
			"resourceTemplates": {element: keepBy("uriTemplate", Filter.Resource)},
			"prompts":           {element: keepBy("name", Filter.Prompt)},
			"tasks":             {element: keepOwnTask},
			"instructions":      {value: keepApprovedInstructions},
			"cacheScope":        {value: makePrivate},
			"isError":           {value: noteToolError},
			"taskId":            {value: bindTask},
			"task":              {object: taskShape},
			"_meta":             {object: metaShape},
		})},
		"params": {object: shapeOf(map[string]rule{
			"uri":           {value: withholdUnlessVisible},
			"taskId":        {value: bindTask},
			"_meta":         {object: metaShape},
			"notifications": {object: shapeOf(map[string]rule{"taskIds": {element: bindTask}})},
		})},
	})
)

func noteMethod(_ Filter, summary *Summary, value []byte) ([]byte, error) {
	summary.Method, _ = strictjson.String(value)
	return value, nil
}

func noteError(_ Filter, summary *Summary, value []byte) ([]byte, error) {
	summary.IsError = summary.IsError || string(value) != "null"
	return value, nil
}

func noteToolError(_ Filter, summary *Summary, value []byte) ([]byte, error) {
	summary.IsToolError = string(value) == "true"
	return value, nil
}

// makePrivate applies to every result, since each was given to one caller under one policy.
func makePrivate(Filter, *Summary, []byte) ([]byte, error) { return []byte(`"private"`), nil }

func keepIf(keep bool, value []byte) ([]byte, error) {
	if !keep {
		return nil, nil
	}
	return value, nil
}

func keepTool(filter Filter, _ *Summary, definition []byte) ([]byte, error) {
	return keepIf(filter.Tool(definition), definition)
}

func keepBy(member string, visible func(Filter, string) bool) rewrite {
	names := strictjson.NewNames(member)
	return func(filter Filter, _ *Summary, element []byte) ([]byte, error) {
		members, err := strictjson.Members(element, names)
		name, isString := strictjson.String(members[member])
		return keepIf(err == nil && isString && visible(filter, name), element)
	}
}

func keepApprovedInstructions(filter Filter, _ *Summary, value []byte) ([]byte, error) {
	text, isString := strictjson.String(value)
	return keepIf(isString && (text == "" || filter.Instructions(text)), value)
}

func withholdUnlessVisible(filter Filter, summary *Summary, value []byte) ([]byte, error) {
	uri, _ := strictjson.String(value)
	summary.withheld = summary.withheld || !filter.Resource(uri)
	return keepIf(!summary.withheld, value)
}

func bindTask(filter Filter, summary *Summary, value []byte) ([]byte, error) {
	// When a server asks about a task, the task and its id are the client's.
	if strings.HasPrefix(summary.Method, "tasks/") || string(value) == "null" {
		return value, nil
	}
	id, isString := strictjson.String(value)
	if !isString {
		return nil, errors.New("a task's id is not a string")
	}
	bound, own := filter.Task(id, false)
	summary.withheld = summary.withheld || !own
	return keepIf(own, strictjson.Quote(bound))
}

func keepOwnTask(filter Filter, _ *Summary, task []byte) ([]byte, error) {
	var at strictjson.Span
	err := strictjson.Read(task, func(reader *strictjson.Reader) error {
		return reader.Object(taskNames, func(string) (err error) {
			at, err = reader.Value()
			return err
		})
	})
	id, isString := strictjson.String(at.Of(task))
	bound, own := filter.Task(id, true)
	return keepIf(err == nil && isString && own, slices.Concat(task[:at.Start], strictjson.Quote(bound), task[at.End:]))
}
