import type { ImportNote, ImportTrelloResponse } from "@boardlog/client/api";
import { FileUp, LoaderCircle, X } from "lucide-react";
import { Link } from "wouter";
import { useCurrent } from "../cell";
import { count } from "../format";
import { Button, IconButton } from "../ui/buttons";
import { Problem } from "../ui/states";
import { boardPath } from "../urls";
import { ImportForm } from "./form";
import type { ImportQueue, Job } from "./queue";

export function Imports({ queue }: { queue: ImportQueue }) {
  const jobs = useCurrent(queue);
  const ready = jobs.filter(({ state }) => state === "ready");
  const isReading = jobs.some(({ state }) => state === "reading");
  return (
    <>
      <label className={jobs.length > 0 ? "drop-zone small" : "drop-zone"}>
        <FileUp />
        <strong>Drop {jobs.length > 0 && "more "}exports here, or choose them</strong>
        {jobs.length === 0 && (
          <span className="muted">In Trello: the board's menu › Print, export and share › Export as JSON</span>
        )}
        <input
          type="file"
          className="hidden"
          accept=".json,application/json"
          multiple
          onChange={({ target }) => {
            queue.add([...(target.files ?? [])]);
            target.value = "";
          }}
        />
      </label>
      <ul className="entries compact" aria-label="Exports">
        {jobs.map((job) => (
          <Row key={job.id} job={job} queue={queue} />
        ))}
      </ul>
      {ready.length > 0 && <ImportForm jobs={ready} disabled={isReading} onStart={(options) => queue.start(options)} />}
    </>
  );
}

const progress: Partial<Record<Job["state"], string>> = {
  reading: "Reading…",
  waiting: "Waiting…",
  importing: "Importing…",
};

function Row({ job: { id, file, state, mayRetry, result, problem }, queue }: { job: Job; queue: ImportQueue }) {
  if (result) {
    return <Imported result={result} />;
  }
  return (
    <li className="stack tight">
      <div className="row">
        <bdi className="grow address">{file.name}</bdi>
        <span className="badge" role="status">
          {progress[state] && <LoaderCircle className="spin" />} {progress[state]}
        </span>
        {state === "failed" && mayRetry && <Button onClick={() => queue.retry(id)}>Try again</Button>}
        {state !== "importing" && (
          <IconButton icon={X} label={`Remove ${file.name}`} onClick={() => queue.remove((each) => each.id === id)} />
        )}
      </div>
      <Problem error={problem} />
    </li>
  );
}

function Imported({ result: { boardId, name, counts, notes, alreadyImported } }: { result: ImportTrelloResponse }) {
  return (
    <li className="stack tight">
      <p>
        <strong dir="auto">{name}</strong> {alreadyImported ? "was imported before" : "is ready"}
        {counts &&
          `, with ${count(counts.lists, "list")}, ${count(counts.cards, "card")}, ${count(counts.comments, "comment")} and ${count(counts.events, "event")} of history`}
        . {!!counts?.mappedPeople && `The work of ${count(counts.mappedPeople, "user")} is under their own name.`}
      </p>
      {notes.length > 0 && (
        <>
          <h3 className="caps">Left out or changed</h3>
          <ul className="notes stack tight">
            {notes.map((note) => (
              <li key={note.message}>
                <p>{note.message.replace(/`(.*?)`/g, "“$1”")}</p>
                <small className="muted">{detailsOf(note)}</small>
              </li>
            ))}
          </ul>
        </>
      )}
      <div className="row end">
        <Link href={boardPath(boardId)} className="button primary" aria-label={`Open the board ${name}`}>
          Open the board
        </Link>
      </div>
    </li>
  );
}

/** The server names this many different things for a note, at most. */
const mostExamples = 5;

/** Says how many things a note is about, and which. Trello's names for its actions are split into words. */
function detailsOf({ count: amount, examples }: ImportNote): string {
  const inWords = (text: string) =>
    /^[a-z]+[A-Z][A-Za-z]+( \w+)*$/.test(text) ? text.replace(/\B[A-Z]/g, " $&").toLowerCase() : text;
  const named = examples.filter(Boolean).map(inWords).join(", ");
  const lead = examples.length >= mostExamples && amount > examples.length ? ", among them" : ":";
  return `${amount.toLocaleString()} in all${named && `${lead} ${named}`}`;
}
