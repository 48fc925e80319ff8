import { Period } from "@boardlog/client/api";
import { dayMs } from "../dates";

/** The days that a report covers, in the API's format. */
export interface Span {
  readonly fromDate: string;
  readonly toDate: string;
  readonly period: Period;
}

const dayName = (ms: number) => new Date(ms).toISOString().slice(0, 10);

export function today(timeZone: string): string {
  const format = { year: "numeric", month: "2-digit", day: "2-digit" } as const;
  const parts = new Intl.DateTimeFormat("en", {
    ...format,
    timeZone: isZone(timeZone) ? timeZone : "UTC",
  }).formatToParts();
  return ["year", "month", "day"].map((name) => parts.find(({ type }) => type === name)?.value).join("-");
}

/** Whether this browser supports a time zone. The server may know zones that the browser doesn't. */
function isZone(timeZone: string): boolean {
  try {
    return !!new Intl.DateTimeFormat("en", { timeZone });
  } catch {
    return false;
  }
}

export function daysBefore(date: string, days: number): string {
  return dayName(Date.parse(date) - days * dayMs);
}

/** Picks days, months or years as the period, so that a chart of the range has a readable number of points. */
export function spanOf(fromDate: string, toDate: string): Span {
  const days = (Date.parse(toDate) - Date.parse(fromDate)) / dayMs;
  return { fromDate, toDate, period: days <= 400 ? Period.DAY : days <= 15 * 366 ? Period.MONTH : Period.YEAR };
}

/** Lists every period of a span. The API's counts leave out periods with no events, but a chart needs them. */
export function periodsOf({ fromDate, toDate, period }: Span): string[] {
  const length = period === Period.DAY ? 10 : period === Period.MONTH ? 7 : 4;
  const stride = period === Period.DAY ? dayMs : 28 * dayMs;
  const names = new Set<string>();
  for (let time = Date.parse(fromDate); time < Date.parse(toDate); time += stride) {
    names.add(dayName(time).slice(0, length));
  }
  return [...names.add(toDate.slice(0, length))];
}

/** Returns the first and last day of a month or a year, or undefined if the period is a day. */
export function daysOf(period: string): { from: string; to: string } | undefined {
  const [year = 0, month = 12, day] = period.split("-").map(Number);
  return day ? undefined : { from: dayName(Date.parse(period)), to: dayName(Date.UTC(year, month, 0)) };
}

const dayFormat = new Intl.DateTimeFormat(undefined, { timeZone: "UTC", month: "short", day: "numeric" });
const monthFormat = new Intl.DateTimeFormat(undefined, { timeZone: "UTC", month: "short", year: "numeric" });

export function formatPeriod(name: string): string {
  return name.length === 4 ? name : (name.length === 7 ? monthFormat : dayFormat).format(Date.parse(name));
}
