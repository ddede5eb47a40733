package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/chokepoint-operator/chokepoint/internal/strictjson"
)

const (
	maxIDBytes = 1024
	// An open call keeps its URIs, task ids and other names, and is judged by them again and again.
	maxNames     = 1000
	maxNameBytes = 64 << 10
)

var (
	errBatch     = errors.New("batches are not supported")
	errLongNames = errors.New("its URIs, task ids and names are more than 1,000, or larger than 64 KiB in all")
)

// Request is a message from a client. Apart from ID, its slices share the body's memory.
type Request struct {
	// ID is the id as written. It is nil for a notification, and for a response to the server.
	ID []byte
	// Method is empty for a response to the server.
	Method string
	// Known is false for a method that no supported revision has, in this form.
	Known bool
	// IsCall is true for the methods that do a server's work: tool calls, reads and prompts.
	IsCall bool
	// Target and Name are what the request uses: a tool's or prompt's name, a URI, or a task's id.
	Target    Target
	Name      string
	Arguments []byte
	// Subscriptions are the URIs that subscriptions/listen names.
	Subscriptions []string
	// WantsToolChanges is true if subscriptions/listen asks to hear of changed tools.
	WantsToolChanges bool
	// Tasks are the server's tasks that the message refers to.
	Tasks []TaskReference
	// Version and Traceparent are what the body says, if anything.
	Version, Traceparent string

	body                         []byte
	capabilities, inputResponses strictjson.Span
}

// TaskReference is a task's id, and its place in the body.
type TaskReference struct {
	ID string
	At strictjson.Span
}

var (
	envelopeNames  = strictjson.NewNames("jsonrpc", "id", "method", "params", "result", "error")
	paramNames     = strictjson.NewNames("name", "uri", "arguments", "taskId", "ref", "notifications", "_meta", "capabilities", "protocolVersion", "inputResponses")
	resultNames    = strictjson.NewNames("_meta")
	metaNames      = strictjson.NewNames(MetaVersion, MetaCapabilities, metaRelatedTask, "traceparent")
	taskNames      = strictjson.NewNames("taskId")
	referenceNames = strictjson.NewNames("type", "name", "uri")
	listenNames    = strictjson.NewNames("resourceSubscriptions", "toolsListChanged", "taskIds")
)

// parser gathers spans in one pass, since params may come before the method that gives them meaning.
type parser struct {
	*Request
	reader                                  *strictjson.Reader
	jsonrpc, id, method, outcome            strictjson.Span
	name, uri, arguments, taskID, reference strictjson.Span
	nameBytes                               int
}

// ParseRequest reads one message. It refuses whatever two parsers could read differently. After an
// error, r.ID is still set if it could be read.
func ParseRequest(body []byte, r *Request) error {
	*r = Request{body: body}
	p := parser{Request: r}
	err := strictjson.Read(body, func(reader *strictjson.Reader) error {
		if p.reader = reader; reader.Peek() == '[' {
			return errBatch
		}
		return reader.Object(envelopeNames, p.envelopeMember)
	})
	if id := p.id.Of(body); validID(id) && (err != nil || p.method.Present()) {
		r.ID = bytes.Clone(id)
	}
	if err != nil {
		return err
	}
	return p.interpret()
}

func validID(id []byte) bool {
	digits := bytes.TrimPrefix(id, []byte("-"))
	return len(digits) > 0 && len(id) <= maxIDBytes &&
		(id[0] == '"' || !slices.ContainsFunc(digits, func(c byte) bool { return c < '0' || c > '9' }))
}

func (p *parser) keep(span *strictjson.Span) (err error) {
	*span, err = p.reader.Value()
	return err
}

func (p *parser) text(into *string) error {
	span, err := p.reader.Value()
	if err != nil {
		return err
	}
	*into, _ = strictjson.String(span.Of(p.body))
	return p.countName(*into)
}

// countName is called for each text that the Request has copied out of the body.
func (p *parser) countName(name string) error {
	if p.nameBytes += len(name); p.nameBytes > maxNameBytes || len(p.Subscriptions)+len(p.Tasks) > maxNames {
		return errLongNames
	}
	return nil
}

// object reads an object, for which null stands in as an empty one.
func (p *parser) object(names *strictjson.Names, member func(string) error) error {
	if p.reader.Peek() == 'n' {
		return p.keep(new(strictjson.Span))
	}
	return p.reader.Object(names, member)
}

// strings reads an array of strings, or null.
func (p *parser) strings(each func(string, strictjson.Span)) error {
	if p.reader.Peek() == 'n' {
		return p.keep(new(strictjson.Span))
	}
	_, err := p.reader.Array(func() error { return p.string(each) })
	return err
}

func (p *parser) string(use func(string, strictjson.Span)) error {
	span, err := p.reader.Value()
	if err != nil {
		return err
	}
	text, ok := strictjson.String(span.Of(p.body))
	if !ok {
		return errors.New("URIs and task ids must be strings")
	}
	use(text, span)
	return p.countName(text)
}

func (p *parser) addTask(id string, at strictjson.Span) {
	p.Tasks = append(p.Tasks, TaskReference{id, at})
}

func (p *parser) envelopeMember(name string) error {
	switch name {
	case "jsonrpc":
		return p.keep(&p.jsonrpc)
	case "id":
		return p.keep(&p.id)
	case "method":
		return p.keep(&p.method)
	case "params":
		return p.object(paramNames, p.param)
	case "result":
		p.outcome.End = 1
		return p.object(resultNames, p.param)
	default:
		return p.keep(&p.outcome)
	}
}

func (p *parser) param(name string) error {
	switch name {
	case "name":
		return p.keep(&p.name)
	case "uri":
		return p.keep(&p.uri)
	case "arguments":
		return p.keep(&p.arguments)
	case "taskId":
		return p.keep(&p.taskID)
	case "ref":
		return p.keep(&p.reference)
	case "capabilities", MetaCapabilities:
		return p.keep(&p.capabilities)
	case "inputResponses":
		return p.keep(&p.inputResponses)
	case "protocolVersion", MetaVersion:
		return p.text(&p.Version)
	case "traceparent":
		return p.text(&p.Traceparent)
	case "_meta":
		return p.object(metaNames, p.param)
	case metaRelatedTask:
		return p.object(taskNames, func(string) error { return p.string(p.addTask) })
	default:
		return p.object(listenNames, p.subscription)
	}
}

func (p *parser) subscription(name string) error {
	switch name {
	case "resourceSubscriptions":
		return p.strings(func(uri string, _ strictjson.Span) { p.Subscriptions = append(p.Subscriptions, uri) })
	case "taskIds":
		return p.strings(p.addTask)
	default:
		p.WantsToolChanges = p.reader.Peek() == 't'
		return p.keep(new(strictjson.Span))
	}
}

func (p *parser) interpret() error {
	if string(p.jsonrpc.Of(p.body)) != `"2.0"` {
		return errors.New(`jsonrpc must be "2.0"`)
	}
	if p.method.Present() == p.outcome.Present() {
		return errors.New("a message needs either a method, or a result or error")
	}
	if !p.method.Present() {
		p.Known = true
		return nil
	}
	if p.Method, _ = strictjson.String(p.method.Of(p.body)); p.Method == "" {
		return errors.New("method must be a string")
	}
	if p.id.Present() && p.ID == nil {
		return errors.New("id must be an integer or a string, of at most 1 KiB")
	}
	known, ok := methods[p.Method]
	removed := known.legacyOnly && p.Version >= ModernVersion
	if p.Known = ok && !removed && known.notification == (p.ID == nil); !p.Known {
		return nil
	}
	p.IsCall, p.Target = known.isCall, known.target
	return p.interpretTarget()
}

func (p *parser) interpretTarget() error {
	field, value := "name", p.name.Of(p.body)
	switch p.Target {
	case TargetNone:
		return nil
	case TargetTool:
		if p.Arguments = p.arguments.Of(p.body); len(p.Arguments) > 0 && p.Arguments[0] != '{' && p.Arguments[0] != 'n' {
			return errors.New("params.arguments must be an object")
		}
	case TargetResource:
		field, value = "uri", p.uri.Of(p.body)
	case TargetTask:
		field, value = "taskId", p.taskID.Of(p.body)
	case targetReference:
		reference, err := strictjson.Members(p.reference.Of(p.body), referenceNames)
		kind, _ := strictjson.String(reference["type"])
		switch {
		case err == nil && kind == "ref/prompt" && reference["uri"] == nil:
			p.Target, field, value = TargetPrompt, "ref.name", reference["name"]
		case err == nil && kind == "ref/resource":
			p.Target, field, value = TargetResource, "ref.uri", reference["uri"]
		default:
			return errors.New("params.ref must name one prompt or one resource")
		}
	}
	if p.Name, _ = strictjson.String(value); p.Name == "" {
		return fmt.Errorf("params.%s must be a string that is not empty", field)
	}
	switch p.Target {
	case TargetTool:
		return nil // No tool has a long name, so policy refuses such a call.
	case TargetTask:
		p.addTask(p.Name, p.taskID)
	}
	return p.countName(p.Name)
}
