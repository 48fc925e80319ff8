package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/system/wholefile"
)

func (a *app) fileCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "file",
		Short:   "Attach, list and download files",
		Example: "  boardlog file attach sample start plan.pdf\n  boardlog file list sample\n  boardlog file get sample plan.pdf",
	}, a.fileAttachCommand(), a.fileListCommand(), a.fileGetCommand())
}

func (a *app) fileAttachCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "attach BOARD CARD FILE...",
		Short: "Upload files, and attach them to a card",
		Long: `Upload each FILE, and attach them all to a card in one request. CARD is the card's id or its
title. FILE may be - for standard input, with --name.`,
		Example: "  boardlog file attach sample start plan.pdf photo.jpg\n  date | boardlog file attach sample start - --name date.txt",
	}
	name := command.Flags().String("name", "", "the attachment's `name` (default the file's own)")
	return a.onBoard(command, func(ctx context.Context, on target, args []string) error {
		paths := args[1:]
		if *name != "" && len(paths) > 1 || *name == "" && slices.Contains(paths, "-") {
			return usagef("--name names one FILE, and standard input needs it")
		}
		cardID, err := a.client.FindCardID(ctx, on.ID, args[0])
		if err != nil {
			return err
		}
		request := &boardlogv1.SubmitRequest{BoardId: on.ID}
		for _, path := range paths {
			file, err := a.uploadFile(ctx, on.ID, path, cmp.Or(*name, filepath.Base(path)))
			if err != nil {
				return fmt.Errorf("upload %s: %w", terminal.Clean(path), err)
			}
			add := &boardlogv1.AddAttachment{CardId: cardID, FileId: file.GetFileId()}
			request.Commands = append(request.Commands, &boardlogv1.Command{Kind: &boardlogv1.Command_AddAttachment{AddAttachment: add}})
		}
		answer, err := a.client.Board.Submit(ctx, request)
		if err != nil {
			return err
		}
		var attached []*boardlogv1.Record
		for _, event := range answer.GetEvents() {
			attached = append(attached, event.GetChanges()[0].GetAfter())
		}
		if err := a.printFiles(attached); err != nil {
			return err
		}
		return a.settle(ctx, on.ID, answer.GetPosition())
	})
}

func (a *app) uploadFile(ctx context.Context, boardID, path, name string) (*boardlogv1.File, error) {
	upload := client.Upload{Name: name, Content: a.stdin}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, errors.Unwrap(err)
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			return nil, errors.New("it is a directory; name the files in it")
		}
		upload.Content, upload.Size = file, info.Size()
	}
	return a.client.UploadFile(ctx, boardID, upload)
}

func (a *app) printFiles(attachments []*boardlogv1.Record) error {
	return printList(a, "files", attachments, []string{"FILE", "SIZE", "KEY", "NAME"}, func(record *boardlogv1.Record) []string {
		file := record.GetAttachment()
		return []string{file.GetFileId(), terminal.Bytes(file.GetSize()), record.GetKey(), file.GetName()}
	})
}

func (a *app) fileListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list BOARD [CARD]",
		Short:   "List the files on a board or a card",
		Long:    `List the files that are attached now. To erase one for good, give its KEY to "boardlog redact".`,
		Example: "  boardlog file list sample\n  boardlog file list sample start --json",
	}
	return a.onBoard(command, func(ctx context.Context, on target, args []string) (err error) {
		prefix := ""
		if len(args) > 0 {
			cardID, err := a.client.FindCardID(ctx, on.ID, args[0])
			if err != nil {
				return err
			}
			prefix = api.AttachmentKey(cardID, "")
		}
		attachments, err := a.client.AttachedFiles(ctx, on.ID, prefix)
		if err != nil {
			return err
		}
		return a.printFiles(attachments)
	})
}

func (a *app) fileGetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "get BOARD FILE [PATH]",
		Short: "Download a file",
		Long: `Download a file, and check it against its SHA-256. FILE is its name or its id. The id also finds
a file that is only in the board's history. PATH appears whole or not at all, and "-" is standard
output. Without PATH, the file is saved here under its own name, unless that is taken.`,
		Example: "  boardlog file get sample plan.pdf\n  boardlog file get sample date.txt -",
	}
	return a.onBoard(command, func(ctx context.Context, on target, args []string) error {
		file, err := a.client.FindFile(ctx, on.ID, args[0])
		if err != nil {
			return err
		}
		path, err := downloadPath(optional(args, 1), file)
		if err != nil {
			return err
		}
		write := func(to io.Writer) error { return copyFile(ctx, a.client, to, on.ID, file) }
		if path != "-" {
			if err := wholefile.Write(path, write); err != nil {
				return err
			}
			return a.print(map[string]any{"boardId": on.ID, "fileId": file.GetFileId(), "file": path, "size": file.GetSize()},
				"Saved %s to %s.\n", terminal.Bytes(file.GetSize()), terminal.Clean(path))
		}
		if _, shown := terminalOf(a.stdout); shown {
			guarded := terminal.Guard(a.out)
			return errors.Join(write(guarded), guarded.Close())
		}
		return write(a.out)
	})
}

func copyFile(ctx context.Context, from *remote.Client, to io.Writer, boardID string, file *boardlogv1.File) error {
	content, err := from.OpenFile(ctx, boardID, file)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(to, content)
	return err
}

// downloadPath returns where to save a file. Someone else chose the file's name, so that name never leaves the
// directory, never makes a hidden file and never replaces one.
func downloadPath(given string, file *boardlogv1.File) (string, error) {
	if info, err := os.Stat(given); given != "" && (err != nil || !info.IsDir()) {
		return given, nil
	}
	name := strings.TrimLeft(strings.NewReplacer("/", "_", `\`, "_").Replace(terminal.Clean(file.GetName())), ".- ")
	// The temporary file needs a longer name than the file itself.
	if len(name) > 230 || !filepath.IsLocal(name) {
		name = file.GetFileId()
	}
	path := filepath.Join(given, name)
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s exists; to replace it, give it as PATH", terminal.Clean(path))
	}
	return path, nil
}
