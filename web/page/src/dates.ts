// A start or a due date is an instant, or a whole day. A day shows as the same day in every time zone.

import { dueDayOf, startDayOf } from "@boardlog/client";
import { type Timestamp, timestampMs } from "@bufbuild/protobuf/wkt";
import { formatCalendarDay, formatDay, formatMoment } from "./format";

export const dayMs = 24 * 3_600_000;

export interface When {
  /** For a whole day, its first second as a start and its last as a due date. So it is overdue for everyone at once. */
  readonly at: Timestamp;
  /** Such as `2027-03-01`, or empty if the date has a time. */
  readonly day: string;
}

export function dueOf(record: Parameters<typeof dueDayOf>[0]): When | undefined {
  return record.due && { at: record.due, day: dueDayOf(record) };
}

export function startOf(card: Parameters<typeof startDayOf>[0]): When | undefined {
  return card.start && { at: card.start, day: startDayOf(card) };
}

/** Gives the day, and any time, in full. */
export function formatWhen({ at, day }: When): string {
  return day ? formatCalendarDay(day) : formatMoment(at);
}

/** Gives only the day, and leaves out the present year. */
export function formatWhenBriefly({ at, day }: When): string {
  return day ? formatCalendarDay(day, { brief: true }) : formatDay(at);
}

export function isOverdue({ at }: When, now: number): boolean {
  return timestampMs(at) < now;
}

/** Whether a due date is still ahead, and comes within a length of time. A whole day comes as it begins. */
export function comesWithin(due: When, now: number, ms: number): boolean {
  return !isOverdue(due, now) && timestampMs(due.at) - (due.day ? dayMs : 0) < now + ms;
}

/** Returns a time as the value of a `datetime-local` field. */
export function asLocalText(date: Date): string {
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
