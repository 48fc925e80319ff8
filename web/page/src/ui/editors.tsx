// When it saves, each editor also passes the text as it was before the user started typing. The caller sends
// that text as the base, so that the edit cannot overwrite what someone else wrote meanwhile.

import { Plus } from "lucide-react";
import { type KeyboardEvent, useRef, useState } from "react";
import { useAccount } from "../account";
import { Button } from "./buttons";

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
function useRefocus() {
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
  onSave(text: string, base: string): void;
}

/** One line of text that is edited in place. Enter or moving the focus away saves, and Escape cancels. */
export function Line({ value, label, placeholder, readOnly, onSave }: LineProps) {
  const [base, setBase] = useState<string>();
  const opener = useRefocus();
  const open = useRef(false);
  const shown = value || <span className="muted">{placeholder ?? "Untitled"}</span>;
  if (readOnly) {
    return <bdi className="line">{shown}</bdi>;
  }
  if (base === undefined) {
    const start = () => {
      open.current = true;
      setBase(value);
    };
    return (
      <button ref={opener.ref} type="button" className="line" dir="auto" title={`Edit: ${label}`} onClick={start}>
        {shown}
      </button>
    );
  }
  const finish = (typed: string) => {
    const text = typed.trim();
    if (open.current && text !== base.trim() && (text || placeholder)) {
      onSave(text, base);
    }
    open.current = false;
    setBase(undefined);
  };
  return (
    <textarea
      ref={focusAtEnd}
      className="line"
      rows={1}
      dir="auto"
      aria-label={label}
      defaultValue={base}
      data-editor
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

/** A button that opens a field for adding several items in a row. Typed text is kept when the field closes. */
export function Adder({
  label,
  placeholder,
  onAdd,
}: {
  label: string;
  placeholder: string;
  onAdd(text: string): void;
}) {
  const [open, setOpen] = useState(false);
  const [text, setText] = useState("");
  const opener = useRefocus();
  if (!open) {
    return (
      <Button ref={opener.ref} icon={Plus} className="quiet adder" onClick={() => setOpen(true)}>
        {label}
      </Button>
    );
  }
  const add = () => {
    if (text.trim()) {
      onAdd(text.trim());
      setText("");
    }
  };
  const close = () => {
    opener.arm();
    setOpen(false);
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
        onChange={(event) => setText(event.target.value)}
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
        <Button className="quiet" onClick={close}>
          Cancel
        </Button>
      </div>
    </div>
  );
}

export interface Draft {
  readonly text: string;
  readonly base: string;
}

/** Holds the draft of a long text. The draft survives closing the card and reloading the tab. */
export function useDraft(key: string): [Draft | undefined, (draft?: Draft) => void] {
  const name = `draft ${useAccount().user.id} ${key}`;
  const [draft, setDraft] = useState<Draft | undefined>(
    () => JSON.parse(sessionStorage.getItem(name) ?? "0") || undefined,
  );
  const set = (next?: Draft) => {
    setDraft(next);
    if (next) {
      sessionStorage.setItem(name, JSON.stringify(next));
    } else {
      sessionStorage.removeItem(name);
    }
  };
  return [draft, set];
}

interface WriterProps {
  draft: Draft;
  label: string;
  action?: string;
  onChange(draft?: Draft): void;
  onSave(text: string, base: string): void;
}

/** Edits Markdown. Ctrl-Enter saves. */
export function Writer({ draft, label, action = "Save", onChange, onSave }: WriterProps) {
  const save = () => {
    if (draft.text.trim() !== draft.base.trim()) {
      onSave(draft.text, draft.base);
    }
    onChange();
  };
  return (
    <div className="stack tight">
      <textarea
        ref={focusAtEnd}
        className="writer"
        dir="auto"
        aria-label={label}
        value={draft.text}
        onChange={(event) => onChange({ ...draft, text: event.target.value })}
        onKeyDown={(event) => isEnter(event) && (event.ctrlKey || event.metaKey) && save()}
      />
      <div className="row">
        <Button className="primary" onClick={save}>
          {action}
        </Button>
        <Button className="quiet" onClick={() => onChange()}>
          Cancel
        </Button>
        <small className="muted push">Markdown works here</small>
      </div>
    </div>
  );
}
