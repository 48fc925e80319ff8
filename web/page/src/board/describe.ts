import type { Board } from "@boardlog/client";
import type { Command } from "@boardlog/client/api";
import { shortened } from "../format";

type Fields = Record<string, unknown>;

const longest = 40;

const doings: Record<string, string> = {
  create: "adding",
  set: "setting",
  put: "setting",
  update: "changing",
  copy: "copying",
  transfer: "transferring",
};

function quoted(text: unknown): string {
  return `“${shortened(String(text), longest).replace(/\s+/g, " ")}”`;
}

function doingOf(verb: string, { archived, done }: Fields): string {
  if (verb === "update" && archived !== undefined) {
    return archived ? "archiving" : "restoring";
  }
  if (verb === "update" && done !== undefined) {
    return done ? "completing" : "reopening";
  }
  return doings[verb] ?? `${verb.replace(/e$/, "")}ing`;
}

/**
 * Says what a command does, such as: adding the card “Book a room”. `board` is the board before it. The words come
 * from the command's name, so a new command needs nothing here.
 */
export function describe(board: Board, { kind }: Command): string {
  if (kind.case === "undo") {
    return "an undo";
  }
  const body = kind.value as Fields;
  const [verb = "", ...words] = (kind.case ?? "").split(/(?=[A-Z])/).map((word) => word.toLowerCase());
  const noun =
    words
      .join(" ")
      .replace(/ to board$/, "")
      .replace(/^card /, "") || "board";
  const card = board.card(String(body.cardId))?.title;
  const known = noun === "card" ? card : noun === "list" ? board.list(String(body.listId))?.name : undefined;
  const name = body.title || body.name || known || (noun === "label" && board.label(String(body.labelId))?.name);
  const doing = verb === "update" && (body.title || body.name) ? "renaming" : doingOf(verb, body);
  return `${doing} the ${noun}${name ? ` ${quoted(name)}` : ""}${card && noun !== "card" ? ` on ${quoted(card)}` : ""}`;
}
