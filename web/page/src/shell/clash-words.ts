// The server gives a conflict's values as ids, codes and ISO times. This puts them into words.

import { type Client, editsToRetry, type Refused, refusalOf } from "@boardlog/client";
import { useQuery } from "@tanstack/react-query";
import { useAccount } from "../account";
import { formatCalendarDay } from "../format";
import { fieldName, formatTime } from "../messages";
import { formatNumber } from "../numbers";
import { allPages } from "../polled";
import { useNames } from "../ui/chips";
import { conflictOf } from "./clashes";

/** Returns the names of a board's lists and custom fields by key, and of each option by `{field's key}/{id}`. */
async function readNames(client: Client, boardId: string): Promise<Map<string, string>> {
  const filter = { withoutComments: true, withoutArchivedCards: true };
  const pages = await allPages((pageToken) => client.api.replay.getBoard({ boardId, filter, pageToken }));
  const names = new Map<string, string>();
  for (const { key, value } of pages.flatMap(({ records }) => records)) {
    if (value.case === "list" || value.case === "field") {
      names.set(key, value.value.name);
    }
    for (const option of value.case === "field" ? value.value.options : []) {
      names.set(`${key}/${option.id}`, option.name);
    }
  }
  return names;
}

/** Returns the kind of value, such as `optionId`, that two edits of a card's custom field are about. */
function valueKindOf({ request, error }: Refused): string | undefined {
  const { commandIndex = 0, current } = refusalOf(error) ?? {};
  const [command, record] = [request.commands[commandIndex]?.kind, current?.value];
  if (command?.case !== "setFieldValue") {
    return undefined;
  }
  return (command.value.value ?? (record?.case === "fieldValue" ? record.value : undefined))?.value.case;
}

/** Returns the options that a field would have if the user's edit were sent again. */
function optionsAfterRetry(refused: Refused): string {
  const options = editsToRetry(refused).flatMap(
    (edit) => ("updateField" in edit && edit.updateField.options?.options) || [],
  );
  return options.map(({ name }) => name).join(", ");
}

/** Says what two edits clash about, and what each made of it. */
export function useClashWords(refused: Refused): { what: string; theirs: string; mine: string } {
  const { client } = useAccount();
  const person = useNames();
  const { boardId } = refused.request;
  const { key = "", field = "", current = "", proposed = "" } = conflictOf(refused) ?? {};
  const fieldKey = `fields/${key.split("/").at(-1)}`;
  const { data: names } = useQuery({
    queryKey: ["value-names", boardId],
    queryFn: () => readNames(client, boardId),
    enabled: field === "listId" || field === "value",
  });
  const named = (name: string, noun: string) => (names ? (names.get(name) ?? `A deleted ${noun}`) : `Another ${noun}`);

  const inWords = (value: string): string => {
    if (!value || value === "ROLE_UNSPECIFIED") {
      return "None";
    }
    switch (valueKindOf(refused) ?? field) {
      case "listId":
        return named(`lists/${value}`, "list");
      case "optionId":
        return named(`${fieldKey}/${value}`, "option");
      case "assigneeId":
        return person(value);
      case "role":
      case "visibility":
        return value.replace(/^[A-Z]+_(.)(.*)/, (_, first, rest) => first + rest.toLowerCase());
      case "start":
      case "due":
      case "date":
        return formatTime(value) ?? formatCalendarDay(value);
      case "number":
        return formatNumber(Number(value));
      case "text":
        return value;
      default:
        return value === "true" ? "Yes" : value === "false" ? "No" : value;
    }
  };

  const customField = field === "value" && names?.get(fieldKey);
  const what = key.endsWith("/description") ? "description" : fieldName(field) || "value";
  return {
    what: customField ? `field “${customField}”` : what,
    theirs: inWords(current),
    mine: inWords(field === "options" ? optionsAfterRetry(refused) : proposed),
  };
}
