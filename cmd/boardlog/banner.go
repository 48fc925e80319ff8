package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/sample"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

// printBanner announces that the server is ready, and where its data and token are. It prints no long-lived
// secret, because the output often goes to a log. Write errors are ignored, so the server keeps running even if
// nobody reads its output.
func (a *app) printBanner(url, link string, documents documents, flags serveFlags) {
	if a.json {
		banner := map[string]string{"url": url, "connectionFile": remote.ConnectionFile(a.dataDir), "mongo": documents.kind}
		if documents.kind == mongoLocal {
			banner["mongoUri"] = documents.uri
		}
		if link != "" {
			banner["loginUrl"] = link
		}
		line, _ := terminal.JSON(banner) // Strings always encode.
		fmt.Fprintf(a.stdout, "%s", line)
		return
	}
	log := "embedded NATS, in " + filepath.Join(a.dataDir, "nats")
	if nats := flags.config.NATS.URL; nats != "" {
		log = "NATS at " + withoutSecrets(nats)
	}
	database := ", database " + flags.config.MongoDatabase
	store := "MongoDB at " + withoutSecrets(documents.uri) + database
	switch {
	case documents.kind == mongoLocal:
		store = "local " + store
	case documents.kind == mongoMemory && flags.mongo == "":
		store = "in memory, since no mongod was found; refilled from the log at each start"
	case documents.kind == mongoMemory:
		store = "in memory; refilled from the log at each start"
	}
	var banner strings.Builder
	fmt.Fprintf(&banner, "boardlog is ready at %s\n  log        %s\n  documents  %s\n  token      in %s\n",
		url, log, store, remote.ConnectionFile(a.dataDir))
	if link != "" {
		fmt.Fprintf(&banner, "  sign in    %s\n", link)
	} else {
		banner.WriteString("  sign in    with a link from `boardlog user login-link`\n")
	}
	if flags.sample {
		a.suggest(&banner)
	}
	fmt.Fprint(a.stdout, banner.String())
}

func (a *app) suggest(to io.Writer) {
	boardlog := terminal.ShellWord(os.Args[0])
	if a.dataDir != defaultDataDir {
		boardlog += " --data " + terminal.ShellWord(a.dataDir)
	}
	fmt.Fprintf(to, `
Try these in another terminal, from this directory:

  %[1]s show %[2]s
  eval "$(%[1]s env)"
  curl -H "Authorization: Bearer $BOARDLOG_TOKEN" -H 'Content-Type: application/json' \
    -d '{"boardId":"%[2]s","commands":[%[3]s]}' \
    "$BOARDLOG_URL%[4]s"
  %[1]s search trello
  %[1]s replay %[2]s --follow

`, boardlog, sample.BoardID, sample.MoveCommand, boardlogv1connect.BoardServiceSubmitProcedure)
}

// withoutSecrets returns a connection string's hosts, without the credentials before or the options after.
func withoutSecrets(uri string) string {
	if at := strings.LastIndexByte(uri, '@'); at >= 0 {
		// With a ? before the @, the hosts cannot be located safely: either character may be part of a secret.
		if strings.Contains(uri[:at], "?") {
			return "the given address"
		}
		uri = uri[at+1:]
	}
	uri, _, _ = strings.Cut(uri, "?")
	return uri
}
