import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { type Command, CommandSchema } from "./api.js";
import { newIdField } from "./targets.js";

type KindInit = Exclude<NonNullable<MessageInitShape<typeof CommandSchema>["kind"]>, { case: undefined }>;
type CommandName = KindInit["case"];

/** One command, keyed by its name as in the API's JSON: `{ moveCard: { cardId, listId } }`. */
export type Edit = {
  [Name in CommandName]: { [_ in Name]: Extract<KindInit, { case: Name }>["value"] };
}[CommandName];

/** Returns 128 random bits as an id. Unlike randomUUID, it also works on a page served over plain HTTP. */
export function newId(): string {
  const words = crypto.getRandomValues(new BigUint64Array(2));
  return Array.from(words, (word) => word.toString(36).padStart(13, "0")).join("");
}

export function checkId(what: string, id: string): void {
  if (!/^[A-Za-z0-9_-]{1,64}$/.test(id)) {
    throw new RangeError(`${what} ${JSON.stringify(id.slice(0, 80))} is not 1 to 64 letters, digits, _ and -`);
  }
}

/**
 * Converts an edit to a command. It generates any missing ids of new records instead of leaving that to the
 * server, so that later edits can refer to those records.
 */
export function commandOf(edit: Edit): Command {
  const names = Object.keys(edit) as CommandName[];
  const [name] = names;
  const schema = CommandSchema.fields.find((field) => field.localName === name)?.message;
  if (!name || !schema || names.length > 1) {
    throw new TypeError(`an edit holds exactly one command, such as moveCard, and not {${names.join(", ")}}`);
  }
  const body = structuredClone((edit as Record<CommandName, Record<string, unknown>>)[name]);
  const known = schema.members.map((member) => member.localName);
  const unknown = Object.keys(body).find((key) => !key.startsWith("$") && !known.includes(key));
  if (unknown) {
    throw new TypeError(`${name} has no field ${unknown}`);
  }
  const idField = newIdField(name);
  if (idField) {
    body[idField] ||= newId();
  }
  const command = create(CommandSchema, { kind: { case: name, value: body } as KindInit });
  const { kind } = command;
  const choices =
    kind.case === "createField" ? kind.value : kind.case === "updateField" ? kind.value.options : undefined;
  for (const option of choices?.options ?? []) {
    option.id ||= newId();
  }
  return command;
}
