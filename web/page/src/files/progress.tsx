import { refusalOf } from "@boardlog/client";
import { Reason } from "@boardlog/client/api";
import { CloudUpload, TriangleAlert, X } from "lucide-react";
import { useLocation } from "wouter";
import { useAccount } from "../account";
import { useCurrent } from "../cell";
import { formatSize } from "../format";
import { Button, IconButton } from "../ui/buttons";
import { useMessage } from "../ui/message";
import { cardPath } from "../urls";
import { type Upload, uploadsOf } from "./uploads";

export function useUploads(): readonly Upload[] {
  return useCurrent(uploadsOf(useAccount().client));
}

/** Shows how far an upload is, or why it failed. `others` is the number of uploads that are not shown. */
export function UploadProgress({ upload, others = 0 }: { upload: Upload; others?: number }) {
  const { id, file, state, sent, error } = upload;
  const uploads = uploadsOf(useAccount().client);
  const message = useMessage();
  const failed = state === "failed";
  const isTooLarge = refusalOf(error)?.reason === Reason.TOO_LARGE;
  const progress = state === "waiting" ? "Waiting" : `${formatSize(sent)} of ${formatSize(file.size)}`;
  return (
    <>
      <span className={`thumbnail ${failed ? "failed" : ""}`}>{failed ? <TriangleAlert /> : <CloudUpload />}</span>
      <div className="grow file-text">
        <bdi className="clipped">{file.name}</bdi>
        {!failed && <progress aria-label={`Upload of ${file.name}`} value={sent} max={file.size || 1} />}
        <small className="muted" role={failed ? "alert" : undefined} aria-live={failed ? undefined : "off"}>
          {failed ? `Not uploaded. ${message(error)}` : progress}
          {others > 0 && ` (${others} more)`}
        </small>
      </div>
      {failed && !isTooLarge && <Button onClick={() => uploads.retry(id)}>Retry</Button>}
      <IconButton icon={X} label={`Cancel the upload of ${file.name}`} onClick={() => uploads.remove(id)} />
    </>
  );
}

/** Shows the uploads to cards that are not open. A failed one comes first. */
export function UploadNotice() {
  const [path] = useLocation();
  const unseen = useUploads().filter(({ boardId, cardId }) => cardPath(boardId, cardId) !== path);
  const upload = unseen.find(({ state }) => state === "failed") ?? unseen[0];
  return (
    upload && (
      <div className="notice upload">
        <UploadProgress upload={upload} others={unseen.length - 1} />
      </div>
    )
  );
}
