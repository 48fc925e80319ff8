import { PencilLine } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { useAccount } from "../account";
import { useCurrent } from "../cell";
import { MentionField } from "../mentions/field";
import { withNames } from "../mentions/text";
import { Button } from "../ui/buttons";
import { useNames } from "../ui/chips";
import { Dialog } from "../ui/layers";

/** Offers the typed text that no editor shows, as after Back, a card's deletion or the loss of a role. */
export function StrandedDrafts() {
  const { drafts } = useAccount();
  const [path] = useLocation();
  const [isOpen, setOpen] = useState(false);
  const nameOf = useNames();
  useCurrent(drafts);
  const stranded = drafts.stranded();
  const [, newest] = stranded.at(-1) ?? [];
  if (!newest) {
    if (isOpen) {
      setOpen(false);
    }
    return null;
  }
  const close = () => setOpen(false);
  return isOpen ? (
    <Dialog title="Unsaved text" onClose={close}>
      <p className="muted">This tab keeps it until you save it, discard it or sign out.</p>
      {stranded.map(([key, draft]) => (
        <div key={key} className="stack tight">
          <MentionField className="writer" aria-label="What you wrote" readOnly value={draft.text} />
          <div className="row end">
            <Button onClick={() => drafts.put(key)}>Discard</Button>
            {draft.path !== path && (
              <Link href={draft.path} className="button" onClick={close}>
                Go back to it
              </Link>
            )}
          </div>
        </div>
      ))}
    </Dialog>
  ) : (
    <div className="notice">
      <PencilLine />
      <span className="clipped">
        <strong>Unsaved text{stranded.length > 1 && ` (${stranded.length})`}:</strong>{" "}
        <bdi>{withNames(newest.text, nameOf).slice(0, 200)}</bdi>
      </span>
      <Button onClick={() => setOpen(true)}>Show</Button>
    </div>
  );
}
