import { useBoard } from "../board/context";
import { Options } from "../ui/form";
import { cronOf, repeats, type Schedule, weekdays } from "./schedule";
import { describeLength } from "./words";

const monthDays = Array.from({ length: 31 }, (_, index) => [index + 1, `on day ${index + 1}`] as const);

export function ScheduleFields({ value, onChange }: { value: Schedule; onChange(value: Schedule): void }) {
  const timeZone = useBoard().board.settings()?.timeZone ?? "UTC";
  const set = (change: Partial<Schedule>) => onChange({ ...value, ...change });
  return (
    <>
      <select
        aria-label="Repeat"
        value={value.repeat}
        onChange={({ target }) => set({ repeat: target.value as Schedule["repeat"], cron: cronOf(value) })}
      >
        <Options of={repeats} />
      </select>
      {value.repeat === "weekly" && (
        <select aria-label="Day" value={value.weekday} onChange={({ target }) => set({ weekday: +target.value })}>
          <Options of={weekdays.map((name, index) => [index, `on ${name}`])} />
        </select>
      )}
      {value.repeat === "monthly" && (
        <select aria-label="Day" value={value.monthDay} onChange={({ target }) => set({ monthDay: +target.value })}>
          <Options of={monthDays} />
        </select>
      )}
      {value.repeat === "cron" ? (
        <input aria-label="Cron expression" value={value.cron} onChange={({ target }) => set({ cron: target.value })} />
      ) : (
        <input
          type="time"
          aria-label="Time"
          value={value.time}
          onChange={({ target }) => set({ time: target.value })}
        />
      )}
      <small className="muted">
        In the board's time zone, {timeZone.replaceAll("_", " ")}.
        {value.repeat === "monthly" && value.monthDay > 28 && " Months without that day are skipped."}
      </small>
    </>
  );
}

const [hour, day] = [3600, 86_400];
const lengths = [hour, 4 * hour, 8 * hour, ...[1, 2, 3, 4, 5, 7, 14, 30].map((days) => days * day)];

interface LengthProps {
  seconds: number;
  onChange(seconds: number): void;
}

/** Offers some lengths of time, and also the one that the rule has. */
function LengthMenu(props: LengthProps & { label: string; offered: number[]; words(seconds: number): string }) {
  const all = [...new Set([...props.offered, props.seconds])].sort((a, b) => a - b);
  return (
    <select aria-label={props.label} value={props.seconds} onChange={({ target }) => props.onChange(+target.value)}>
      <Options of={all.map((seconds) => [seconds, props.words(seconds)])} />
    </select>
  );
}

export function DueOffsetField(props: LengthProps) {
  return (
    <LengthMenu
      {...props}
      label="How long before or after"
      offered={[0, ...lengths, ...lengths.map((seconds) => -seconds)]}
      words={(seconds) =>
        seconds === 0 ? "at that moment" : `${describeLength(seconds)} ${seconds < 0 ? "before" : "after"} that`
      }
    />
  );
}

export function DueInField(props: LengthProps) {
  return (
    <LengthMenu
      {...props}
      label="Due date of new cards"
      offered={[0, ...lengths]}
      words={(seconds) =>
        seconds ? `New cards are due after ${describeLength(seconds)}` : "New cards have no due date"
      }
    />
  );
}
