// Package docs_test checks the links in the repository's Markdown files.
package docs_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\p{L}\p{N}_ -]`)
)

func TestEveryLinkResolves(t *testing.T) {
	for _, problem := range brokenLinks(t, os.DirFS("..")) {
		t.Error(problem)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{
		"a.md": {Data: []byte("# Top\n" +
			"[ok](#top) [ok](sub/b.md#the-max_bytes-flag) [ok](sub/b.md#twice-1) [ok](sub) [ok](https://example.com/x#y)\n" +
			"`[code](none.md)` [bad](gone.md) [bad](#bottom) [bad](sub/b.md#comment)\n")},
		"sub/b.md": {Data: []byte("## The `max_bytes` flag\n## Twice\n## Twice\n```sh\n# comment\n```\n[ok](../a.md)\n")},
	}
	want := []string{"a.md: gone.md: no such file", "a.md: #bottom: no such heading", "a.md: sub/b.md#comment: no such heading"}
	if got := brokenLinks(t, files); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// brokenLinks describes each relative link whose file or heading does not exist.
func brokenLinks(t *testing.T, files fs.FS) []string {
	t.Helper()
	pages := markdownPages(t, files)
	anchors := map[string]map[string]bool{}
	for _, page := range pages {
		anchors[page.name] = anchorsOf(page.text)
	}
	var problems []string
	for _, page := range pages {
		for _, found := range linkTarget.FindAllStringSubmatch(codeSpan.ReplaceAllString(page.text, ""), -1) {
			link, err := url.Parse(found[1])
			if err != nil {
				t.Fatalf("%s: %v", page.name, err)
			}
			if link.IsAbs() {
				continue
			}
			target := page.name
			if link.Path != "" {
				target = path.Join(path.Dir(page.name), link.Path)
			}
			if _, err := fs.Stat(files, target); err != nil {
				problems = append(problems, fmt.Sprintf("%s: %s: no such file", page.name, found[1]))
			} else if link.Fragment != "" && !anchors[target][link.Fragment] {
				problems = append(problems, fmt.Sprintf("%s: %s: no such heading", page.name, found[1]))
			}
		}
	}
	return problems
}

// page is a Markdown file without its code blocks.
type page struct{ name, text string }

// markdownPages reads every Markdown file, except those in hidden directories and in npm's packages.
func markdownPages(t *testing.T, files fs.FS) []page {
	t.Helper()
	var pages []page
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		if path.Ext(name) != ".md" {
			return nil
		}
		text, err := fs.ReadFile(files, name)
		pages = append(pages, page{name, codeBlock.ReplaceAllString(string(text), "")})
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// anchorsOf returns the anchors that GitHub gives to a page's headings. A repeated heading gets -1, -2 and so on.
func anchorsOf(text string) map[string]bool {
	anchors := map[string]bool{}
	for _, found := range heading.FindAllStringSubmatch(text, -1) {
		title := linkTarget.ReplaceAllString(strings.ToLower(found[1]), "")
		base := strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-")
		anchor := base
		for repeat := 1; anchors[anchor]; repeat++ {
			anchor = fmt.Sprintf("%s-%d", base, repeat)
		}
		anchors[anchor] = true
	}
	return anchors
}
