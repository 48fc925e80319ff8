//go:build release

package release

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// A flag's line in a help text has its short name, its name, and the kind of its value if it takes one.
	flagLine     = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S)?`)
	commandLine  = regexp.MustCompile(`(?m)^  ([a-z][\w-]*) +[A-Z]`)
	helpSections = regexp.MustCompile(`(?s)\nUsage:\n(.*?)\n\n(?:Examples:\n.*?\n\n)?(.*)`)
)

// surface lists a command, its flags, and the same for each command under it.
func (b build) surface(t *testing.T, command ...string) []string {
	sections := helpSections.FindStringSubmatch(b.run(t, append(command, "--help")...))
	name := strings.Join(command, " ")
	found := []string{name}
	for _, flag := range flagLine.FindAllStringSubmatch(sections[2], -1) {
		value := ""
		if flag[3] != "" {
			value = " VALUE"
		}
		found = append(found, name+" "+flag[2]+value)
		if flag[1] != "" {
			found = append(found, name+" "+flag[1]+value)
		}
	}
	if strings.Contains(sections[1], "[command]") {
		for _, sub := range commandLine.FindAllStringSubmatch(sections[2], -1) {
			found = append(found, b.surface(t, append(slices.Clone(command), sub[1])...)...)
		}
	}
	return found
}

func TestNoCommandOrFlagIsGone(t *testing.T) {
	t.Parallel()
	before, now := released().surface(t), present().surface(t)
	for _, known := range []string{"user add --email VALUE", "replay -f", "serve --sample"} {
		if !slices.Contains(before, known) {
			t.Fatalf("the release's help was misread: it lacks %q", known)
		}
	}
	for _, entry := range before {
		if !slices.Contains(now, entry) {
			t.Errorf("`boardlog %s` is gone", entry)
		}
	}
}
