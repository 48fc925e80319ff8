package main

import (
	"context"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/domain/limits"
)

type trashFlags struct {
	restore, list string
	withCards     bool
}

func (a *app) trashCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "trash BOARD",
		Short: "List a board's deleted cards and lists, or restore one",
		Long: `List a board's deleted cards and lists, newest first. --restore brings one back by itself,
whatever else its request did. A card comes with everything under it, and with its list if
that was deleted too.`,
		Example: `  boardlog trash sample
  boardlog trash sample --restore "Move this card"
  boardlog trash sample --restore move-me --list done
  boardlog trash sample --restore lists/ideas --with-cards`,
	}
	var f trashFlags
	command.Flags().StringVar(&f.restore, "restore", "", "bring back the card or list with this id, key or `name`")
	command.Flags().StringVar(&f.list, "list", "", "put the card at the end of this `list`, and not in its old place")
	command.Flags().BoolVar(&f.withCards, "with-cards", false, "with a list, also bring back every card that was deleted from it")
	return a.onBoard(a.withZone(command, boardsZone), func(ctx context.Context, on target, _ []string) error {
		if f.restore == "" && (f.list != "" || f.withCards) {
			return usagef("--list and --with-cards need --restore")
		}
		items, err := a.client.Trash(ctx, on.ID)
		if err != nil {
			return err
		}
		if f.restore != "" {
			return a.restoreFromTrash(ctx, on, items, f)
		}
		header := []string{"KEY", "NAME", "LIST", "DELETED", "BY", "EVENT"}
		return printList(a, "items", items, header, func(item *boardlogv1.TrashItem) []string {
			record, by := item.GetRecord(), on.names.Person(item.GetActorId())
			if item.GetRuleId() != "" {
				by = "rule " + item.GetRuleId()
			}
			return []string{
				record.GetKey(), record.GetCard().GetTitle() + record.GetList().GetName(), item.GetListName(),
				terminal.Time(item.GetTime(), on.names.Zone), by, strconv.FormatUint(item.GetSeq(), 10),
			}
		})
	})
}

func (a *app) restoreFromTrash(ctx context.Context, on target, items []*boardlogv1.TrashItem, f trashFlags) error {
	record, err := remote.FindTrashed(items, f.restore)
	switch {
	case err != nil:
		return err
	case record.GetList() != nil && f.list != "" || record.GetCard() != nil && f.withCards:
		return usagef("--list is for restoring a card, and --with-cards for restoring a list")
	case record.GetList() != nil:
		return a.restoreList(ctx, on, api.IDOf(record.GetKey()), items, f.withCards)
	}
	listID := ""
	if f.list != "" {
		state, err := a.client.Outline(ctx, on.ID)
		if err != nil {
			return err
		}
		list, err := remote.FindRecord(state.Lists(), "list", f.list)
		if err != nil {
			return err
		}
		listID = api.IDOf(list.GetKey())
	}
	return a.submitOne(ctx, on, restoreCard(record, listID))
}

func restoreCard(card *boardlogv1.Record, listID string) *boardlogv1.Command {
	restore := &boardlogv1.RestoreCard{CardId: api.IDOf(card.GetKey()), ListId: listID}
	return &boardlogv1.Command{Kind: &boardlogv1.Command_RestoreCard{RestoreCard: restore}}
}

func (a *app) restoreList(ctx context.Context, on target, listID string, items []*boardlogv1.TrashItem, withCards bool) error {
	commands := []*boardlogv1.Command{{Kind: &boardlogv1.Command_RestoreList{RestoreList: &boardlogv1.RestoreList{ListId: listID}}}}
	for _, item := range items {
		if withCards && item.GetRecord().GetCard().GetListId() == listID {
			commands = append(commands, restoreCard(item.GetRecord(), ""))
		}
	}
	for some := range slices.Chunk(commands, limits.RequestCommands.Max) {
		if err := a.submit(ctx, on, &boardlogv1.SubmitRequest{Commands: some}); err != nil {
			return err
		}
	}
	return nil
}
