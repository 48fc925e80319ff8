import { create } from "@bufbuild/protobuf";
import * as api from "./api.js";
import { clears, type Fields, prefixed, sets, targetOf } from "./targets.js";

/**
 * Gives a command that has no base the one that its author saw, so that the server refuses to
 * overwrite a change that they never saw. It leaves the base out if the record is unknown.
 */
export function fillBase(seen: ReadonlyMap<string, api.Record>, command: api.Command): void {
  const { kind } = command;
  const record = seen.get(targetOf(command)?.key ?? "")?.value;
  switch (kind.case) {
    case "editDescription":
      if (seen.has(`cards/${kind.value.cardId}`)) {
        kind.value.baseText ??= record?.case === "description" ? record.value.text : "";
      }
      break;
    case "setFieldValue":
      if (seen.has(`cards/${kind.value.cardId}`)) {
        const value = record?.case === "fieldValue" ? record.value : undefined;
        kind.value.base ??= create(api.SetFieldValue_BaseSchema, { value });
      }
      break;
    case "setMember":
      if (seen.has("board")) {
        const role = record?.case === "member" ? record.value.role : api.Role.UNSPECIFIED;
        kind.value.base ??= create(api.SetMember_BaseSchema, { role });
      }
      break;
    default:
      if (record?.value) {
        copyBase(command, record.value);
      }
  }
}

/** Copies from a record the fields that a command sets. `noX` in a base says that x was missing. */
function copyBase({ kind }: api.Command, record: Fields): void {
  const body = kind.value as Fields;
  const schema = api.CommandSchema.fields.find((field) => field.localName === kind.case)?.message?.field.base?.message;
  if (!schema || body.base) {
    return;
  }
  const base: Fields = {};
  for (const { localName: name } of schema.fields) {
    const was = record[name];
    if (!sets(body, name) && !clears(body, name)) {
      continue;
    }
    if (was === undefined) {
      base[prefixed("no", name)] = true;
    } else {
      base[name] = Array.isArray(was) ? { [name]: was } : was;
    }
  }
  body.base = create(schema, base);
}
