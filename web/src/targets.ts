import { type DescMessage, getOption } from "@bufbuild/protobuf";
import * as api from "./api.js";

type Kind = NonNullable<api.Record["value"]["case"]>;

/** The record that a command is about, and what the command does to it. */
export interface Target {
  readonly key: string;
  readonly kind: Kind;
  /** `put` makes the record or changes it. `move` changes its place, and maybe more. */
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
    message ? [[name, { kind: localName as Kind, key: getOption(message, api.record_kind).key }] as const] : [],
  ),
);

/** What each command declares in its .proto file. The keys are still patterns. */
const targets = new Map(api.CommandSchema.fields.map(({ localName, message }) => [localName, declared(message)]));

function declared(command: DescMessage | undefined): Target | undefined {
  const options = command && getOption(command, api.command_kind);
  const record = options && recordKinds.get(options.target);
  const effect = options && effects[options.effect];
  return record && effect && { kind: record.kind, key: options.targetKey || record.key, effect };
}

/** A message's fields by name. A command, its base and its record use one name for a field. */
export type Fields = Record<string, unknown>;

/** Returns nothing for a command whose effect only the server knows, such as an undo. */
export function targetOf({ kind: command }: api.Command): Target | undefined {
  const target = targets.get(command.case ?? "");
  const fieldValue = (_: string, name: string): string => String((command.value as Fields)[camelCase(name)]);
  return target && { ...target, key: target.key.replace(placeholder, fieldValue) };
}

/** Returns the field in which a command gives the id of the record that it creates, if it has one. */
export function newIdField(commandName: string): string | undefined {
  const target = targets.get(commandName);
  const last = target?.effect === "create" ? /\{(\w+)\}$/.exec(target.key)?.[1] : undefined;
  return last && camelCase(last);
}

/** Returns the key of the record that holds a target, such as a comment's card, if there is one. */
export function parentOf({ key, kind }: Target): string | undefined {
  const patterns = [...recordKinds.values()];
  const own = patterns.find((each) => each.kind === kind)?.key ?? "";
  const depths = patterns.filter((each) => own.startsWith(`${each.key}/`)).map((each) => each.key.split("/").length);
  return depths.length > 0 ? key.split("/", Math.max(...depths)).join("/") : undefined;
}

function camelCase(name: string): string {
  return name.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());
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
