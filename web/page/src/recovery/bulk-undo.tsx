import type { BulkUndoRequest } from "@boardlog/client/api";
import { type Timestamp, timestampFromMs, timestampMs } from "@bufbuild/protobuf/wkt";
import { useState } from "react";
import { useAccount } from "../account";
import { useBoard } from "../board/context";
import { asLocalText } from "../dates";
import { Button } from "../ui/buttons";
import { Problem } from "../ui/states";
import { ActorMenu } from "./actor-menu";
import { Preview } from "./preview";

const minuteMs = 60_000;

type Selection = Partial<Pick<BulkUndoRequest, "actorId" | "ruleId" | "undoRecoveryIds" | "since" | "until">>;

/** Undoes what one person or rule did in a span of time. With `recoveryId`, it undoes that earlier recovery. */
export function BulkUndo({ recoveryId, onClose }: { recoveryId?: string; onClose(): void }) {
  return recoveryId ? (
    <>
      <p>This takes back a whole bulk undo, or a whole restore of the board. What was done after it stays.</p>
      <UndoPreview name={recoveryId} selection={{ undoRecoveryIds: [recoveryId] }} onClose={onClose} />
    </>
  ) : (
    <Chooser onClose={onClose} />
  );
}

function Chooser({ onClose }: { onClose(): void }) {
  const [who, setWho] = useState("");
  const [from, setFrom] = useState(() => asLocalText(new Date(Date.now() - 60 * minuteMs)));
  const [to, setTo] = useState("");
  // The fields have no seconds, so the last minute counts whole.
  const [since, until] = [new Date(from).getTime(), to ? new Date(to).getTime() + minuteMs - 1 : undefined];
  const problem = Number.isNaN(since)
    ? "Give the time to start from."
    : until && until < since && "The end lies before the start.";
  const [kind, id] = who.split("/");
  const name = `${who} ${from} ${to}`;
  const timeField = (label: string, value: string, set: (value: string) => void) => (
    <label className="field half">
      <span>{label}</span>
      <input type="datetime-local" max="9999-12-30T23:59" value={value} onChange={({ target }) => set(target.value)} />
    </label>
  );
  return (
    <>
      <p>This takes back what one person or rule did on this board. What others did stays.</p>
      <ActorMenu value={who} onChange={setWho} />
      <div className="row wraps">
        {timeField("From", from, setFrom)}
        {timeField("Until (optional)", to, setTo)}
      </div>
      <Problem error={problem} />
      {who && !problem ? (
        <UndoPreview
          key={name}
          name={name}
          selection={{
            ...(kind === "rules" ? { ruleId: id } : { actorId: id }),
            since: timestampFromMs(since),
            until: until ? timestampFromMs(until) : undefined,
          }}
          onClose={onClose}
        />
      ) : (
        <div className="row end">
          <Button onClick={onClose}>Cancel</Button>
        </div>
      )}
    </>
  );
}

function earlier(a: Timestamp | undefined, b: Timestamp | undefined): Timestamp | undefined {
  return a && b && timestampMs(a) < timestampMs(b) ? a : b;
}

function UndoPreview({ name, selection, onClose }: { name: string; selection: Selection; onClose(): void }) {
  const { recovery } = useAccount().client.api;
  const request = { boardId: useBoard().board.id, ...selection };
  return (
    <Preview
      name={name}
      verb="Undo these changes"
      said="The changes are undone."
      dryRun={(signal) => recovery.bulkUndo({ ...request, dryRun: true }, { signal })}
      // A preview's events have the server's time, so nothing that was done after the preview is undone.
      run={(recoveryId, { events }) =>
        recovery.bulkUndo({ ...request, recoveryId, until: earlier(request.until, events[0]?.time) })
      }
      onDone={onClose}
      onCancel={onClose}
    />
  );
}
