import type { ImportTrelloResponse } from "@boardlog/client/api";
import { useMutation } from "@tanstack/react-query";
import { FileUp } from "lucide-react";
import { useEffect, useState } from "react";
import { Link } from "wouter";
import { useAccount } from "../account";
import { count, localTimeZone } from "../format";
import { Dialog } from "../ui/layers";
import { Loading, Problem } from "../ui/states";
import { boardPath } from "../urls";

const maxBytes = 256 << 20;

/** Imports a Trello export that the user chooses in a dialog or drops anywhere on the page. */
export function useImporter() {
  const { client } = useAccount();
  const [isOpen, setOpen] = useState(false);
  const { mutate, reset, data, error, isPending, variables } = useMutation({
    mutationFn: async (file: File) => {
      if (file.size > maxBytes) {
        throw new Error("the file is larger than the limit of 256 MiB");
      }
      return client.api.import.importTrello({
        file: new Uint8Array(await file.arrayBuffer()),
        timeZone: localTimeZone,
      });
    },
  });

  useEffect(() => {
    const take = (event: DragEvent) => {
      if (event.dataTransfer?.types.includes("Files")) {
        event.preventDefault();
        setOpen(true);
        const [file] = event.dataTransfer.files;
        if (file && event.type === "drop") {
          mutate(file);
        }
      }
    };
    const listening = new AbortController();
    addEventListener("dragover", take, listening);
    addEventListener("drop", take, listening);
    return () => listening.abort();
  }, [mutate]);

  const close = () => {
    setOpen(false);
    reset();
  };
  const element = isOpen && (
    <Dialog title="Import from Trello" onClose={close}>
      {isPending && <Loading>Importing {variables.name}…</Loading>}
      {data && <Imported result={data} />}
      <Problem error={error} />
      {!isPending && !data && (
        <label className="drop-zone">
          <FileUp />
          <strong>Drop the export here, or choose it</strong>
          <span className="muted">In Trello: the board's menu › Print, export and share › Export as JSON</span>
          <input
            type="file"
            className="hidden"
            accept=".json,application/json"
            onChange={({ target }) => target.files?.[0] && mutate(target.files[0])}
          />
        </label>
      )}
    </Dialog>
  );
  return { element, open: () => setOpen(true) };
}

function Imported({ result: { boardId, name, counts, notes, alreadyImported } }: { result: ImportTrelloResponse }) {
  return (
    <>
      <p>
        <strong>{name}</strong> {alreadyImported ? "was imported before" : "is ready"}
        {counts &&
          `, with ${count(counts.lists, "list")}, ${count(counts.cards, "card")}, ${count(counts.comments, "comment")} and ${count(counts.events, "event")} of history`}
        .
      </p>
      {notes.length > 0 && (
        <ul className="notes" aria-label="What was left out or changed">
          {notes.map((note) => (
            <li key={note.message}>
              {note.message} <span className="muted">({note.count.toLocaleString()})</span>
            </li>
          ))}
        </ul>
      )}
      <div className="row end">
        <Link href={boardPath(boardId)} className="button primary">
          Open the board
        </Link>
      </div>
    </>
  );
}
