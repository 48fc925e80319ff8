import { useEffect, useState } from "react";
import { shortened } from "../format";
import { hints } from "../shell/toast";
import type { Shown } from "./context";
import type { Editor } from "./editor";
import type { Filter } from "./filter";

const shownMs = 12_000;

/**
 * Says where a card is if the user's own edit leaves it out of sight: in an archived list, or behind the filter. This
 * covers every way to add, change or bring back a card.
 */
export function useOutOfSight({ board, past, edit }: Shown, filter: Filter, editor: Editor): void {
  const [touched, setTouched] = useState<{ cardId: string; filter: Filter }>();
  useEffect(() => editor.onTouch((cardId) => setTouched({ cardId, filter })), [editor, filter]);
  // A card that the user hides by changing the filter needs no explanation.
  const card = touched?.filter === filter && !past ? board.card(touched.cardId) : undefined;
  const list = card && !card.archived ? board.list(card.listId) : undefined;
  const title = `“${shortened(card?.title ?? "", 40)}”`;
  const listId = list?.archived ? list.id : undefined;
  const text = list?.archived
    ? `${title} is in the archived list “${shortened(list.name, 40)}”.`
    : card && list && !filter.matches(board, card, Date.now()) && `The filter hides ${title}.`;
  useEffect(() => {
    if (!text || !touched) {
      return;
    }
    const action = listId
      ? { name: "Restore the list", run: () => edit({ updateList: { listId, archived: false } }) }
      : { name: "Clear the filter", run: touched.filter.clear };
    hints.set({ text, action });
    const timer = setTimeout(() => setTouched(undefined), shownMs);
    return () => {
      clearTimeout(timer);
      hints.set(undefined);
    };
  }, [text, listId, touched, edit]);
}
