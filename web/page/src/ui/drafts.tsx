import { newId } from "@boardlog/client";
import { type ComponentProps, createContext, use, useLayoutEffect, useState, useSyncExternalStore } from "react";
import { useAccount } from "../account";
import type { Draft } from "../drafts";
import { basePath } from "../urls";

/** Keeps apart the drafts of different boards, whose cards and lists may have the same ids. */
export const DraftScope = createContext("");

interface DraftOptions {
  /** False while the caller shows no editor for the draft, as after the user's role is lowered. */
  shown?: boolean;
  /** For text that is not worth a notice. It still comes back when its field does. */
  quiet?: boolean;
}

/**
 * Holds typed text so that it cannot be lost. While no editor shows it, a notice offers it to the user. With a key,
 * it also returns to its editor when that is next on the screen.
 */
export function useDraft(
  key: string | undefined,
  { shown = true, quiet }: DraftOptions = {},
): [Draft | undefined, (draft?: Draft) => void] {
  const { drafts } = useAccount();
  const [anonymous] = useState(newId);
  const name = `${use(DraftScope)} ${key ?? anonymous}`;
  const draft = useSyncExternalStore(drafts.subscribe, () => drafts.current.get(name));
  useLayoutEffect(() => (shown ? drafts.show(name) : undefined), [drafts, name, shown]);
  const set = (next?: Draft) =>
    drafts.put(name, next && { ...next, quiet, path: location.pathname.slice(basePath.length) });
  return [draft, set];
}

/** A form's text field that keeps its text while the form is closed. Resetting the form does not empty it. */
export function DraftInput({ draftKey, ...props }: ComponentProps<"input"> & { draftKey: string }) {
  const [draft, setDraft] = useDraft(draftKey, { quiet: true });
  return (
    <input
      {...props}
      data-draft
      value={draft?.text ?? ""}
      onChange={({ target }) => setDraft({ text: target.value, base: "" })}
    />
  );
}
