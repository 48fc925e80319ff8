package main

import (
	"archive/zip"
	"context"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/system/wholefile"
)

const workspaceExportFormat, workspaceExportVersion = "boardlog-workspace", 1

func (a *app) workspaceExportCommand() *cobra.Command {
	var withoutFiles bool
	command := a.onWorkspace("export WORKSPACE FILE", "Write a workspace with all its boards to a ZIP file", "Platform platform.zip",
		func(ctx context.Context, id string, args []string) error {
			contents, err := a.client.WorkspaceContents(ctx, id)
			if err != nil {
				return err
			}
			write := func(to io.Writer) error { return a.exportWorkspace(ctx, to, id, contents, withoutFiles) }
			if err := wholefile.Write(args[0], write); err != nil {
				return err
			}
			boards := len(contents.GetBoardIds())
			return a.print(map[string]any{"workspaceId": id, "file": args[0], "boards": boards},
				"Exported workspace %s with %s to %s.\n", id, terminal.Count(boards, "board"), terminal.Clean(args[0]))
		})
	command.Long = `Write a workspace to a ZIP file: its history and people in workspace.json, its audit log in
audit.jsonl, and each board in boards/, as "boardlog export" writes it. It needs the admin role,
and access to every board. FILE appears whole or not at all.`
	command.Flags().BoolVar(&withoutFiles, "without-files", false, withoutFilesUsage)
	return command
}

func (a *app) exportWorkspace(
	ctx context.Context, to io.Writer, id string, contents *boardlogv1.ExportWorkspaceResponse, withoutFiles bool,
) error {
	archive, now := zip.NewWriter(to), time.Now()
	add := func(name string, fill func(io.Writer) error) error {
		file, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: now})
		if err != nil {
			return err
		}
		return fill(file)
	}
	if err := add("workspace.json", func(to io.Writer) error { return a.writeWorkspace(ctx, to, id, contents) }); err != nil {
		return err
	}
	for _, boardID := range contents.GetBoardIds() {
		if !api.ValidID(boardID) { // It becomes a file's name.
			return refusal.New(refusal.Invalid, "the server named a board %q, which is not an id", boardID)
		}
		job := &exportJob{boardID: boardID, format: "json", withoutFiles: withoutFiles}
		if err := add("boards/"+boardID+".json", func(to io.Writer) error { return a.export(ctx, to, job) }); err != nil {
			return err
		}
		if err := job.size.Check(); err != nil {
			a.note("boardlog: warning: the export of board %s is complete, but too large to import: %s", boardID, err)
		}
	}
	err := add("audit.jsonl", func(to io.Writer) error {
		request := &boardlogv1.ReadAuditLogRequest{WorkspaceId: id}
		_, err := remote.WhenAdmitted(ctx, func() (any, error) { return nil, a.writeAuditLog(ctx, to, request) })
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

func (a *app) writeWorkspace(ctx context.Context, to io.Writer, id string, contents *boardlogv1.ExportWorkspaceResponse) error {
	events, users := []terminal.Message{}, []terminal.Message{}
	var userIDs []string
	for _, event := range contents.GetEvents() {
		events, userIDs = append(events, terminal.Message{Message: event}), append(userIDs, event.GetActorId())
		for _, change := range event.GetChanges() {
			if userID, isMember := strings.CutPrefix(change.GetKey(), api.MemberKey("")); isMember {
				userIDs = append(userIDs, userID)
			}
		}
	}
	names, err := a.client.UserNames(ctx, userIDs)
	if err != nil {
		return err
	}
	// Without isolation, a workspace's admins may not read its members' accounts.
	accounts, err := a.client.UsersOf(ctx, id)
	if err != nil && api.RefusalOf(err).GetReason() != refusal.Forbidden {
		return err
	}
	for _, account := range accounts {
		users = append(users, terminal.Message{Message: account})
	}
	return writeJSON(to, map[string]any{
		"format": workspaceExportFormat, "version": workspaceExportVersion, "workspaceId": id,
		"boardIds": append([]string{}, contents.GetBoardIds()...), "events": events, "people": names, "users": users,
	})
}

func writeJSON(to io.Writer, value any) error {
	line, err := terminal.JSON(value)
	if err == nil {
		_, err = to.Write(line)
	}
	return err
}
