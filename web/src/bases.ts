import { clone, create, equals } from "@bufbuild/protobuf";
import type { Value } from "@bufbuild/protobuf/wkt";
import * as api from "./api.js";
import { merged } from "./data.js";
import { dateBases, isDatePart } from "./dates.js";
import type { Edit } from "./edits.js";
import { refusalOf } from "./errors.js";
import type { Refused } from "./outbox.js";
import { type Fields, sets, targetOf } from "./targets.js";

/**
 * If a command has no base, sets the base to the value that its author saw. The server then refuses to
 * overwrite a change that the author never saw. The base stays unset if the record is unknown.
 */
export function fillBase(seen: ReadonlyMap<string, api.Record>, command: api.Command): void {
  const key = targetOf(command)?.key ?? "";
  // A description, field value, data record or member is known to be absent only if its card or board has been loaded.
  if (seen.has(/^cards\/[^/]+/.exec(key)?.[0] ?? "board")) {
    baseOn(seen.get(key), command);
  }
}

/**
 * Returns the edits of a refused request, so that they can be sent again. After a conflict, the conflicting
 * edit may overwrite the version that the refusal reported, but not a later version.
 */
export function editsToRetry({ request, error }: Refused): [Edit, ...Edit[]] {
  const refusal = refusalOf(error);
  const edits = request.commands.map((original, index) => {
    const command = clone(api.CommandSchema, original);
    if (refusal?.reason === api.Reason.CONFLICT && index === refusal.commandIndex) {
      const body = command.kind.value as Fields;
      if (command.kind.case === "putData" && command.kind.value.value) {
        // Only the fields that the user changed may overwrite the other version.
        const { base, value } = command.kind.value;
        command.kind.value.value = merged(base?.value, dataIn(refusal.current), value);
      }
      if (command.kind.case === "updateField" && refusal.current?.value.case === "field") {
        keepOthersOptions(command.kind.value, refusal.current.value.value.options);
      }
      delete body.base;
      delete body.baseText;
      baseOn(refusal.current, command);
    }
    return { [command.kind.case ?? ""]: command.kind.value };
  });
  return edits as [Edit, ...Edit[]];
}

/** An edit replaces all of a field's options. This adds to it what others did to the options that it left alone. */
function keepOthersOptions({ base, options: list }: api.UpdateField, current: api.FieldOption[]): void {
  if (!list || !base?.options) {
    return;
  }
  const byId = (options: api.FieldOption[]) => new Map(options.map((option) => [option.id, option]));
  const [seen, mine, theirs] = [byId(base.options.options), byId(list.options), byId(current)];
  const kept = list.options.flatMap((option) => {
    const was = seen.get(option.id);
    return was && equals(api.FieldOptionSchema, was, option) ? (theirs.get(option.id) ?? []) : option;
  });
  list.options = [...kept, ...current.filter(({ id }) => !seen.has(id) && !mine.has(id))];
}

function dataIn(record: api.Record | undefined): Value | undefined {
  return record?.value.case === "data" ? record.value.value.value : undefined;
}

function baseOn(seen: api.Record | undefined, command: api.Command): void {
  const { kind } = command;
  const record = seen?.value;
  switch (kind.case) {
    case "editDescription":
      kind.value.baseText ??= record?.case === "description" ? record.value.text : "";
      break;
    case "setFieldValue": {
      const value = record?.case === "fieldValue" ? record.value : undefined;
      kind.value.base ??= create(api.SetFieldValue_BaseSchema, { value });
      break;
    }
    case "putData":
      kind.value.base ??= create(api.PutData_BaseSchema, { value: dataIn(seen) });
      break;
    case "deleteData":
      kind.value.base ??= create(api.DeleteData_BaseSchema, { value: dataIn(seen) });
      break;
    case "setMember": {
      const role = record?.case === "member" ? record.value.role : api.Role.UNSPECIFIED;
      kind.value.base ??= create(api.SetMember_BaseSchema, { role });
      break;
    }
    default:
      if (record?.value) {
        copyBase(command, record.value);
      }
  }
}

/** Builds a command's base from the record's values for the fields that the command sets or clears. */
function copyBase({ kind }: api.Command, record: Fields): void {
  const body = kind.value as Fields;
  const schema = api.CommandSchema.fields.find((field) => field.localName === kind.case)?.message?.field.base?.message;
  if (!schema || body.base) {
    return;
  }
  const base = dateBases(body, record);
  for (const { localName: name } of schema.fields) {
    const was = record[name];
    if (sets(body, name) && !isDatePart(name)) {
      base[name] = Array.isArray(was) ? { [name]: was } : was;
    }
  }
  body.base = create(schema, base);
}
