// Edits made offline are each refused if a colleague changed the same thing meanwhile. One that continues another
// holds all of the user's work, so the user decides once.

import { type Client, type Edit, type Refused, refusalOf } from "@boardlog/client";
import { type Conflict, Reason } from "@boardlog/client/api";
import { rememberEdit } from "../board/editor";

/**
 * Returns the conflict that caused a refusal, if any. A refused undo is not treated as a conflict, because the
 * user has no version of their own to choose.
 */
export function conflictOf({ request, error }: Refused): Conflict | undefined {
  const refusal = refusalOf(error);
  const undoes = request.commands.some(({ kind }) => kind.case === "undo");
  return refusal?.reason === Reason.CONFLICT && !undoes ? refusal.conflicts[0] : undefined;
}

function descriptionEditOf({ request: { commands } }: Refused) {
  return commands[0]?.kind.case === "editDescription" ? commands[0].kind.value : undefined;
}

function optionsEditOf({ request: { commands } }: Refused) {
  return commands[0]?.kind.case === "updateField" && commands[0].kind.value.options
    ? commands[0].kind.value
    : undefined;
}

/** Returns a chain as one edit, if it is of a kind that is merged. A merge needs the last value and the first base. */
function asOneEdit(first: Refused, last: Refused): Edit | undefined {
  const [text, options] = [descriptionEditOf(last), optionsEditOf(last)];
  if (text) {
    return { editDescription: { ...text, baseText: descriptionEditOf(first)?.baseText } };
  }
  return options && { updateField: { ...options, base: optionsEditOf(first)?.base } };
}

/** Returns what a refused request changed, from which value and to which, if it changed only one thing. */
function changeOf(refused: Refused): { subject: string; from: string; to: string } | undefined {
  const conflict = conflictOf(refused);
  const text = descriptionEditOf(refused);
  if (!conflict || refused.request.commands.length > 1 || (!text && refusalOf(refused.error)?.conflicts.length !== 1)) {
    return undefined;
  }
  const subject = `${refused.request.boardId} ${conflict.key} ${conflict.field}`;
  // A description's conflicts hold only the passages that clash.
  return text
    ? { subject, from: text.baseText ?? "", to: text.text }
    : { subject, from: conflict.base, to: conflict.proposed };
}

/** Returns the first run of two or more clashes in which each edit starts from the result of the one before. */
function firstChain(refused: readonly Refused[]): Refused[] | undefined {
  const chains = new Map<string, Refused[]>();
  for (const each of refused) {
    const change = changeOf(each);
    if (change) {
      const earlier = chains.get(`${change.subject} ${change.from}`) ?? [];
      chains.delete(`${change.subject} ${change.from}`);
      chains.set(`${change.subject} ${change.to}`, [...earlier, each]);
    }
  }
  return [...chains.values()].find((chain) => chain.length > 1);
}

/**
 * Returns a refused request and the undo of it, which failed only because there was nothing to undo. The two cancel
 * out. The newest pair comes first, so that a redo cancels its undo and the edit stays.
 */
function lastUndone(refused: readonly Refused[]): Refused[] | undefined {
  const byId = new Map(refused.map((each) => [each.request.requestId, each]));
  for (const undo of [...refused].reverse()) {
    const kind = undo.request.commands[0]?.kind;
    const undone = kind?.case === "undo" && kind.value.target.case === "requestId" && byId.get(kind.value.target.value);
    if (undone && refusalOf(undo.error)?.reason === Reason.NOT_FOUND) {
      return [undone, undo];
    }
  }
  return undefined;
}

const joining = new WeakSet<Client>();

/** Returns the clashes of a chain that are no longer needed, after sending it as one edit if it must be merged. */
async function join(client: Client, chain: Refused[]): Promise<Refused[]> {
  const [first, last] = [chain[0], chain.at(-1)] as [Refused, Refused];
  const joined = asOneEdit(first, last);
  if (!joined) {
    return chain.slice(0, -1);
  }
  const pending = client.submit(last.request.boardId, joined);
  rememberEdit(pending);
  await pending.saved;
  return chain;
}

/** Drops refused edits that were undone, and turns each chain of clashes into one, once nothing is waiting. */
export async function joinClashes(client: Client): Promise<void> {
  const { waiting, refused, stopped } = client.outbox.current;
  if (joining.has(client) || stopped || waiting.length > 0) {
    return;
  }
  const [undone, chain = []] = [lastUndone(refused), firstChain(refused)];
  if (!undone && chain.length === 0) {
    return;
  }
  joining.add(client);
  try {
    const needless = undone ?? (await join(client, chain));
    await Promise.all(needless.map((each) => client.outbox.discard(each)));
  } catch {
    return; // The clashes stay as they are, and the user decides each.
  } finally {
    joining.delete(client);
  }
  await joinClashes(client);
}
