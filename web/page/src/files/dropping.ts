import { useEffect } from "react";
import { useAccount } from "../account";
import { toast } from "../shell/toast";
import { uploadsOf } from "./uploads";

/** Returns the element of the card that an event is for: the open card, or else the one that it happened on. */
function cardOf({ type, target }: Event): HTMLElement | null {
  // Outside a text field, a browser may send a paste to the body and not to what has the focus.
  const place = type === "paste" ? document.activeElement : target;
  const face = place instanceof Element ? place.closest<HTMLElement>("[data-card]") : null;
  return document.querySelector<HTMLElement>("[data-open-card]") ?? face;
}

/** Attaches the files that are dropped or pasted on a card, whether it is open or in its list. */
export function useFileDrops(boardId: string, canEdit: boolean): void {
  const { client } = useAccount();
  useEffect(() => {
    let marked: HTMLElement | null = null;
    const mark = (card: HTMLElement | null) => {
      marked?.removeAttribute("data-dropping");
      marked = card;
      marked?.setAttribute("data-dropping", "");
    };
    const take = (event: Event, { files, items }: DataTransfer) => {
      // Otherwise the browser would leave the page to show the file.
      event.preventDefault();
      const { card, openCard: cardId = card } = cardOf(event)?.dataset ?? {};
      if (!canEdit) {
        toast("Files cannot be attached, because you cannot edit this board now.");
      } else if (!cardId) {
        toast("To attach a file, drop it on a card.");
      } else if ([...items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
        toast("A folder cannot be attached. Drop the files that are in it.");
      } else {
        uploadsOf(client).add(boardId, cardId, [...files]);
      }
    };
    const drag = (event: DragEvent) => {
      if (event.dataTransfer?.types.includes("Files")) {
        event.preventDefault();
        mark(event.type === "dragover" && canEdit ? cardOf(event) : null);
        if (event.type === "drop") {
          take(event, event.dataTransfer);
        }
      }
    };
    const paste = (event: ClipboardEvent) => {
      const { clipboardData: data, target } = event;
      // Office programs copy text together with a picture of it. In a text field, the text is what the user means.
      const isText = data?.types.includes("text/plain") && (target as Element).matches("textarea, input");
      if (data?.files.length && !isText && cardOf(event)) {
        take(event, data);
      }
    };
    const listening = new AbortController();
    for (const name of ["dragover", "dragleave", "drop"] as const) {
      addEventListener(name, drag, listening);
    }
    addEventListener("paste", paste, listening);
    return () => listening.abort();
  }, [client, boardId, canEdit]);
}
