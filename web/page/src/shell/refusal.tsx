import { editsToRetry, type Refused, refusalOf } from "@boardlog/client";
import type { Record as BoardRecord, Command, MergePart } from "@boardlog/client/api";
import { useQuery } from "@tanstack/react-query";
import { createElement } from "react";
import { Link } from "wouter";
import { useAccount } from "../account";
import { rememberEdit } from "../board/editor";
import { MentionField } from "../mentions/field";
import { withNames } from "../mentions/text";
import { messageOf } from "../messages";
import { formatNumber } from "../numbers";
import { Button } from "../ui/buttons";
import { useNames } from "../ui/chips";
import { useDraft } from "../ui/drafts";
import { Dialog } from "../ui/layers";
import { Problem } from "../ui/states";
import { boardPath, cardPath } from "../urls";
import { useClashWords } from "./clash-words";
import { conflictOf } from "./clashes";
import { toast } from "./toast";

type Fields = Record<string, unknown>;

const typedFields = ["title", "text", "name", "description", "url"];

function textsOf({ kind }: Command): unknown[] {
  if (kind.case === "setFieldValue") {
    const held = kind.value.value?.value;
    return held?.case === "text" ? [held.value] : held?.case === "number" ? [formatNumber(held.value)] : [];
  }
  if (kind.case === "updateField" && kind.value.options) {
    const known = kind.value.base?.options?.options.map(({ name }) => name);
    return kind.value.options.options.map(({ name }) => name).filter((name) => !known?.includes(name));
  }
  return typedFields.map((name) => (kind.value as Fields)[name]);
}

/** Returns all the text that the user typed for a request. */
export function typedIn({ request }: Refused): string {
  return request.commands.flatMap(textsOf).filter(Boolean).join("\n\n");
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
  const stored = textOf(refusal?.current, field);
  const { current: theirs = stored, proposed = String(command[field] ?? ""), parts = [] } = refusal?.merge ?? {};
  const [draft, setDraft] = useDraft(`refused ${refused.request.requestId}`, { quiet: true });
  const mine = draft?.text ?? proposed;
  const cardId = String(command.cardId ?? "");
  const { data: card } = useQuery({
    queryKey: ["board", boardId, "card", cardId],
    queryFn: async () => (await client.api.query.getCard({ boardId, cardId })).card,
    enabled: !!cardId,
  });
  const words = useClashWords(refused);

  const discard = () => {
    void client.outbox.discard(refused);
    setDraft();
    onClose();
  };
  const retry = async (text: string) => {
    const edits = editsToRetry(refused);
    if (field) {
      Object.assign(Object.values(edits[index] ?? {})[0], { [field]: text });
    }
    try {
      const pending = client.submit(boardId, ...edits);
      rememberEdit(pending);
      onClose();
      await pending.saved;
      setDraft();
      await client.outbox.discard(refused);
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
          <MentionField className="writer" readOnly value={typedIn(refused)} />
        </label>
        <div className="row end">
          <Button onClick={discard}>Discard</Button>
          <Button className="primary" onClick={() => retry(mine)}>
            Try again
          </Button>
        </div>
      </Dialog>
    );
  }
  return (
    <Dialog title="Two edits clash" shape="wide" onClose={onClose}>
      <p>
        Someone changed the {words.what} on {where} while you did. Whichever you choose, their version stays in the
        history.
      </p>
      {parts.length > 0 && <Disputes parts={parts} />}
      <div className="versions">
        <div className="stack tight">
          <label className="field">
            <span className="theirs">Their version, {theirs === stored ? "as saved" : "with your other changes"}</span>
            <MentionField readOnly value={field ? theirs : words.theirs} />
          </label>
          <Button onClick={() => (theirs === stored ? discard() : retry(theirs))}>Keep theirs</Button>
        </div>
        <div className="stack tight">
          <label className="field">
            <span className="mine">Your version{field && ", which you can edit"}</span>
            <MentionField
              readOnly={!field}
              value={field ? mine : words.mine}
              data-draft
              onChange={(text) => setDraft({ text, base: proposed })}
            />
          </label>
          <Button className="primary" onClick={() => retry(mine)}>
            Save mine
          </Button>
        </div>
      </div>
    </Dialog>
  );
}

/** How many letters of agreed text are shown on each side of a dispute. */
const context = 80;

function abridged(text: string, hasBefore: boolean, hasAfter: boolean): string {
  const letters = [...text];
  const [head, tail] = [hasBefore ? letters.slice(0, context) : [], hasAfter ? letters.slice(-context) : []];
  return letters.length > 2 * context ? `${head.join("")} … ${tail.join("")}` : text;
}

/** Shows the merged text, with both sides' words marked wherever they clash. */
function Disputes({ parts }: { parts: MergePart[] }) {
  const nameOf = useNames();
  const side = (className: string, whose: string, words: string) => (
    <mark className={className} title={whose}>
      {withNames(words, nameOf) || <i>nothing</i>}
    </mark>
  );
  const shown = parts.map(({ text, disputed, current, proposed }, at) =>
    disputed ? (
      <>
        {side("theirs", "Theirs", current)} / {side("mine", "Yours", proposed)}
      </>
    ) : (
      abridged(withNames(text, nameOf), at > 0, at < parts.length - 1)
    ),
  );
  return (
    <div className="field">
      <span>Only the marked words are in dispute. Both versions have all the other changes.</span>
      {createElement("p", { className: "disputes", dir: "auto" }, ...shown)}
    </div>
  );
}
