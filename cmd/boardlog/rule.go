package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

func (a *app) ruleCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "rule",
		Short: "Have a board run commands on an event, a schedule or a due date",
		Long:  "Have a board run commands on an event, a schedule or a due date. RULE is a rule's id.",
		Example: `  boardlog rule set sample finish --on card.moved --when 'event.card.list_id == "done"' '{"updateCard": {"done": true}}'
  boardlog rule list sample`,
	},
		a.ruleSetCommand(), a.ruleBacktestCommand(), a.ruleListCommand(), a.ruleShowCommand(),
		a.ruleChange("pause", "Stop a rule from running", func(ruleID string) *boardlogv1.Command {
			return &boardlogv1.Command{Kind: &boardlogv1.Command_PauseRule{PauseRule: &boardlogv1.PauseRule{RuleId: ruleID}}}
		}),
		a.ruleChange("resume", "Let a paused rule run again, acting as you", func(ruleID string) *boardlogv1.Command {
			return &boardlogv1.Command{Kind: &boardlogv1.Command_ResumeRule{ResumeRule: &boardlogv1.ResumeRule{RuleId: ruleID}}}
		}),
		a.ruleChange("delete", "Remove a rule", func(ruleID string) *boardlogv1.Command {
			return &boardlogv1.Command{Kind: &boardlogv1.Command_DeleteRule{DeleteRule: &boardlogv1.DeleteRule{RuleId: ruleID}}}
		}),
	)
}

func (a *app) ruleChange(verb, summary string, change func(ruleID string) *boardlogv1.Command) *cobra.Command {
	command := &cobra.Command{Use: verb + " BOARD RULE", Short: summary, Example: "  boardlog rule " + verb + " sample finish"}
	return a.onBoard(command, func(ctx context.Context, on target, args []string) error {
		return a.submitOne(ctx, on, change(args[0]))
	})
}

func (a *app) ruleSetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "set BOARD RULE [COMMANDS]",
		Short: "Add or replace a rule, which then acts as you",
		Long:  "Add or replace a rule, which then acts as you.\n\n" + ruleHelp,
		Example: `  boardlog rule set sample finish --on card.moved --when 'event.card.list_id == "done"' '{"updateCard": {"done": true}}'
  boardlog rule set sample bins --schedule '0 9 * * mon' --due-in 2d '{"createCard": {"listId": "todo", "title": "Bins"}}'
  boardlog rule set sample hurry --due -1d '{"moveCard": {"first": true}}'`,
	}
	flags := addRuleFlags(command)
	paused := command.Flags().Bool("paused", false, "save it without letting it run")
	return a.onBoard(command, func(ctx context.Context, on target, args []string) error {
		rule, err := a.readRule(flags, args)
		if err != nil {
			return err
		}
		rule.Paused = *paused
		return a.submitOne(ctx, on, &boardlogv1.Command{Kind: &boardlogv1.Command_SetRule{SetRule: rule}})
	})
}

func (a *app) ruleBacktestCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "backtest BOARD RULE [COMMANDS]",
		Short: "Show what a rule would have done over a board's history",
		Long: "Show what a rule would have done over a board's history. Nothing is stored. It takes the arguments of\n" +
			"\"rule set\". With only BOARD and RULE, it tries the saved rule.\n\n" + ruleHelp + "\n\n" + timesHelp,
		Example: `  boardlog rule backtest sample finish --on card.moved --when 'event.card.list_id == "done"' '{"updateCard": {"done": true}}'
  boardlog rule backtest sample finish --since 30d`,
	}
	flags := addRuleFlags(command)
	since := command.Flags().String("since", "", "as if the rule had been set at this `time` (default the board's start)")
	return a.onBoard(a.withZone(command, boardsZone), func(ctx context.Context, on target, args []string) (err error) {
		request := &boardlogv1.BacktestRuleRequest{BoardId: on.ID, PageSize: 1000}
		if *since != "" {
			span, err := terminal.ParseTime(*since, on.now())
			if err != nil {
				return usagef("--since: %w", err)
			}
			request.Since = timestamppb.New(span.First)
		}
		if len(args) == 1 && flags.isEmpty() {
			var saved *boardlogv1.RuleStatus
			saved, err = a.findRule(ctx, on, args[0])
			request.Rule = saved.GetRule()
		} else {
			request.Rule, err = a.readRule(flags, args)
		}
		if err != nil {
			return err
		}
		return a.backtest(ctx, on, request)
	})
}

// backtest prints each run as it arrives: with --json, one on each line.
func (a *app) backtest(ctx context.Context, on target, request *boardlogv1.BacktestRuleRequest) error {
	var tally terminal.RunTally
	for more := true; more; more = request.GetPageToken() != "" {
		page, err := a.client.Rule.BacktestRule(ctx, request)
		if err != nil {
			return err
		}
		for _, run := range page.GetRuns() {
			tally.Add(run)
			if err := a.print(run, "%s", on.names.Run(run)); err != nil {
				return err
			}
		}
		request.PageToken = page.GetNextPageToken()
	}
	if !a.json {
		a.note("%s Nothing was stored.", tally)
	}
	return nil
}

func (a *app) ruleListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list BOARD", Short: "List a board's rules, and their failures", Example: "  boardlog rule list sample"}
	return a.onBoard(a.withZone(command, boardsZone), func(ctx context.Context, on target, _ []string) error {
		listed, err := a.client.Rule.ListRules(ctx, &boardlogv1.ListRulesRequest{BoardId: on.ID})
		if err != nil {
			return err
		}
		if err := printList(a, "rules", listed.GetRules(), terminal.RuleHeader, on.names.RuleRow); err != nil || a.json {
			return err
		}
		for _, status := range listed.GetRules() {
			if status.GetFailure() != nil {
				fmt.Fprintf(a.out, "\n%s last failed at %s\n", terminal.Clean(status.GetRule().GetRuleId()), on.names.Failure(status))
			}
		}
		return nil
	})
}

func (a *app) ruleShowCommand() *cobra.Command {
	command := &cobra.Command{Use: "show BOARD RULE", Short: "Print a rule in full", Example: "  boardlog rule show sample finish"}
	return a.onBoard(a.withZone(command, boardsZone), func(ctx context.Context, on target, args []string) error {
		status, err := a.findRule(ctx, on, args[0])
		if err != nil {
			return err
		}
		text, err := on.names.Rule(status)
		if err != nil {
			return err
		}
		return a.print(status, "%s", text)
	})
}

func (a *app) findRule(ctx context.Context, on target, ruleID string) (*boardlogv1.RuleStatus, error) {
	listed, err := a.client.Rule.ListRules(ctx, &boardlogv1.ListRulesRequest{BoardId: on.ID})
	if err != nil {
		return nil, err
	}
	for _, status := range listed.GetRules() {
		if status.GetRule().GetRuleId() == ruleID {
			return status, nil
		}
	}
	return nil, fmt.Errorf("%s has no rule %q: `boardlog rule list %s` lists its rules", on, ruleID, on.ID)
}
