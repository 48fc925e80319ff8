import { type ComponentProps, type KeyboardEvent, use, useId, useLayoutEffect, useRef, useState } from "react";
import { BoardContext } from "../board/context";
import { Avatar, byName, useNames } from "../ui/chips";
import { afterTyping, nameMatches, piecesOf, storedRange, unfinishedName, withNames } from "./text";

const mostOffered = 6;

const reveal = (list: HTMLElement | null) => list?.scrollIntoView({ block: "nearest" });
const keepFocus = (event: { preventDefault(): void }) => event.preventDefault();

interface Props extends Omit<ComponentProps<"textarea">, "value" | "onChange"> {
  /** The text as it is stored. */
  value: string;
  onChange?(value: string): void;
}

/** A field for Markdown that shows mentions as names. After an @, it offers the people of the board. */
export function MentionField({ value: stored, onChange, onKeyDown, ...rest }: Props) {
  // A textarea has only line feeds. With other line ends, each would look edited, and the mentions between them too.
  const value = stored.replace(/\r\n?/g, "\n");
  const people = use(BoardContext)?.people ?? [];
  const nameOf = useNames();
  const listId = useId();
  const box = useRef<HTMLDivElement>(null);
  // The caret's place while the user types. Without it, nobody is offered.
  const [caret, setCaret] = useState<number>();
  const [chosen, setChosen] = useState(0);
  const caretAfterPick = useRef<number>(undefined);
  useLayoutEffect(() => {
    const place = caretAfterPick.current;
    if (place !== undefined) {
      box.current?.querySelector("textarea")?.setSelectionRange(place, place);
      caretAfterPick.current = undefined;
    }
  });

  const typed = caret === undefined ? undefined : unfinishedName(storedRange(value, nameOf, 0, caret));
  const matching = typed === undefined ? [] : people.filter((userId) => nameMatches(nameOf(userId), typed));
  const offered = byName(matching, nameOf).slice(0, mostOffered);
  const active = offered[chosen] ?? offered[0];

  const pick = (userId: string) => {
    const end = caret ?? 0;
    const head = `${storedRange(value, nameOf, 0, end - (typed ?? "").length - 1)}<@${userId}> `;
    caretAfterPick.current = withNames(head, nameOf).length;
    setCaret(undefined);
    onChange?.(head + storedRange(value, nameOf, end).replace(/^ /, ""));
  };
  const steer = (event: KeyboardEvent<HTMLTextAreaElement>) => {
    const { key, ctrlKey, metaKey, shiftKey, nativeEvent } = event;
    const step = { ArrowDown: 1, ArrowUp: offered.length - 1 }[key];
    const isOwn = step !== undefined || ["Enter", "Tab", "Escape"].includes(key);
    if (!active || !isOwn || ctrlKey || metaKey || shiftKey || nativeEvent.isComposing) {
      return onKeyDown?.(event);
    }
    event.preventDefault();
    if (step !== undefined) {
      setChosen((offered.indexOf(active) + step) % offered.length);
    } else if (key === "Escape") {
      setCaret(undefined);
    } else {
      pick(active);
    }
  };

  const mentioned = [...new Set(piecesOf(value).flatMap(({ userId }) => userId ?? []))];
  return (
    <div ref={box} className="mention-field" data-editor={active ? "" : undefined}>
      <textarea
        dir="auto"
        {...rest}
        value={withNames(value, nameOf)}
        aria-autocomplete="list"
        aria-controls={active && listId}
        aria-activedescendant={active && listId + active}
        onChange={({ target }) => {
          setCaret(target.selectionEnd);
          setChosen(0);
          onChange?.(afterTyping(value, nameOf, target.value, target.selectionEnd));
        }}
        onSelect={({ currentTarget: { selectionEnd } }) => setCaret((at) => (at === selectionEnd ? at : undefined))}
        onBlur={() => setCaret(undefined)}
        onKeyDown={steer}
      />
      <div className="anchor">
        {active && (
          <div ref={reveal} id={listId} className="popover" role="listbox" aria-label="People to mention">
            {offered.map((userId) => (
              <button
                key={userId}
                type="button"
                id={listId + userId}
                className="choice"
                role="option"
                tabIndex={-1}
                aria-selected={userId === active}
                onMouseDown={keepFocus}
                onClick={() => pick(userId)}
              >
                <span className="row" aria-hidden>
                  <Avatar userId={userId} />
                </span>
                <bdi>{nameOf(userId)}</bdi>
              </button>
            ))}
          </div>
        )}
      </div>
      {mentioned.length > 0 && !rest.readOnly && (
        <small className="muted" aria-hidden>
          Mentions {mentioned.map(nameOf).join(", ")}
        </small>
      )}
    </div>
  );
}
