import type { Event as BoardEvent, RecoveryConflict, RecoveryStep } from "@boardlog/client/api";
import { count } from "../format";

/** A recovery can be of any size, so only this many of its events, and of its conflicts, are kept. */
const mostKept = 100;

/** What a bulk undo or a restore of a board has done so far, or would do. */
export interface Outcome {
  readonly events: readonly BoardEvent[];
  readonly conflicts: readonly RecoveryConflict[];
  readonly changes: number;
  readonly conflictCount: number;
  readonly cardsBack: number;
  readonly cardsGone: number;
  /** For a restore, the board's newest `seq` when it began. */
  readonly fromSeq?: bigint;
}

export type Steps = AsyncIterable<{ step?: RecoveryStep; fromSeq?: bigint }>;

const nothing: Outcome = { events: [], conflicts: [], changes: 0, conflictCount: 0, cardsBack: 0, cardsGone: 0 };

function withStep(outcome: Outcome, { events: all, conflicts }: RecoveryStep): Outcome {
  const events = all.filter((event) => !event.housekeeping);
  const amount = (...types: string[]) => events.filter(({ type }) => types.includes(type)).length;
  return {
    ...outcome,
    events: [...outcome.events, ...events].slice(0, mostKept),
    conflicts: [...outcome.conflicts, ...conflicts].slice(0, mostKept),
    changes: outcome.changes + events.length,
    conflictCount: outcome.conflictCount + conflicts.length,
    cardsBack: outcome.cardsBack + amount("card.created", "card.moved_in"),
    cardsGone: outcome.cardsGone + amount("card.deleted", "card.moved_out"),
  };
}

/** Reads a recovery's stream to its end. */
export async function outcomeOf(steps: Steps, onProgress?: (outcome: Outcome) => void): Promise<Outcome> {
  let outcome = nothing;
  for await (const { step, fromSeq } of steps) {
    if (step?.failure) {
      throw new Error(step.failure.message);
    }
    outcome = { ...(step ? withStep(outcome, step) : outcome), fromSeq: outcome.fromSeq || fromSeq };
    onProgress?.(outcome);
  }
  return outcome;
}

export function summaryOf({ changes, cardsBack, cardsGone }: Outcome): string {
  const cards = [
    cardsBack > 0 && `bring back ${count(cardsBack, "card")}`,
    cardsGone > 0 && `remove ${count(cardsGone, "card")}`,
  ].filter(Boolean);
  if (changes === 0) {
    return "This would change nothing.";
  }
  return `This would make ${count(changes, "change")}.${cards.length > 0 ? ` It would ${cards.join(" and ")}.` : ""}`;
}

export function newRecoveryId(): string {
  const letters = "abcdefghijklmnopqrstuvwxyz234567";
  const random = crypto.getRandomValues(new Uint8Array(16));
  return `recovery-${Array.from(random, (byte) => letters[byte % letters.length]).join("")}`;
}
