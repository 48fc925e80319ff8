import type * as api from "./api.js";

type Kind = NonNullable<api.Record["value"]["case"]>;

/** The record that a command is about, and what the command does to it. */
export interface Target {
  readonly key: string;
  readonly kind: Kind;
  /** `put` makes the record or changes it. `move` changes its place, and maybe more. */
  readonly effect: "create" | "put" | "update" | "move" | "delete";
}

const card = "cards/{cardId}";
const checklist = `${card}/checklists/{checklistId}`;

type Effects = { [Name in NonNullable<api.Command["kind"]["case"]>]?: Target["effect"] };

const subjects: [Kind, string, Effects][] = [
  ["board", "board", { createBoard: "create", updateBoard: "update", transferBoard: "update" }],
  ["member", "members/{userId}", { setMember: "put", removeMember: "delete" }],
  [
    "list",
    "lists/{listId}",
    { createList: "create", renameList: "update", updateList: "update", moveList: "move", deleteList: "delete" },
  ],
  ["label", "labels/{labelId}", { createLabel: "create", updateLabel: "update", deleteLabel: "delete" }],
  [
    "field",
    "fields/{fieldId}",
    { createField: "create", updateField: "update", moveField: "move", deleteField: "delete" },
  ],
  [
    "card",
    card,
    {
      createCard: "create",
      updateCard: "update",
      moveCard: "move",
      deleteCard: "delete",
      moveCardToBoard: "delete",
      addCardLabel: "update",
      removeCardLabel: "update",
      addAssignee: "update",
      removeAssignee: "update",
    },
  ],
  ["card", "cards/{newCardId}", { copyCard: "create" }],
  ["description", `${card}/description`, { editDescription: "put" }],
  ["fieldValue", `${card}/fields/{fieldId}`, { setFieldValue: "put" }],
  [
    "checklist",
    checklist,
    { addChecklist: "create", renameChecklist: "update", moveChecklist: "move", deleteChecklist: "delete" },
  ],
  [
    "item",
    `${checklist}/items/{itemId}`,
    { addItem: "create", updateItem: "update", moveItem: "move", deleteItem: "delete" },
  ],
  ["comment", `${card}/comments/{commentId}`, { addComment: "create", editComment: "update", deleteComment: "delete" }],
  [
    "attachment",
    `${card}/attachments/{attachmentId}`,
    { addAttachment: "create", updateAttachment: "update", deleteAttachment: "delete" },
  ],
];

/** A message's fields by name. A command, its base and its record use one name for a field. */
export type Fields = Record<string, unknown>;

/** Returns nothing for a command whose effect only the server knows, such as an undo. */
export function targetOf({ kind: command }: api.Command): Target | undefined {
  for (const [kind, pattern, effects] of subjects) {
    const effect = command.case && effects[command.case];
    if (effect) {
      const key = pattern.replace(/\{(\w+)\}/g, (_, name: string) => String((command.value as Fields)[name]));
      return { key, kind, effect };
    }
  }
  return undefined;
}

export function prefixed(prefix: string, name: string): string {
  return prefix + name.charAt(0).toUpperCase() + name.slice(1);
}

/** Whether a command sets a field. An empty list id means the card's own list. */
export function sets(command: Fields, name: string): boolean {
  return command[name] !== undefined && !(name === "listId" && command[name] === "");
}

export function clears(command: Fields, name: string): boolean {
  return command[prefixed("clear", name)] === true;
}
