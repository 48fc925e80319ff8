import { useMutation, useQuery } from "@tanstack/react-query";
import { Eye, EyeOff } from "lucide-react";
import { useState } from "react";
import { useAccount } from "../account";
import { useBoard } from "../board/context";
import { messageOf } from "../messages";
import { toast } from "../shell/toast";
import { MenuItem } from "../ui/layers";

/** Whether the user watches a card, or with no card the board. `watching` is undefined while that is unknown. */
function useWatch(cardId: string) {
  const { notification } = useAccount().client.api;
  const boardId = useBoard().board.id;
  const query = useQuery({
    queryKey: ["watches", boardId],
    queryFn: () => notification.listWatches({ boardId }),
    refetchInterval: 10_000,
  });
  const watches = query.isError ? undefined : query.data?.watches;
  const change = useMutation({
    // Changes are sent one after another, so that the last click decides.
    scope: { id: "watch" },
    mutationFn: async (watch: boolean) => {
      try {
        await notification.setWatch({ boardId, cardId, stop: !watch }, { timeoutMs: 20_000 });
        await query.refetch();
        toast(`You ${watch ? "now watch" : "no longer watch"} this ${cardId ? "card" : "board"}.`);
      } catch (error) {
        toast(`What you watch was not changed. ${messageOf(error)}`);
      }
    },
  });
  return {
    watching: watches?.some((watch) => watch.cardId === cardId),
    wholeBoard: watches?.some((watch) => !watch.cardId),
    failed: query.isError,
    change,
  };
}

export function WatchCard({ cardId }: { cardId: string }) {
  const { watching, wholeBoard, failed, change } = useWatch(cardId);
  // The mutation reports that it is pending only a moment after the click, and the tick would flicker until then.
  const [wanted, setWanted] = useState<boolean>();
  const choose = (watch: boolean) => {
    setWanted(watch);
    change.mutate(watch, { onSettled: () => setWanted(undefined) });
  };
  return (
    <div className="property">
      <span>Inbox</span>
      <label className="choice">
        <input
          type="checkbox"
          checked={wanted ?? !!watching}
          disabled={watching === undefined}
          onChange={({ target }) => choose(target.checked)}
        />
        <span>
          Watch {failed && <small className="muted">(needs the server)</small>}
          {wholeBoard && !watching && <small className="muted">(you watch the board)</small>}
        </span>
      </label>
    </div>
  );
}

export function WatchBoard() {
  const { watching, change } = useWatch("");
  return (
    <MenuItem icon={watching ? EyeOff : Eye} disabled={watching === undefined} onClick={() => change.mutate(!watching)}>
      {watching ? "Stop watching" : "Watch the board"}
    </MenuItem>
  );
}
