package main

import (
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

const ruleHelp = `Give one of --on, --schedule and --due. COMMANDS is JSON, as for "submit", or comes from standard input.
In it, a missing cardId means the card that triggered the rule. A length is written as 90m, 2h, 3d or 1w.`

// ruleFlags holds the flags that describe a rule.
type ruleFlags struct {
	on                               []string
	name, when, schedule, due, dueIn string
}

func addRuleFlags(command *cobra.Command) *ruleFlags {
	f, flags := new(ruleFlags), command.Flags()
	flags.StringVar(&f.name, "name", "", "the rule's `name`")
	flags.StringSliceVar(&f.on, "on", nil, "run on events of these `types`, such as card.moved, or comment for all of its kind")
	flags.StringVar(&f.schedule, "schedule", "", "run at the times of this `cron` expression, in the board's time zone")
	flags.StringVar(&f.due, "due", "", "run this `length` after each open card's due date: 0 for the date itself, -1d for a day before")
	flags.StringVar(&f.when, "when", "", "run only if this `condition`, in CEL, is true of the event")
	flags.StringVar(&f.dueIn, "due-in", "", "make the cards that it creates due this `length` after the trigger")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("on", cobra.FixedCompletions(schema.EventTypes(), cobra.ShellCompDirectiveNoFileComp)))
	return f
}

func (f *ruleFlags) isEmpty() bool {
	return len(f.on) == 0 && f.name+f.when+f.schedule+f.due+f.dueIn == ""
}

// readRule returns the rule that the flags and the arguments RULE [COMMANDS] describe.
func (a *app) readRule(f *ruleFlags, args []string) (rule *boardlogv1.SetRule, err error) {
	triggers := 0
	for _, trigger := range []string{strings.Join(f.on, ""), f.schedule, f.due} {
		triggers += min(len(trigger), 1)
	}
	if triggers != 1 {
		return nil, usagef("give exactly one of --on, --schedule and --due")
	}
	rule = &boardlogv1.SetRule{RuleId: args[0], Name: f.name, On: f.on, When: f.when, Schedule: f.schedule}
	if rule.DueOffset, err = lengthFlag("--due", f.due); err != nil {
		return nil, err
	}
	if rule.DueIn, err = lengthFlag("--due-in", f.dueIn); err != nil {
		return nil, err
	}
	rule.Then, err = a.readCommands(args[1:])
	return rule, err
}

func lengthFlag(name, text string) (*durationpb.Duration, error) {
	if text == "" {
		return nil, nil
	}
	length, err := terminal.ParseLength(text)
	if err != nil {
		return nil, usagef("%s: %w", name, err)
	}
	return durationpb.New(length), nil
}
