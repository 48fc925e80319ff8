import { Role } from "@boardlog/client/api";
import { type Duration, durationMs, type Timestamp, timestampDate } from "@bufbuild/protobuf/wkt";

const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const dayWithYear = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

export function formatDay(time: Timestamp): string {
  const date = timestampDate(time);
  return (date.getFullYear() === new Date().getFullYear() ? day : dayWithYear).format(date);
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
