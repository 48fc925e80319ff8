// Command protoc-gen-manual writes the manual's reference pages for commands, events, records and
// RPCs. Everything on them comes from the comments and options in the API's .proto files.
package main

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/pluginpb"
)

const (
	directory = "docs/reference"

	commandsPage = "commands.md"
	eventsPage   = "events.md"
	recordsPage  = "records.md"
	rpcPage      = "rpc.md"

	// notice opens each page. scripts/check-generated.sh finds the pages by its first words.
	notice = "> Generated from the `.proto` files in [`api/boardlog/v1`](../../api/boardlog/v1) by `make generate`. " +
		"Do not edit it."
)

func main() {
	protogen.Options{}.Run(func(plugin *protogen.Plugin) error {
		plugin.SupportedFeatures = uint64(pluginpb.CodeGeneratorResponse_FEATURE_PROTO3_OPTIONAL)
		var api schema
		for _, file := range plugin.Files {
			if file.Generate && file.Desc.Package() == "boardlog.v1" && path.Base(file.Desc.Path()) != "options.proto" {
				api = append(api, file)
			}
		}
		if len(api) == 0 {
			return nil // buf also runs the plugin on the stored formats, which the manual leaves out.
		}
		if api.message("Command") == nil {
			return errors.New("the plugin needs all of the API's files at once: use `strategy: all`")
		}
		writeCommands(newPage(plugin, commandsPage, "Commands"), api)
		writeEvents(newPage(plugin, eventsPage, "Events"), api)
		writeRecords(newPage(plugin, recordsPage, "Records"), api)
		writeRPCs(newPage(plugin, rpcPage, "RPCs"), api)
		return nil
	})
}

// schema is the .proto files of the API.
type schema []*protogen.File

// message returns the top-level message with that name, or nil.
func (s schema) message(name protoreflect.Name) *protogen.Message {
	for _, file := range s {
		for _, message := range file.Messages {
			if message.Desc.Name() == name {
				return message
			}
		}
	}
	return nil
}

// pageOf returns the page that describes a message, an enum or a file.
func pageOf(descriptor protoreflect.Descriptor) string {
	switch path.Base(descriptor.ParentFile().Path()) {
	case "commands.proto":
		return commandsPage
	case "events.proto":
		return eventsPage
	case "records.proto":
		return recordsPage
	}
	return rpcPage
}

// page is a Markdown file that is being written.
type page struct {
	name string
	file *protogen.GeneratedFile
	// described holds the messages that already have a section.
	described map[*protogen.Message]bool
}

func newPage(plugin *protogen.Plugin, name, title string) *page {
	p := &page{name, plugin.NewGeneratedFile(path.Join(directory, name), ""), map[*protogen.Message]bool{}}
	p.file.P("# ", title)
	p.paragraph(notice)
	return p
}

func (p *page) paragraph(text string) {
	if text != "" {
		p.file.P("\n", text)
	}
}

func (p *page) heading(level int, text string) { p.paragraph(strings.Repeat("#", level) + " " + text) }

// table writes a table's header. Call row to add each row.
func (p *page) table(columns ...string) {
	p.file.P()
	p.row(columns...)
	p.file.P(strings.Repeat("|---", len(columns)), "|")
}

func (p *page) row(cells ...string) {
	line := "|"
	for _, cell := range cells {
		line += " " + strings.ReplaceAll(oneLine(cell), "|", `\|`) + " |"
	}
	p.file.P(line)
}

// link returns a link to the section about a message or an enum.
func (p *page) link(text string, target protoreflect.Descriptor) string {
	file := pageOf(target)
	if file == p.name {
		file = ""
	}
	return fmt.Sprintf("[%s](%s#%s)", text, file, strings.ToLower(strings.ReplaceAll(localName(target), ".", "")))
}

// localName returns a name without its package, such as UpdateCard.Base.
func localName(descriptor protoreflect.Descriptor) string {
	return strings.TrimPrefix(string(descriptor.FullName()), string(descriptor.ParentFile().Package())+".")
}

func code(text string) string { return "`" + text + "`" }

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// comment returns the comment above a declaration, as Markdown.
func comment(comments protogen.CommentSet) string {
	return strings.TrimSpace(strings.ReplaceAll(string(comments.Leading), "\n ", "\n"))
}

// summary returns a declaration's comment without the name that it starts with. "MoveCard changes
// a card's list" becomes "Changes a card's list", and "List is a column" becomes "A column".
func summary(name protoreflect.Name, comments protogen.CommentSet) string {
	text, found := strings.CutPrefix(comment(comments), string(name)+" ")
	if !found {
		return text
	}
	text = strings.TrimPrefix(text, "is ")
	return strings.ToUpper(text[:1]) + text[1:]
}
