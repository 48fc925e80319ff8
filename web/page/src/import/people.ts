// Reads the people of a Trello export, so that the user can say who they are before it is imported.

export interface Person {
  /** In lower case, as the server compares it. */
  readonly username: string;
  readonly name: string;
}

interface Member {
  username?: unknown;
  fullName?: unknown;
}

/** Returns the members and the authors of actions, or nobody if the file cannot be read as an export. */
export async function peopleIn(file: File): Promise<Person[]> {
  try {
    const bytes = new Uint8Array(await file.arrayBuffer());
    const encoding = { 255: "utf-16le", 254: "utf-16be" }[bytes[0] ?? 0] ?? "utf-8";
    const { members, actions } = JSON.parse(new TextDecoder(encoding).decode(bytes));
    const authors = (actions ?? []).flatMap((action?: Record<string, Member>) => [
      action?.memberCreator,
      action?.member,
    ]);
    return distinct([...(members ?? []), ...authors].flatMap(personOf));
  } catch {
    return [];
  }
}

function personOf(member: Member | undefined): Person[] {
  const { username, fullName } = member ?? {};
  if (typeof username !== "string" || !username.trim()) {
    return [];
  }
  return [{ username: username.trim().toLowerCase(), name: (typeof fullName === "string" && fullName) || username }];
}

/** Keeps the first name of each user name, which is the newest. The result is sorted by name. */
export function distinct(people: readonly Person[]): Person[] {
  const byUsername = new Map(people.toReversed().map((person) => [person.username, person]));
  return [...byUsername.values()].sort((a, b) => a.name.localeCompare(b.name));
}
