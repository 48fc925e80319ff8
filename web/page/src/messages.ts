// Puts the server's and the browser's messages into a reader's words: no ids, codes, statuses or ISO times.

import { timestampFromDate } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError } from "@connectrpc/connect";
import { formatMoment, formatSize } from "./format";

/** Returns the name of the user, card, list or other thing that has an id, if it is known. */
export type NameFinder = (noun: string, id: string) => string | undefined;

const unreachable = "the server cannot be reached";

/** Messages that are replaced whole. Each browser has its own words for a request that got no answer. */
const replacements: [RegExp, string][] = [
  [/^(failed to fetch|load failed|network ?error)/i, unreachable],
  [/^(HTTP|the server answered with)( status)? 429$/, "the server is busy; try again in a moment"],
  [/^(HTTP|the server answered with)( status)? 40[137]$/, "a proxy denies access to the server; try a reload"],
  [/^(HTTP|the server answered with)( status)? \d+$/, unreachable],
  [/^the operation timed out/, "the server took too long to answer"],
  [/^MongoDB is unavailable/, "this cannot be shown just now. You can still open and edit boards"],
];

/** Ids that have no noun before them, or whose noun alone would mislead. */
const bareIds: [RegExp, string][] = [
  [/no (\w+) (?:of yours )?with the id "[\w-]+"(?:; ids start with \w+)?/, "no such $1"],
  [/no file "[\w-]+"/, "no such file"],
  [/with the id "[\w-]+"/, "with the same id"],
  [/moved to board "[\w-]+"$/, "moved to another board"],
  [/this board and "[\w-]+"/, "this board and another"],
];

const fieldNames: Record<string, string> = {
  listId: "list",
  assigneeId: "assignee",
  assigneeIds: "assignees",
  labelIds: "labels",
  workspaceId: "workspace",
  timeZone: "time zone",
  wipLimit: "card limit",
  start: "start date",
  due: "due date",
  done: "status",
  archived: "archived state",
  rank: "position",
  color: "colour",
  url: "address",
};

/** Returns the page's name for a record's field, such as "due date" for `due`. */
export function fieldName(field: string): string {
  return fieldNames[field] ?? field;
}

const quoted = String.raw`"(?:[^"\\]|\\.)*"`;
const nouns = "board|workspace|list|card|label|field|checklist|item|comment|attachment|rule|user|member";

/** Finds each quoted text, with the noun before it and the id after it. What is quoted is never reworded. */
const mentions = new RegExp(String.raw`(?:\b(?:the )?(${nouns}) )?(${quoted})( \([\w-]{1,64}\))?`, "g");

function unquote(text: string): string {
  try {
    return JSON.parse(text);
  } catch {
    return text.slice(1, -1); // Go has escapes that JSON lacks.
  }
}

const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

function roleWords(_: string, role: string): string {
  return role === "UNSPECIFIED" ? "no role" : `the role ${capitalized(role.toLowerCase())}`;
}

function sizeWords(_: string, what: string, actual: string | undefined, limit: string): string {
  const size = actual ? `it has ${formatSize(Number(actual))}, and ` : "";
  return `${what} is too large: ${size}the limit is ${formatSize(Number(limit))}`;
}

function reword(text: string): string {
  return text
    .replace(/\b(?:SERVER_)?ROLE_([A-Z]+)\b/g, roleWords)
    .replace(/\b(?:FIELD_TYPE|VISIBILITY|REASON)_([A-Z_]+)\b/g, (_, name) => name.toLowerCase().replaceAll("_", " "))
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)/g, (time) => formatTime(time) ?? time)
    .replace(/too many bytes in (.*?): (?:(\d+), and )?the limit is (\d+)/, sizeWords)
    .replace(/(?<=changed the )[\w, ]+?(?= of )/, (fields) => fields.replace(/\w+/g, fieldName))
    .replace(/ \(HTTP status \d+\)|; start again from the current value/g, "");
}

/** Returns an ISO time in the reader's zone, or undefined if the text is no such time. */
export function formatTime(text: string): string | undefined {
  const date = new Date(/^\d{4}-\d\d-\d\dT/.test(text) ? text : Number.NaN);
  return Number.isNaN(date.getTime()) ? undefined : formatMoment(timestampFromDate(date));
}

/** With `quotesInput`, a quoted word that has no known name stays, because it may be the mistake itself. */
function inWords(original: string, find: NameFinder, quotesInput: boolean): string {
  const message = bareIds.reduce((text, [pattern, words]) => text.replace(pattern, words), original);
  let [words, done] = ["", 0];
  for (const { 0: whole, 1: noun, 2: quote = "", 3: idAfter, index } of message.matchAll(mentions)) {
    const text = unquote(quote);
    const kind = noun !== "workspace" && /^usr_[\w-]+$/.test(text) ? "user" : noun;
    const isId = !!kind && !idAfter && (kind === "user" ? /^usr_[\w-]+$/ : /^[\w-]{1,64}$/).test(text);
    const name = isId ? find(kind, text) : text;
    const named = [kind && `the ${kind}`, name && `“${name}”`].filter(Boolean).join(" ");
    const stays = !kind || (quotesInput && !name);
    words += reword(message.slice(done, index)) + (stays ? whole : named);
    done = index + whole.length;
  }
  return words + reword(message.slice(done));
}

/** Returns an error as a sentence. Every error that the page shows goes through here. */
export function messageOf(error: unknown, find: NameFinder = () => undefined): string {
  const { rawMessage, cause, code } = ConnectError.from(error);
  const isUnanswered = error instanceof ConnectError && cause instanceof TypeError;
  const replaced = isUnanswered ? unreachable : replacements.find(([pattern]) => pattern.test(rawMessage))?.[1];
  return capitalized(replaced ?? inWords(rawMessage, find, code === Code.InvalidArgument)).replace(/[^.]$/, "$&.");
}
