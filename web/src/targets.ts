import { type DescMessage, getOption } from "@bufbuild/protobuf";
import * as api from "./api.js";

type Kind = NonNullable<api.Record["value"]["case"]>;

/** The record that a command is about, and what the command does to it. */
export interface Target {
  readonly key: string;
  readonly kind: Kind;
  /** `put` creates or updates the record. `move` changes its position, and may change other fields too. */
  readonly effect: "create" | "put" | "update" | "move" | "delete";
}

const effects: Partial<Record<api.Effect, Target["effect"]>> = {
  [api.Effect.CREATE]: "create",
  [api.Effect.PUT]: "put",
  [api.Effect.UPDATE]: "update",
  [api.Effect.MOVE]: "move",
  [api.Effect.DELETE]: "delete",
};

const placeholder = /\{(\w+)\}/g;

/** The key pattern of each kind of record, by its field's name in the .proto file. */
const recordKinds = new Map(
  api.RecordSchema.fields.flatMap(({ name, localName, message }) =>
    message ? [[name, { ...getOption(message, api.record_kind), kind: localName as Kind }] as const] : [],
  ),
);

/** The target that each command declares in its .proto file. The keys still contain placeholders. */
const targets = new Map(api.CommandSchema.fields.map(({ localName, message }) => [localName, declared(message)]));

function declared(command: DescMessage | undefined): (Target & { keyWithoutCard: string }) | undefined {
  const options = command && getOption(command, api.command_kind);
  const record = options && recordKinds.get(options.target);
  const effect = options && effects[options.effect];
  return (
    record &&
    effect && { kind: record.kind, key: options.targetKey || record.key, keyWithoutCard: record.keyWithoutCard, effect }
  );
}

/** A message's fields by name. A field has the same name in a command, in its base and in its record. */
export type Fields = Record<string, unknown>;

/** Returns a command's target, or undefined if only the server knows the command's effect, as with an undo. */
export function targetOf({ kind: command }: api.Command): Target | undefined {
  const target = targets.get(command.case ?? "");
  const fieldValue = (_: string, name: string): string => String((command.value as Fields)[camelCase(name)]);
  if (!target) {
    return undefined;
  }
  const pattern = target.keyWithoutCard && !(command.value as Fields).cardId ? target.keyWithoutCard : target.key;
  return { kind: target.kind, effect: target.effect, key: pattern.replace(placeholder, fieldValue) };
}

/** Returns the name of the command's field that holds the id of the record it creates, if there is such a field. */
export function newIdField(commandName: string): string | undefined {
  const target = targets.get(commandName);
  const last = target?.effect === "create" ? /\{(\w+)\}$/.exec(target.key)?.[1] : undefined;
  return last && camelCase(last);
}

/** Returns the key of the target's parent record, such as a comment's card, or undefined if it has no parent. */
export function parentOf({ key, kind }: Target): string | undefined {
  const patterns = [...recordKinds.values()];
  const declared = patterns.find((each) => each.kind === kind);
  const own = (!key.startsWith("cards/") && declared?.keyWithoutCard) || (declared?.key ?? "");
  const depths = patterns.filter((each) => own.startsWith(`${each.key}/`)).map((each) => each.key.split("/").length);
  return depths.length > 0 ? key.split("/", Math.max(...depths)).join("/") : undefined;
}

function camelCase(name: string): string {
  return name.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());
}

export function prefixed(prefix: string, name: string): string {
  return prefix + name.charAt(0).toUpperCase() + name.slice(1);
}

/** Whether a command sets a field. An empty `listId` does not count, because it means the card's current list. */
export function sets(command: Fields, name: string): boolean {
  return command[name] !== undefined && !(name === "listId" && command[name] === "");
}

export function clears(command: Fields, name: string): boolean {
  return command[prefixed("clear", name)] === true;
}
