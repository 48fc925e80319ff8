import { Role } from "@boardlog/client/api";
import { type Duration, durationMs, type Timestamp, timestampDate } from "@bufbuild/protobuf/wkt";

const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const dayWithYear = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const calendarDay = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
const calendarDayWithYear = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

export function formatDay(time: Timestamp): string {
  const date = timestampDate(time);
  return (date.getFullYear() === new Date().getFullYear() ? day : dayWithYear).format(date);
}

/** Shows a day such as `2027-03-01`, which is the same in every time zone. `brief` leaves out the present year. */
export function formatCalendarDay(name: string, { brief = false } = {}): string {
  const isThisYear = Number.parseInt(name, 10) === new Date().getFullYear();
  return (brief && isThisYear ? calendarDay : calendarDayWithYear).format(Date.parse(name));
}

export function formatMoment(time: Timestamp): string {
  return moment.format(timestampDate(time));
}

export function formatAge(time: Timestamp, now = Date.now()): string {
  const minutes = Math.floor((now - timestampDate(time).getTime()) / 60_000);
  if (minutes < 60) {
    return minutes < 1 ? "just now" : relative.format(-minutes, "minute");
  }
  return minutes < 24 * 60 ? relative.format(-Math.floor(minutes / 60), "hour") : formatDay(time);
}

export function count(amount: number | bigint, noun: string): string {
  return `${amount.toLocaleString()} ${noun}${Number(amount) === 1 ? "" : "s"}`;
}

export function formatSize(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  const amount = (bytes / 1024 ** power).toLocaleString(undefined, { maximumFractionDigits: 1 });
  return power === 0 ? count(bytes, "byte") : `${amount} ${"KMG"[power - 1]}iB`;
}

/** Cuts a text to a number of characters, and marks the cut. */
export function shortened(text: string, longest: number): string {
  const letters = [...text.slice(0, 2 * longest + 1)];
  return letters.length > longest ? `${letters.slice(0, longest).join("").trimEnd()}…` : text;
}

export const roleNames = new Map([
  [Role.VIEWER, "Viewer"],
  [Role.COMMENTER, "Commenter"],
  [Role.EDITOR, "Editor"],
  [Role.ADMIN, "Admin"],
]);

export const localTimeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

const units = [
  ["day", 24 * 3_600_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

export function formatDuration(duration: Duration | undefined): string {
  if (!duration) {
    return "–";
  }
  const ms = durationMs(duration);
  const [unit, size] = units.find(([, each]) => ms >= each) ?? ["second", 1000];
  const maximumFractionDigits = ms < 10 * size ? 1 : 0;
  return (ms / size).toLocaleString("en", { style: "unit", unit, unitDisplay: "long", maximumFractionDigits });
}
