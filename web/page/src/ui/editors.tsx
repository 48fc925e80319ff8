// When it saves, each editor also passes the text as it was before the user started typing. The caller sends
// that text as the base, so that the edit cannot overwrite what someone else wrote meanwhile. If the caller
// returns false, the text was not saved, and stays in the editor.

import { Plus } from "lucide-react";
import { type KeyboardEvent, useRef, useState } from "react";
import type { Draft } from "../drafts";
import { MentionField } from "../mentions/field";
import { Button } from "./buttons";
import { useDraft } from "./drafts";

export { type Draft, useDraft };

function focusAtEnd(field: HTMLTextAreaElement | null): void {
  field?.focus();
  field?.setSelectionRange(field.value.length, field.value.length);
}

/** Whether the user pressed Enter to submit, and not to finish composing a Chinese, Japanese or Korean word. */
function isEnter(event: KeyboardEvent): boolean {
  return event.key === "Enter" && !event.nativeEvent.isComposing;
}

/**
 * Returns a ref for the button that opens an editor. After `arm` is called, the button gets the focus when it
 * is next rendered.
 */
export function useRefocus() {
  const armed = useRef(false);
  const ref = (button: HTMLButtonElement | null) => {
    if (button && armed.current) {
      armed.current = false;
      button.focus();
    }
  };
  const arm = () => {
    armed.current = true;
  };
  return { ref, arm };
}

interface LineProps {
  value: string;
  label: string;
  /** Shown when the value is empty. The user may save an empty value only if this is set. */
  placeholder?: string;
  readOnly?: boolean;
  /** Brings unsaved text back to this editor. It must be unique within the board. */
  draftKey?: string;
  onSave(text: string, base: string): unknown;
}

/** One line of text that is edited in place. Enter or moving the focus away saves, and Escape cancels. */
export function Line({ value, label, placeholder, readOnly, draftKey, onSave }: LineProps) {
  const [draft, setDraft] = useDraft(draftKey, { shown: !readOnly });
  const opener = useRefocus();
  // A draft that comes back does not take the focus, because losing it again would save the text unasked.
  const [wasClicked, setClicked] = useState(false);
  const finished = useRef<Draft>(undefined);
  const shown = value || <span className="muted">{placeholder ?? "Untitled"}</span>;
  if (readOnly) {
    return <bdi className="line">{shown}</bdi>;
  }
  if (!draft) {
    const start = () => {
      setClicked(true);
      setDraft({ text: value, base: value });
    };
    return (
      <button ref={opener.ref} type="button" className="line" dir="auto" title={`Edit: ${label}`} onClick={start}>
        {shown}
      </button>
    );
  }
  const { base } = draft;
  const finish = (typed: string) => {
    const text = typed.trim();
    const isNew = finished.current !== draft && text !== base.trim() && (text || placeholder);
    if (!isNew || onSave(text, base) !== false) {
      finished.current = draft;
      setDraft();
    }
  };
  return (
    <textarea
      ref={wasClicked ? focusAtEnd : undefined}
      className="line"
      rows={1}
      dir="auto"
      aria-label={label}
      value={draft.text}
      data-editor
      onChange={(event) => setDraft({ text: event.target.value, base })}
      onBlur={(event) => document.hasFocus() && finish(event.currentTarget.value)}
      onKeyDown={(event) => {
        if (isEnter(event) || event.key === "Escape") {
          event.preventDefault();
          opener.arm();
          finish(event.key === "Escape" ? base : event.currentTarget.value);
        }
      }}
    />
  );
}

interface AdderProps {
  label: string;
  placeholder: string;
  /** Brings unsaved text back to this field. It must be unique within the board. */
  draftKey?: string;
  onAdd(text: string): unknown;
}

/** A button that opens a field for adding several items in a row. Escape keeps the typed text, and Cancel drops it. */
export function Adder({ label, placeholder, draftKey, onAdd }: AdderProps) {
  const [chosen, setOpen] = useState<boolean>();
  const [draft, setDraft] = useDraft(draftKey, { shown: chosen !== false });
  const open = chosen ?? !!draft;
  const text = draft?.text ?? "";
  const opener = useRefocus();
  if (!open) {
    return (
      <Button ref={opener.ref} icon={Plus} className="quiet adder" onClick={() => setOpen(true)}>
        {label}
      </Button>
    );
  }
  const add = () => {
    if (text.trim() && onAdd(text.trim()) !== false) {
      setOpen(true);
      setDraft();
    }
  };
  const close = () => {
    opener.arm();
    setOpen(false);
  };
  const cancel = () => {
    setDraft();
    close();
  };
  return (
    <div className="stack tight" data-editor>
      <textarea
        ref={focusAtEnd}
        rows={1}
        dir="auto"
        aria-label={placeholder}
        placeholder={placeholder}
        value={text}
        onChange={(event) => setDraft({ text: event.target.value, base: "" })}
        onKeyDown={(event) => {
          if (isEnter(event)) {
            event.preventDefault();
            add();
          } else if (event.key === "Escape") {
            close();
          }
        }}
      />
      <div className="row">
        <Button className="primary" onClick={add}>
          Add
        </Button>
        <Button className="quiet" onClick={cancel}>
          Cancel
        </Button>
      </div>
    </div>
  );
}

interface WriterProps {
  draft: Draft;
  label: string;
  action?: string;
  onChange(draft?: Draft): void;
  onSave(text: string, base: string): unknown;
}

/** Edits Markdown. Ctrl-Enter saves. */
export function Writer({ draft, label, action = "Save", onChange, onSave }: WriterProps) {
  const save = () => {
    if (draft.text.trim() === draft.base.trim() || onSave(draft.text, draft.base) !== false) {
      onChange();
    }
  };
  return (
    <div className="stack tight">
      <MentionField
        ref={focusAtEnd}
        className="writer"
        data-draft
        aria-label={label}
        value={draft.text}
        onChange={(text) => onChange({ ...draft, text })}
        onKeyDown={(event) => isEnter(event) && (event.ctrlKey || event.metaKey) && save()}
      />
      <div className="row">
        <Button className="primary" onClick={save}>
          {action}
        </Button>
        <Button className="quiet" onClick={() => onChange()}>
          Cancel
        </Button>
        <small className="muted push">Markdown and @names</small>
      </div>
    </div>
  );
}
