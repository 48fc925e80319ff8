import { type Refused, refusalOf } from "@boardlog/client";
import { TriangleAlert } from "lucide-react";
import { useState } from "react";
import { useAccount } from "../account";
import { useLiveBoard } from "../board/live";
import { useCurrent } from "../cell";
import { UploadNotice } from "../files/progress";
import { Button } from "../ui/buttons";
import { Notices } from "../ui/layers";
import { useMessage } from "../ui/message";
import { conflictOf } from "./clashes";
import { RefusalDialog, typedIn } from "./refusal";
import { StrandedDrafts } from "./stranded";
import { dismissToast, hints, toasts } from "./toast";

/** Shows temporary messages. It also shows unsaved text and the oldest refused edit, until the user deals with them. */
export function Tray() {
  const { outbox } = useAccount().client;
  const { refused } = useCurrent(outbox);
  const toast = useCurrent(toasts);
  const hint = useCurrent(hints);
  const message = useMessage();
  const [chosen, setReviewed] = useState<Refused>();
  const reviewed = refused.find((each) => each === chosen);
  const [oldest] = refused;
  // Following the board removes redacted text from its refusals, whichever screen is open.
  useLiveBoard(oldest && refusalOf(oldest.error)?.current ? oldest.request.boardId : "");
  const act = () => {
    dismissToast();
    toast?.action?.run();
  };
  return (
    <>
      <Notices>
        <aside className="tray" aria-label="Notices" aria-live="polite">
          {toast && (
            <div className="notice">
              <span>{toast.text}</span>
              {toast.action && <Button onClick={act}>{toast.action.name}</Button>}
            </div>
          )}
          {hint && (
            <div className="notice">
              <span>{hint.text}</span>
              {hint.action && <Button onClick={hint.action.run}>{hint.action.name}</Button>}
            </div>
          )}
          <UploadNotice />
          <StrandedDrafts />
          {oldest && !reviewed && (
            <div className="notice refused">
              <TriangleAlert />
              <span>
                <strong>{conflictOf(oldest) ? "Two edits clash." : "An edit was not saved."}</strong>{" "}
                {conflictOf(oldest) ? "Both versions are kept." : message(oldest.error)}
                {refused.length > 1 && ` (${refused.length - 1} more)`}
              </span>
              {conflictOf(oldest) || typedIn(oldest) ? (
                <Button onClick={() => setReviewed(oldest)}>Review</Button>
              ) : (
                <Button onClick={() => outbox.discard(oldest)}>Dismiss</Button>
              )}
            </div>
          )}
        </aside>
      </Notices>
      {reviewed && <RefusalDialog refused={reviewed} onClose={() => setReviewed(undefined)} />}
    </>
  );
}
