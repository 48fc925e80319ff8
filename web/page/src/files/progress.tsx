import { CloudUpload, TriangleAlert, X } from "lucide-react";
import { Link, useLocation } from "wouter";
import { useAccount } from "../account";
import { useCurrent } from "../cell";
import { formatSize } from "../format";
import { Button, IconButton } from "../ui/buttons";
import { useMessage } from "../ui/message";
import { cardPath } from "../urls";
import { mayRetry, type Upload, uploadsOf } from "./uploads";

export function useUploads(): readonly Upload[] {
  return useCurrent(uploadsOf(useAccount().client));
}

interface Props {
  upload: Upload;
  /** Where the file's name leads. */
  href?: string;
  /** The number of uploads that are not shown. */
  others?: number;
}

/** Shows how far an upload is, or why it failed. */
export function UploadProgress({ upload, href, others = 0 }: Props) {
  const { id, file, state, sent, error } = upload;
  const uploads = uploadsOf(useAccount().client);
  const message = useMessage();
  const failed = state === "failed";
  const progress = state === "waiting" ? "Waiting" : `${formatSize(sent)} of ${formatSize(file.size)}`;
  return (
    <>
      <span className={`thumbnail ${failed ? "failed" : ""}`}>{failed ? <TriangleAlert /> : <CloudUpload />}</span>
      <div className="grow file-text">
        {href ? (
          <Link href={href} className="clipped" dir="auto" title="Open its card">
            {file.name}
          </Link>
        ) : (
          <bdi className="clipped">{file.name}</bdi>
        )}
        {!failed && <progress aria-label={`Upload of ${file.name}`} value={sent} max={file.size || 1} />}
        <small className="muted" role={failed ? "alert" : undefined} aria-live={failed ? undefined : "off"}>
          {failed ? `Not uploaded. ${message(error)}` : progress}
          {others > 0 && ` (${others} more)`}
        </small>
      </div>
      {mayRetry(upload) && <Button onClick={() => uploads.retry()}>Retry</Button>}
      <IconButton icon={X} label={`Cancel the upload of ${file.name}`} onClick={() => uploads.remove(id)} />
    </>
  );
}

/** Shows the uploads to cards that are not open. A failed one comes first. */
export function UploadNotice() {
  const [path] = useLocation();
  const unseen = useUploads().filter(({ boardId, cardId }) => cardPath(boardId, cardId) !== path);
  const upload = unseen.find(mayRetry) ?? unseen.find(({ state }) => state === "failed") ?? unseen[0];
  return (
    upload && (
      <div className="notice upload">
        <UploadProgress upload={upload} href={cardPath(upload.boardId, upload.cardId)} others={unseen.length - 1} />
      </div>
    )
  );
}
