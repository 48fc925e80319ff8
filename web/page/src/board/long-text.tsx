import { Pencil } from "lucide-react";
import { Button } from "../ui/buttons";
import { useDraft, Writer } from "../ui/editors";
import { Markdown } from "../ui/markdown";

interface Props {
  /** Identifies this text's draft. It must be unique within the board. */
  draftKey: string;
  title: string;
  text: string;
  readOnly: boolean;
  onSave(text: string, base: string): unknown;
}

/** A titled piece of Markdown that can be edited. */
export function LongText({ draftKey, title, text, readOnly, onSave }: Props) {
  const [draft, setDraft] = useDraft(draftKey, { shown: !readOnly });
  const start = () => setDraft({ text, base: text });
  return (
    <section className="stack tight">
      <div className="section-head">
        <h3>{title}</h3>
        {!readOnly && !draft && text && (
          <Button icon={Pencil} className="quiet" aria-label={`Edit ${title.toLowerCase()}`} onClick={start}>
            Edit
          </Button>
        )}
      </div>
      {draft && !readOnly ? (
        <Writer draft={draft} label={title} onChange={setDraft} onSave={onSave} />
      ) : text ? (
        <Markdown text={text} />
      ) : readOnly ? (
        <p className="muted">There is no description.</p>
      ) : (
        <button type="button" className="prompt" onClick={start}>
          Add a description…
        </button>
      )}
    </section>
  );
}
