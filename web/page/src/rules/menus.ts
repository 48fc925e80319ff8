// What the rule editor's menus offer, and what each choice means to the server.

import { type Command, CommandSchema } from "@boardlog/client/api";
import { create, type MessageInitShape } from "@bufbuild/protobuf";

/** What the user fills in after a choice. */
export type Input = "list" | "label" | "person" | "line" | "markdown" | "lines" | "code";

export interface Choice {
  /** The words in the menu. The values of the inputs follow them. */
  readonly words: string;
  /** Each input, with its label. */
  readonly inputs?: readonly (readonly [Input, string])[];
}

/** In `clause`, each $ stands for the input's value. */
interface Test extends Choice {
  readonly clause?: string;
}

interface Trigger extends Test {
  readonly on?: string;
}

const list = [["list", "List"]] as const;
const label = [["label", "Label"]] as const;
const person = [["person", "Person"]] as const;

/** A saved rule is shown with the first of these that fits it. */
export const triggers: Record<string, Trigger> = {
  movedTo: {
    words: "A card is moved to",
    on: "card.moved",
    inputs: list,
    clause: 'event.card.list_id == $ && event.card.from_list_id != ""',
  },
  movedFrom: {
    words: "A card is moved out of",
    on: "card.moved",
    inputs: list,
    clause: "event.card.from_list_id == $",
  },
  moved: { words: "A card is moved or reordered", on: "card.moved" },
  added: { words: "A card is added", on: "card.created" },
  labelled: {
    words: "A card gets the label",
    on: "card.label_added",
    inputs: label,
    clause: "$ in event.card.label_ids && !($ in event.changes[0].before.card.label_ids)",
  },
  assigned: { words: "A card is assigned", on: "card.assignee_added" },
  completed: { words: "A card is completed", on: "card.completed" },
  reopened: { words: "A card is reopened", on: "card.reopened" },
  archived: { words: "A card is archived", on: "card.archived" },
  commented: { words: "A card gets a comment", on: "comment.added" },
  ticked: { words: "A checklist item is ticked", on: "item.checked" },
  due: { words: "A card is due" },
  schedule: { words: "A scheduled time comes" },
  events: { words: "One of these events happens:", inputs: [["code", "Types of event, with commas between"]] },
};

export const conditions: Record<string, Test> = {
  inList: { words: "The card is in", inputs: list, clause: "event.card.list_id == $" },
  notInList: { words: "The card is not in", inputs: list, clause: "event.card.list_id != $" },
  hasLabel: { words: "The card has the label", inputs: label, clause: "$ in event.card.label_ids" },
  lacksLabel: { words: "The card lacks the label", inputs: label, clause: "!($ in event.card.label_ids)" },
  assignedTo: { words: "The card is assigned to", inputs: person, clause: "$ in event.card.assignee_ids" },
  unassigned: { words: "The card has no assignee", clause: "size(event.card.assignee_ids) == 0" },
  titled: {
    words: "The title contains",
    inputs: [["line", "Words in the title"]],
    clause: "event.card.title.lowerAscii().contains($.lowerAscii())",
  },
  byHand: { words: "No rule caused it", clause: "!has(event.cause)" },
  expression: { words: "This CEL expression holds:", inputs: [["code", "CEL expression"]] },
};

type Kind = MessageInitShape<typeof CommandSchema>["kind"];

interface Action extends Choice {
  /** `id` is for a record that these commands have to name. No other action or rule gets the same. */
  write(values: readonly string[], id: string): Command[];
  /** Returns the values that would give the commands at the start of the list, if they are of this action. */
  read(commands: readonly Command[]): string[];
}

const command = (kind: Kind) => create(CommandSchema, { kind });

const fieldOf = (from: Command | undefined, name: string) =>
  String((from?.kind.value as Record<string, unknown> | undefined)?.[name] ?? "");

/** An action that is one command. Its inputs go into the fields that are named. */
function single(choice: Choice, name: NonNullable<Command["kind"]["case"]>, fields: string[], fixed = {}): Action {
  return {
    ...choice,
    write(values) {
      const filled = Object.fromEntries(fields.map((field, index) => [field, values[index] ?? ""]));
      return [command({ case: name, value: { ...fixed, ...filled } } as Kind)];
    },
    read: ([first]) => fields.map((field) => fieldOf(first, field)),
  };
}

const checklist: Action = {
  words: "Add the checklist",
  inputs: [
    ["line", "Checklist name"],
    ["lines", "Items, one on each line"],
  ],
  write([name, items = ""], checklistId) {
    const texts = items.split("\n").flatMap((line) => line.trim() || []);
    return [
      command({ case: "addChecklist", value: { checklistId, name } }),
      ...texts.map((text) => command({ case: "addItem", value: { checklistId, text } })),
    ];
  },
  read([first, ...rest]) {
    const end = rest.findIndex(({ kind }) => kind.case !== "addItem");
    const items = rest.slice(0, end < 0 ? undefined : end).map((each) => fieldOf(each, "text"));
    return [fieldOf(first, "name"), items.join("\n")];
  },
};

export const actions: Record<string, Action> = {
  complete: single({ words: "Complete the card" }, "updateCard", [], { done: true }),
  reopen: single({ words: "Reopen the card" }, "updateCard", [], { done: false }),
  archive: single({ words: "Archive the card" }, "updateCard", [], { archived: true }),
  raise: single({ words: "Move the card to the top" }, "moveCard", [], { first: true }),
  move: single({ words: "Move the card to", inputs: list }, "moveCard", ["listId"]),
  label: single({ words: "Add the label", inputs: label }, "addCardLabel", ["labelId"]),
  unlabel: single({ words: "Remove the label", inputs: label }, "removeCardLabel", ["labelId"]),
  assign: single({ words: "Assign the card to", inputs: person }, "addAssignee", ["userId"]),
  unassign: single({ words: "Unassign", inputs: person }, "removeAssignee", ["userId"]),
  comment: single({ words: "Comment", inputs: [["markdown", "Comment"]] }, "addComment", ["text"]),
  describe: single({ words: "Set the description", inputs: [["markdown", "Description"]] }, "editDescription", [
    "text",
  ]),
  checklist,
  add: single({ words: "Add a card to", inputs: [...list, ["line", "Card title"]] }, "createCard", ["listId", "title"]),
};
