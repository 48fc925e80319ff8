import type { Identified } from "@boardlog/client";
import type { Attachment } from "@boardlog/client/api";
import { File as FileIcon, Plus, X } from "lucide-react";
import { useRef, useState } from "react";
import { useAccount } from "../account";
import { useBoard } from "../board/context";
import { formatSize } from "../format";
import { Button, IconButton } from "../ui/buttons";
import { Age } from "../ui/chips";
import { UploadProgress, useUploads } from "./progress";
import { uploadsOf } from "./uploads";

/** The types that the server sends as images. It sends all others as downloads, SVG too. */
const images = /^image\/(png|jpeg|gif|webp|avif|bmp)$/;

/** A preview fetches the whole image. */
const largestPreview = 16 << 20;

export function Files({ cardId }: { cardId: string }) {
  const { client } = useAccount();
  const { board, canEdit } = useBoard();
  const chooser = useRef<HTMLInputElement>(null);
  const files = board.attachments(cardId).filter(({ url }) => !url);
  const uploads = useUploads().filter((upload) => upload.boardId === board.id && upload.cardId === cardId);
  return (
    <>
      {files.length + uploads.length > 0 && (
        <section className="stack tight">
          <h3>Files</h3>
          <ul className="files">
            {files.map((file) => (
              <FileRow key={file.id} cardId={cardId} file={file} />
            ))}
            {uploads.map((upload) => (
              <li key={`upload ${upload.id}`}>
                <UploadProgress upload={upload} />
              </li>
            ))}
          </ul>
        </section>
      )}
      {canEdit && (
        <div className="add-part">
          <Button
            icon={Plus}
            className="quiet adder"
            title="You can also drop or paste files here"
            onClick={() => chooser.current?.click()}
          >
            Add a file
          </Button>
          <input
            ref={chooser}
            type="file"
            multiple
            hidden
            onChange={({ target }) => {
              uploadsOf(client).add(board.id, cardId, [...(target.files ?? [])]);
              target.value = "";
            }}
          />
        </div>
      )}
    </>
  );
}

function FileRow({ cardId, file }: { cardId: string; file: Identified<Attachment> }) {
  const { id: attachmentId, fileId, size, sha256, mediaType, createdAt } = file;
  const { client } = useAccount();
  const { board, canEdit, announce } = useBoard();
  const [isBroken, setBroken] = useState(false);
  const name = file.name || "Unnamed file";
  const url = client.files.url(board.id, fileId);
  // A file has no id after a redaction, or an import without it. It has no hash until the server has attached it.
  const detail = !fileId ? "Not available" : sha256 ? formatSize(Number(size)) : "Not saved yet";
  return (
    <li>
      {images.test(mediaType) && size <= largestPreview && !isBroken ? (
        <a className="thumbnail" href={url} target="_blank" rel="noopener" draggable={false}>
          <img src={url} alt={`Preview of ${name}`} loading="lazy" draggable={false} onError={() => setBroken(true)} />
        </a>
      ) : (
        <span className="thumbnail">
          <FileIcon />
        </span>
      )}
      <div className="grow file-text">
        <a className="clipped" dir="auto" href={sha256 ? url : undefined} download={name} title={name}>
          {name}
        </a>
        <small className="muted">
          {detail} · <Age time={createdAt} />
        </small>
      </div>
      {canEdit && (
        <IconButton
          icon={X}
          className="on-hover"
          label={`Remove file ${name}`}
          onClick={() => announce("The file is removed.", { deleteAttachment: { cardId, attachmentId } })}
        />
      )}
    </li>
  );
}
