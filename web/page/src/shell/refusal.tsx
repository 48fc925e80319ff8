import { editsToRetry, type Refused, refusalOf } from "@boardlog/client";
import { type Record as BoardRecord, type Conflict, Reason } from "@boardlog/client/api";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "wouter";
import { useAccount } from "../account";
import { messageOf } from "../queries";
import { Button } from "../ui/buttons";
import { Dialog } from "../ui/layers";
import { Problem } from "../ui/states";
import { boardPath, cardPath } from "../urls";
import { toast } from "./toast";

type Fields = Record<string, unknown>;

const typedFields = ["title", "text", "name", "description", "url"];

/**
 * Returns the conflict that caused a refusal, if any. A refused undo is not treated as a conflict, because the
 * user has no version of their own to choose.
 */
export function conflictOf({ request, error }: Refused): Conflict | undefined {
  const refusal = refusalOf(error);
  const undoes = request.commands.some(({ kind }) => kind.case === "undo");
  return refusal?.reason === Reason.CONFLICT && !undoes ? refusal.conflicts[0] : undefined;
}

/** Returns all the text that the user typed for a request. */
export function typedIn({ request }: Refused): string {
  const texts = request.commands.flatMap(({ kind }) => typedFields.map((name) => (kind.value as Fields)[name]));
  return texts.filter(Boolean).join("\n\n");
}

function textOf(record: BoardRecord | undefined, field: string): string {
  return String((record?.value.value as Fields | undefined)?.[field] ?? "");
}

/** Shows why an edit was refused, and what the edit contained. Closing the dialog neither retries nor discards it. */
export function RefusalDialog({ refused, onClose }: { refused: Refused; onClose(): void }) {
  const { client } = useAccount();
  const { boardId, commands } = refused.request;
  const refusal = refusalOf(refused.error);
  const conflict = conflictOf(refused);
  const index = refusal?.commandIndex ?? 0;
  const command = commands[index]?.kind.value as Fields;
  const field = conflict && typedFields.includes(conflict.field) ? conflict.field : "";
  const [mine, setMine] = useState(String(command[field] ?? ""));
  const cardId = String(command.cardId ?? "");
  const { data: card } = useQuery({
    queryKey: ["board", boardId, "card", cardId],
    queryFn: async () => (await client.api.query.getCard({ boardId, cardId })).card,
    enabled: !!cardId,
  });
  const nameOf = useListNames(boardId, conflict);

  const discard = () => {
    void client.outbox.discard(refused);
    onClose();
  };
  const retry = async () => {
    const edits = editsToRetry(refused);
    if (field) {
      Object.assign(Object.values(edits[index] ?? {})[0], { [field]: mine });
    }
    try {
      await client.submit(boardId, ...edits).saved;
      discard();
    } catch (error) {
      toast(messageOf(error));
    }
  };
  const where = (
    <Link href={card ? cardPath(boardId, cardId) : boardPath(boardId)} onClick={onClose}>
      {card?.title ?? "the board"}
    </Link>
  );

  if (!conflict) {
    return (
      <Dialog title="An edit was not saved" onClose={onClose}>
        <Problem error={refused.error} />
        <label className="field">
          <span>What you wrote on {where}</span>
          <textarea className="writer" readOnly value={typedIn(refused)} />
        </label>
        <div className="row end">
          <Button onClick={discard}>Discard</Button>
          <Button className="primary" onClick={retry}>
            Try again
          </Button>
        </div>
      </Dialog>
    );
  }
  const what = refusal?.conflicts[0]?.key.endsWith("/description") ? "description" : conflict.field.replace(/Id$/, "");
  return (
    <Dialog title="Two edits clash" shape="wide" onClose={onClose}>
      <p>
        Someone changed the {what || "value"} on {where} while you did. Whichever you choose, their version stays in the
        history.
      </p>
      <div className="versions">
        <div className="stack tight">
          <label className="field">
            <span>Their version, as saved</span>
            <textarea readOnly value={field ? textOf(refusal?.current, field) : nameOf(conflict.current)} />
          </label>
          <Button onClick={discard}>Keep theirs</Button>
        </div>
        <div className="stack tight">
          <label className="field">
            <span>Your version{field && ", which you can edit"}</span>
            <textarea
              readOnly={!field}
              value={field ? mine : nameOf(conflict.proposed)}
              onChange={(event) => setMine(event.target.value)}
            />
          </label>
          <Button className="primary" onClick={retry}>
            Save mine
          </Button>
        </div>
      </div>
    </Dialog>
  );
}

/** Returns a function that maps list ids to names, because a conflict over a move contains only the ids. */
function useListNames(boardId: string, conflict: Conflict | undefined): (value: string) => string {
  const { client } = useAccount();
  const { data: names } = useQuery({
    queryKey: ["list-names", boardId],
    enabled: conflict?.field === "listId",
    queryFn: async () => {
      const found = new Map<string, string>();
      const filter = { withoutComments: true, withoutArchivedCards: true };
      let pageToken = "";
      do {
        const page = await client.api.replay.getBoard({ boardId, filter, pageToken });
        for (const record of page.records.filter(({ value }) => value.case === "list")) {
          found.set(record.key, textOf(record, "name"));
        }
        pageToken = page.nextPageToken;
      } while (pageToken);
      return found;
    },
  });
  return (value) => names?.get(`lists/${value}`) ?? (value || "None");
}
