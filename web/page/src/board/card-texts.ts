import type { Board } from "@boardlog/client";
import { FieldType } from "@boardlog/client/api";
import { type Card, itemsOf, labelsOf } from "./context";
import { searchable } from "./text-match";

// Records are immutable, so this cache is never out of date.
const cache = new WeakMap<object, string>();

function textOf(owner: object, text: string): string {
  const known = cache.get(owner) ?? searchable(text);
  cache.set(owner, known);
  return known;
}

function fieldTexts(board: Board, cardId: string): string[] {
  return board.fields().flatMap((field) => {
    const held = board.records.get(`cards/${cardId}/fields/${field.id}`)?.value;
    if (held?.case !== "fieldValue") {
      return [];
    }
    const { value } = held.value;
    const name = textOf(field, field.name);
    switch (field.type) {
      case FieldType.TEXT:
        return value.case === "text" ? [name, textOf(value, value.value)] : [];
      case FieldType.NUMBER:
        return value.case === "number" ? [name, textOf(value, String(value.value))] : [];
      case FieldType.CHOICE: {
        const option = value.case === "optionId" && field.options.find(({ id }) => id === value.value);
        return option ? [name, textOf(option, option.name)] : [];
      }
      case FieldType.CHECKBOX:
        return value.value === true ? [name] : [];
      default:
        return value.case === "date" ? [name] : [];
    }
  });
}

/** Returns every text that a card shows, in searchable form. The server's search looks at the same texts. */
export function textsOf(board: Board, card: Card): string[] {
  const description = board.records.get(`cards/${card.id}/description`);
  return [
    textOf(card, card.title),
    ...(description ? [textOf(description, board.description(card.id))] : []),
    ...[...board.comments(card.id), ...itemsOf(board, card.id)].map((each) => textOf(each, each.text)),
    ...[...board.checklists(card.id), ...labelsOf(board, card)].map((each) => textOf(each, each.name)),
    ...board.attachments(card.id).map((each) => textOf(each, `${each.name} ${each.url}`)),
    ...fieldTexts(board, card.id),
  ];
}
