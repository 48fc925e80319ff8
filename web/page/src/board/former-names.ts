// A board keeps nothing of a deleted label, list or custom field, so its name is read from the event that deleted it.

import type { Client } from "@boardlog/client";
import { type Event as BoardEvent, GroupBy, Period } from "@boardlog/client/api";
import { timestampFromMs, timestampMs } from "@bufbuild/protobuf/wkt";
import { useQuery } from "@tanstack/react-query";
import { useAccount } from "../account";
import { dayMs } from "../dates";
import { nameOf, useBoard } from "./context";

const deleting = ["label.deleted", "list.deleted", "field.deleted", "record.rewound"];

/** No time zone is further from UTC. */
const zoneMs = 14 * 3_600_000;
const eventsPerPage = 1000;
const mostPages = 40;

const timeOf = (event: BoardEvent | undefined) => (event?.time ? timestampMs(event.time) : 0);

/** Yields the events around the days that had one of the types, newest day first, up to `mostPages` pages. */
async function* eventsAround(client: Client, boardId: string, types: string[]): AsyncGenerator<BoardEvent> {
  const counts = await Promise.all(
    types.map((type) => client.api.query.countEvents({ boardId, type, period: Period.DAY })),
  );
  const days = [...new Set(counts.flatMap(({ buckets }) => buckets.map(({ period }) => Date.parse(period))))];
  let pages = 0;
  for (const day of days.sort((a, b) => b - a)) {
    let from: object | undefined = { sinceTime: timestampFromMs(day - zoneMs) };
    while (from && pages++ < mostPages) {
      const page = await client.api.replay.replay({ boardId, limit: eventsPerPage, ...from });
      yield* page.events;
      from = page.more && timeOf(page.events.at(-1)) < day + dayMs + zoneMs ? { after: page.cursor } : undefined;
    }
  }
}

async function readFormerNames(client: Client, boardId: string, types: string[]) {
  const found = new Map<string, { seq: bigint; name: string }>();
  for await (const { seq, changes } of eventsAround(client, boardId, types)) {
    for (const { key, before, after } of changes) {
      if (!after && /^(label|list|field)s\//.test(key) && seq > (found.get(key)?.seq ?? 0n)) {
        found.set(key, { seq, name: nameOf(before) });
      }
    }
  }
  return found;
}

/**
 * Returns a function that names the labels, lists and custom fields with the given keys, such as `labels/bug`. It marks
 * one that has been deleted. The server is asked only if there is such a one.
 */
export function useRecordNames(keys: readonly string[]): (key: string) => string {
  const { client } = useAccount();
  const { board, present } = useBoard();
  // What a past version lacks may have been made since.
  const recordAt = (key: string) => board.records.get(key) ?? present.records.get(key);
  const enabled = keys.some((key) => !recordAt(key));
  const { data: counts } = useQuery({
    queryKey: ["board", board.id, "deletions"],
    queryFn: async () => {
      const { buckets } = await client.api.query.countEvents({ boardId: board.id, groupBy: GroupBy.TYPE });
      const relevant = buckets.filter(({ key }) => deleting.includes(key) || key === "record.redacted");
      return Object.fromEntries(relevant.map(({ key, count }) => [key, Number(count)]));
    },
    enabled,
  });
  // The history is read again only after another deletion or a redaction.
  const types = deleting.filter((type) => counts?.[type]);
  const { data: former } = useQuery({
    queryKey: ["former-names", board.id, counts],
    queryFn: () => readFormerNames(client, board.id, types),
    enabled: enabled && !!counts,
    staleTime: Number.POSITIVE_INFINITY,
  });
  return (key) => {
    const [record, name] = [recordAt(key), former?.get(key)?.name];
    if (record) {
      return nameOf(record) || "Unnamed";
    }
    return name ? `${name} (deleted)` : `(deleted ${key.slice(0, key.indexOf("s/"))})`;
  };
}
