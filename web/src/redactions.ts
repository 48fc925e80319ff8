// A refusal quotes the record that stood in the way. Those quotes must not outlive a redaction of that record.

import { clone, create, equals } from "@bufbuild/protobuf";
import * as api from "./api.js";
import { type Board, seqOf } from "./board.js";
import { refusalError, refusalOf } from "./errors.js";
import type { Refused } from "./outbox.js";
import type { Fields } from "./targets.js";

const textFields = ["title", "text", "name", "description", "url"];

/** Whether a record, or one that it is under, was redacted after event `seq`. */
function isRedactedAfter(board: Board, key: string, seq: bigint): boolean {
  return key.split("/").some((_, at, parts) => {
    const note = board.records.get(`redactions/${parts.slice(0, at + 1).join("/")}`)?.value;
    return note?.case === "redaction" && note.value.seq > seq;
  });
}

/** Blanks the text that a command's author started from. A retry then clashes with any newer text. */
function blankBase({ kind }: api.Command): void {
  if (kind.case === "editDescription") {
    kind.value.baseText &&= "";
  }
  const base = ((kind.value as Fields).base ?? {}) as Fields;
  for (const name of textFields.filter((name) => base[name])) {
    base[name] = "";
  }
}

/** Returns a refusal without the record that it quotes, or undefined if it quotes nothing that may be redacted. */
export function withoutRedacted({ request, error }: Refused, board: Board): Refused | undefined {
  const { current, commandIndex } = refusalOf(error) ?? {};
  if (!current || request.boardId !== board.id || !isRedactedAfter(board, current.key, seqOf(request.since))) {
    return undefined;
  }
  const present = board.records.get(current.key);
  if (present && equals(api.RecordSchema, present, current)) {
    return undefined;
  }
  const kept = clone(api.SubmitRequestSchema, request);
  const command = kept.commands[commandIndex ?? 0];
  if (command) {
    blankBase(command);
  }
  const message = "it was refused because of something whose text has since been redacted";
  return { request: kept, error: refusalError(error.code, message, create(api.RefusalSchema, { commandIndex })) };
}
