package main

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const readingFields = "Names are as in JSON. Fields in **bold** are required. " +
	"[API conventions](api.md#json) says how each type is written."

func writeCommands(p *page, api schema) {
	p.paragraph("A command asks for one change. In JSON it is an object with one key, such as " +
		"`{\"deleteCard\": {\"cardId\": \"c1\"}}`.\n[Editing](editing.md) has the rules that all commands share. " +
		"The role is the lowest [role](access.md#roles-on-a-board) that may send the command.")
	p.paragraph(readingFields)
	board, workspace := api.message("Command"), api.message("WorkspaceCommand")
	p.commandIndex(board, "Send these to `BoardService/Submit`, or with `boardlog submit`.")
	p.commandIndex(workspace, "Send these to `WorkspaceService/SubmitWorkspace`.")
	p.heading(2, "Each command")
	for _, field := range slices.Concat(board.Fields, workspace.Fields) {
		if !p.described[field.Message] {
			p.message(field.Message, field.Desc.JSONName(), commandFacts(field.Message))
		}
	}
	p.heading(2, "Other types")
	p.types(api...)
}

func (p *page) commandIndex(union *protogen.Message, intro string) {
	p.described[union] = true
	p.heading(2, localName(union.Desc))
	p.paragraph(intro)
	p.table("command", "does", "role")
	for _, field := range union.Fields {
		p.row(p.link(code(field.Desc.JSONName()), field.Message.Desc), comment(field.Comments), roleOf(field.Message))
	}
}

func commandKind(command *protogen.Message) *boardlogv1.CommandKind {
	return proto.GetExtension(command.Desc.Options(), boardlogv1.E_CommandKind).(*boardlogv1.CommandKind)
}

func roleOf(command *protogen.Message) string {
	return strings.ToLower(strings.TrimPrefix(commandKind(command).GetRole().String(), "COMMAND_ROLE_"))
}

func emits(message *protogen.Message) []*boardlogv1.EventKind {
	return proto.GetExtension(message.Desc.Options(), boardlogv1.E_Emits).([]*boardlogv1.EventKind)
}

func commandFacts(command *protogen.Message) string {
	facts := "- Lowest role: " + roleOf(command)
	var types []string
	for _, kind := range emits(command) {
		types = append(types, code(kind.GetType()))
	}
	if len(types) > 0 {
		facts += "\n- Events: " + strings.Join(types, ", ")
	}
	if commandKind(command).GetWhileArchived() {
		facts += "\n- An archived board accepts it."
	}
	return facts
}

func writeEvents(p *page, api schema) {
	sources, undoneBy := map[string][]string{}, map[string]string{}
	event := api.message("Event")
	for _, kind := range emits(event) {
		sources[kind.GetType()] = []string{p.link("no command", event.Desc)}
	}
	for _, field := range slices.Concat(api.message("Command").Fields, api.message("WorkspaceCommand").Fields) {
		source := p.link(code(field.Desc.JSONName()), field.Message.Desc)
		for _, kind := range emits(field.Message) {
			name := kind.GetType()
			if !slices.Contains(sources[name], source) {
				sources[name] = append(sources[name], source)
			}
			undoneBy[name] = cmp.Or(undoneBy[name], kind.GetUndoneBy())
		}
	}
	p.heading(2, "Types of event")
	p.paragraph("[Undoing](editing.md#undo-and-redo) an event gives an event of the opposite type. " +
		"If the table names no opposite, the type stays the same.\n" +
		"A newer server may add types. Apply their `changes` as usual.")
	p.table("type", "comes from", "opposite")
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		opposite := undoneBy[name]
		if opposite != "" {
			opposite = code(opposite)
		}
		p.row(code(name), strings.Join(sources[name], ", "), opposite)
	}
	p.heading(2, "Messages")
	p.types(api...)
}

func writeRecords(p *page, api schema) {
	record := api.message("Record")
	p.described[record] = true
	p.heading(2, "Record")
	p.paragraph(summary(record.Desc.Name(), record.Comments))
	p.paragraph("A record has a `key`, and one of the fields in this table. " +
		"Sort lists, cards and other siblings by `rank`, byte by byte, and then by id.")
	p.table("key", "field", "holds")
	for _, field := range record.Oneofs[0].Fields {
		kind := proto.GetExtension(field.Message.Desc.Options(), boardlogv1.E_RecordKind).(*boardlogv1.RecordKind)
		p.row(code(kind.GetKey()), p.link(code(field.Desc.JSONName()), field.Message.Desc), comment(field.Comments))
	}
	p.heading(2, "Messages")
	p.types(api...)
}

func writeRPCs(p *page, api schema) {
	p.paragraph("These are the calls of the protobuf package `boardlog.v1`. A call's path is `/boardlog.v1.SERVICE/CALL`.\n" +
		"The column \"limited tokens\" says which kinds of [limited token](access.md#limited-tokens) may make the call.\n" +
		"A token with several limits must be allowed for each.")
	p.paragraph(readingFields)
	var files []*protogen.File
	var links []string
	for _, file := range api {
		if pageOf(file.Desc) == rpcPage {
			files = append(files, file)
		}
	}
	// Services come first, and then the files that have only messages.
	slices.SortFunc(files, func(a, b *protogen.File) int {
		return cmp.Or(cmp.Compare(len(b.Services), len(a.Services)), cmp.Compare(a.Desc.Path(), b.Desc.Path()))
	})
	for _, file := range files {
		anchor := strings.ToLower(strings.ReplaceAll(titleOf(file), ".", ""))
		links = append(links, fmt.Sprintf("- [%s](#%s)", titleOf(file), anchor))
	}
	p.paragraph(strings.Join(links, "\n"))
	for _, file := range files {
		p.heading(2, titleOf(file))
		for _, service := range file.Services {
			p.service(service)
		}
		p.types(file)
	}
}

func titleOf(file *protogen.File) string {
	if len(file.Services) > 0 {
		return string(file.Services[0].Desc.Name())
	}
	return path.Base(file.Desc.Path())
}

func (p *page) service(service *protogen.Service) {
	p.paragraph(summary(service.Desc.Name(), service.Comments))
	p.table("call", "does", "messages", "limited tokens")
	for _, method := range service.Methods {
		request, response := p.link("request", method.Input.Desc), p.link("response", method.Output.Desc)
		if method.Desc.IsStreamingClient() {
			request += " (stream)"
		}
		if method.Desc.IsStreamingServer() {
			response += " (stream)"
		}
		name := method.Desc.Name()
		p.row(code(string(name)), summary(name, method.Comments), request+", "+response, limitedTokens(method))
	}
}

// limitedTokens lists the kinds of limited token that may make a call. It follows the rules that
// options.proto documents on OpenToTokens.
func limitedTokens(method *protogen.Method) string {
	options, _ := method.Desc.Options().(*descriptorpb.MethodOptions)
	open := proto.GetExtension(options, boardlogv1.E_OpenToTokens).(*boardlogv1.OpenToTokens)
	onlyReads := options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
	var kinds []string
	if onlyReads || open.GetReadOnly() {
		kinds = append(kinds, "read-only")
	}
	if open.GetSomeBoards() {
		kinds = append(kinds, "some boards")
	}
	if open.GetSomeBoards() || open.GetOneWorkspace() {
		kinds = append(kinds, "one workspace")
	}
	if onlyReads || open.GetExpiring() || method.Parent.Desc.Name() != "UserService" {
		kinds = append(kinds, "expiring")
	}
	return cmp.Or(strings.Join(kinds, ", "), "none")
}
