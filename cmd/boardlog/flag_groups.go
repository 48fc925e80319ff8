package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The annotations in which cobra keeps what MarkFlagsMutuallyExclusive and its siblings declare.
const (
	exclusiveGroups   = "cobra_annotation_mutually_exclusive"
	oneRequiredGroups = "cobra_annotation_one_required"
	togetherGroups    = "cobra_annotation_required_if_others_set"
)

// checkFlagGroups applies the rules that a command declares for its flags. Cobra would check them later, but its
// messages are hard to read.
func checkFlagGroups(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if err == nil {
			err = checkGroupsOf(flags, flag)
		}
	})
	return err
}

func checkGroupsOf(flags *pflag.FlagSet, flag *pflag.Flag) error {
	if slices.Contains(flag.Annotations[cobra.BashCompOneRequiredFlag], "true") && !flag.Changed {
		return fmt.Errorf("--%s is missing", flag.Name)
	}
	for _, rule := range []string{exclusiveGroups, oneRequiredGroups, togetherGroups} {
		for _, group := range flag.Annotations[rule] {
			var given, missing []string
			for name := range strings.FieldsSeq(group) {
				if flags.Changed(name) {
					given = append(given, "--"+name)
				} else {
					missing = append(missing, "--"+name)
				}
			}
			switch {
			case rule == exclusiveGroups && len(given) > 1:
				return fmt.Errorf("%s cannot be combined: give only one of them", listed(given, "and"))
			case rule == oneRequiredGroups && len(given) == 0:
				return fmt.Errorf("give %s", listed(missing, "or"))
			case rule == togetherGroups && len(given) > 0 && len(missing) > 0:
				return fmt.Errorf("%s needs %s", given[0], listed(missing, "and"))
			}
		}
	}
	return nil
}

// listed joins words as in "a, b and c".
func listed(words []string, conjunction string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
