// A start or a due date is an instant or an all-day date. A record holds an all-day date as its day, an instant and a
// UTC offset. An older server changes only the instant, so the day counts only while the three agree.

import { type Timestamp, timestampFromMs, timestampMs } from "@bufbuild/protobuf/wkt";
import { clears, type Fields, prefixed } from "./targets.js";

const clocks = { start: "00:00:00", due: "23:59:59" };
type DateName = keyof typeof clocks;
const dateNames = Object.keys(clocks) as DateName[];

/** Returns the day of an all-day due date, such as `2027-03-01`, or "" if the date has a time or is absent. */
export function dueDayOf(record: { due?: Timestamp | undefined; dueDay: string; dueUtcOffsetSeconds: number }): string {
  return dayOf(record, "due");
}

/** Like `dueDayOf`, for a card's start. */
export function startDayOf(card: {
  start?: Timestamp | undefined;
  startDay: string;
  startUtcOffsetSeconds: number;
}): string {
  return dayOf(card, "start");
}

function dayOf(record: Fields, name: DateName): string {
  const [at, day] = [record[name] as Timestamp | undefined, record[`${name}Day`] as string];
  const offset = record[`${name}UtcOffsetSeconds`] as number;
  return at && day && timestampMs(at) + offset * 1000 === wallTime(day, name) ? day : "";
}

/** Returns the instant of an all-day date in UTC, in milliseconds. It is NaN if `day` is not a day. */
function wallTime(day: string, name: DateName): number {
  return Date.parse(`${day}T${clocks[name]}Z`);
}

/** Whether a field of a record, a command or a base is a part of a date. */
export function isDatePart(name: string): boolean {
  return /^(start|due)(Day|UtcOffsetSeconds)?$/.test(name);
}

function changedBy(command: Fields): DateName[] {
  return dateNames.filter((name) => command[name] || command[`${name}Day`] || clears(command, name));
}

/** Returns the base for the dates that a command changes. In a base, `noDue` means that there was no due date. */
export function dateBases(command: Fields, record: Fields): Fields {
  return Object.fromEntries(
    changedBy(command).map((name) => {
      const day = dayOf(record, name);
      return day ? [`${name}Day`, day] : record[name] ? [name, record[name]] : [prefixed("no", name), true];
    }),
  );
}

/** Returns the fields that a command's dates will have in its record, on a board with the given time zone. */
export function dateEdits(command: Fields, timeZone: string): Fields {
  const edits: Fields = {};
  for (const name of changedBy(command)) {
    const wall = wallTime(command[`${name}Day`] as string, name);
    const allDay = !Number.isNaN(wall);
    const offset = allDay ? offsetAt(wall - offsetAt(wall, timeZone), timeZone) : 0;
    edits[name] = allDay ? timestampFromMs(wall - offset) : command[name];
    edits[`${name}Day`] = allDay ? command[`${name}Day`] : "";
    edits[`${name}UtcOffsetSeconds`] = offset / 1000;
  }
  return edits;
}

/** Returns how far a zone is ahead of UTC at an instant, in milliseconds. A zone that is not known here counts as UTC. */
function offsetAt(instant: number, timeZone: string): number {
  try {
    const shown = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" }).format(instant);
    const [, sign = "+", hours = "0", minutes = "0"] = /GMT([+-])(\d\d):(\d\d)/.exec(shown) ?? [];
    return (Number(hours) * 60 + Number(minutes)) * (sign === "-" ? -60_000 : 60_000);
  } catch {
    return 0;
  }
}
