import type { Timestamp } from "@bufbuild/protobuf/wkt";
import { timestampDate } from "@bufbuild/protobuf/wkt";
import { Clock } from "lucide-react";
import type { CSSProperties } from "react";
import { useAccount } from "../account";
import { useCurrent } from "../cell";
import { useClock } from "../clock";
import { comesWithin, dayMs, formatWhen, formatWhenBriefly, isOverdue, type When } from "../dates";
import { formatAge, formatMoment } from "../format";

/** The label colours by name. Trello uses the same names. */
export const colors = new Map([
  ["blue", "#4c8bf5"],
  ["green", "#2fb170"],
  ["orange", "#f08a2c"],
  ["purple", "#9a6cf0"],
  ["red", "#ec5a5a"],
  ["sky", "#2cb5d6"],
  ["yellow", "#e0b313"],
  ["pink", "#e669b4"],
  ["lime", "#8bc034"],
  ["black", "#6b7385"],
]);

/** Sets `--tint` from a colour's name or hex code. Any other value gives grey. */
export function tint(color: string): CSSProperties {
  const code = /^#[0-9a-f]{3}([0-9a-f]{3})?$/i.test(color) ? color : colors.get(color.split("_")[0] ?? "");
  return { "--tint": code ?? "#a0a6b4" } as CSSProperties;
}

/** Picks a colour from a hash of the id, so that an id has the same colour on every device. */
export function tintOf(id: string): CSSProperties {
  const hash = [...id].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 0);
  return tint([...colors.keys()][hash % (colors.size - 1)] ?? "");
}

export function LabelChip({ label }: { label: { name: string; color: string } }) {
  return (
    <span className="label" style={tint(label.color)} title={label.name || label.color}>
      {label.name || <span className="hidden">{label.color || "Unnamed"} label</span>}
    </span>
  );
}

export function useNames(): (userId: string) => string {
  const { names } = useAccount();
  useCurrent(names);
  return (userId) => names.of(userId);
}

/** Returns each user's id once, in the order of their names. */
export function byName(userIds: Iterable<string>, nameOf: (userId: string) => string): string[] {
  return [...new Set(userIds)].sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
}

export function Name({ userId }: { userId: string }) {
  return <bdi>{useNames()(userId)}</bdi>;
}

export function Avatar({ userId, note = "", className = "" }: { userId: string; note?: string; className?: string }) {
  const name = useNames()(userId);
  const initials = name.split(/\s+/, 2).map((word) => [...word][0]);
  return (
    <span
      className={`avatar ${className}`}
      style={tintOf(userId)}
      role="img"
      aria-label={name + note}
      title={name + note}
    >
      {initials.join("").toUpperCase()}
    </span>
  );
}

export function Age({ time }: { time?: Timestamp }) {
  const age = useClock((now) => time && formatAge(time, now));
  return (
    time && (
      <time className="muted" dateTime={timestampDate(time).toISOString()} title={formatMoment(time)}>
        {age}
      </time>
    )
  );
}

/** `now` is the moment that a past version of the board shows, in milliseconds. */
export function Due({ due, done, now }: { due: When | undefined; done: boolean; now?: number }) {
  const state = useClock((present) => {
    const time = now ?? present;
    // A whole day is marked once it has begun, and a time from 24 hours before.
    const isSoon = due && comesWithin(due, time, due.day ? 0 : dayMs);
    return !due || done ? "" : isOverdue(due, time) ? "overdue" : isSoon ? "soon" : "";
  });
  const words = state === "overdue" ? "Overdue since" : "Due";
  return (
    due && (
      <span className={`badge ${state}`} title={`${words} ${formatWhen(due)}`}>
        <Clock />
        <span className="hidden">{words}</span> {formatWhenBriefly(due)}
      </span>
    )
  );
}
