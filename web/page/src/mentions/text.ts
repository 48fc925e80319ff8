// A stored text mentions a user as <@USER_ID>, so that names stay out of the log. People read and edit it with @Name.

export type NameOf = (userId: string) => string;

/** A run of plain text, or one mention. */
export interface Piece {
  readonly stored: string;
  readonly userId?: string;
}

/** Also matches code and escaped characters, in which the server sees no mention either. */
const codeOrMention = /```.*?```|`[^`\n]+`|\\.|<@(usr_[\w-]{1,60})>/gs;

export function piecesOf(stored: string): Piece[] {
  const pieces: Piece[] = [];
  let end = 0;
  for (const { 0: match, 1: userId, index } of stored.matchAll(codeOrMention)) {
    if (userId) {
      pieces.push({ stored: stored.slice(end, index) }, { stored: match, userId });
      end = index + match.length;
    }
  }
  return [...pieces, { stored: stored.slice(end) }];
}

function shownOf({ stored, userId }: Piece, nameOf: NameOf): string {
  return userId ? `@${nameOf(userId)}` : stored;
}

export function withNames(stored: string, nameOf: NameOf): string {
  return piecesOf(stored)
    .map((piece) => shownOf(piece, nameOf))
    .join("");
}

/** Returns the stored form of a range of the shown text. A mention that is only partly in it becomes plain text. */
export function storedRange(stored: string, nameOf: NameOf, from: number, to = Number.POSITIVE_INFINITY): string {
  let [range, start] = ["", 0];
  for (const piece of piecesOf(stored)) {
    const shown = shownOf(piece, nameOf);
    const part = shown.slice(Math.max(0, from - start), Math.max(0, to - start));
    range += part === shown ? piece.stored : part;
    start += shown.length;
  }
  return range;
}

/**
 * Returns the stored text after the user has changed the shown text to `typed`. Mentions are kept by their place and
 * not by their names, because two people may have the same name. The change ends at the caret or after it.
 */
export function afterTyping(stored: string, nameOf: NameOf, typed: string, caret: number): string {
  const shown = withNames(stored, nameOf);
  let [head, tail] = [0, 0];
  while (tail < Math.min(shown.length, typed.length - caret) && shown.at(-1 - tail) === typed.at(-1 - tail)) {
    tail++;
  }
  while (head < Math.min(shown.length, typed.length) - tail && shown[head] === typed[head]) {
    head++;
  }
  const changed = typed.slice(head, typed.length - tail);
  return storedRange(stored, nameOf, 0, head) + changed + storedRange(stored, nameOf, shown.length - tail);
}

/** Returns what has been typed of a name, if a stored text ends in an unfinished mention. */
export function unfinishedName(stored: string): string | undefined {
  return /(?:^|[^\w<@/.+-])@((?:[^\s@][^\n@]{0,40})?)$/.exec(stored.slice(-50))?.[1];
}

const folded = (text: string) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

/** Whether a name, or one of its later words, begins with what was typed. Case and accents do not count. */
export function nameMatches(name: string, typed: string): boolean {
  return ` ${folded(name)}`.includes(` ${folded(typed)}`);
}
