// Converts between a cron expression and the schedules that the menus offer.

export interface Schedule {
  readonly repeat: "daily" | "weekdays" | "weekly" | "monthly" | "cron";
  /** Hours and minutes, such as 09:00. */
  readonly time: string;
  /** Sunday is 0. */
  readonly weekday: number;
  readonly monthDay: number;
  readonly cron: string;
}

export const repeats = new Map<Schedule["repeat"], string>([
  ["daily", "Every day"],
  ["weekdays", "Every weekday"],
  ["weekly", "Every week"],
  ["monthly", "Every month"],
  ["cron", "By a cron expression"],
]);

export const weekdays = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

export const mondayMorning: Schedule = { repeat: "weekly", time: "09:00", weekday: 1, monthDay: 1, cron: "0 9 * * 1" };

/** Returns "" if the schedule is unfinished. */
export function cronOf({ repeat, time, weekday, monthDay, cron }: Schedule): string {
  if (repeat === "cron") {
    return cron.trim();
  }
  const [hour, minute] = time.split(":").map(Number);
  const days = { daily: "* * *", weekdays: "* * 1-5", weekly: `* * ${weekday}`, monthly: `${monthDay} * *` };
  return time && `${minute} ${hour} ${days[repeat]}`;
}

export function scheduleOf(cron: string): Schedule {
  const numbered = weekdays.reduce(
    (text, name, index) => text.replace(name.slice(0, 3).toLowerCase(), String(index)),
    cron.toLowerCase(),
  );
  const [, minute = "", hour = "", monthDay, weekday] = /^(\d+) (\d+) (\d+|\*) \* ([0-6]|1-5|\*)$/.exec(numbered) ?? [];
  const read = {
    time: `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}`,
    weekday: /^\d$/.test(weekday ?? "") ? Number(weekday) : 1,
    monthDay: Number(monthDay) || 1,
    cron,
  };
  const offered = [...repeats.keys()].map((repeat) => ({ ...read, repeat }));
  return offered.find((each) => cronOf(each) === numbered) ?? { ...mondayMorning, repeat: "cron", cron };
}

export function describeSchedule({ repeat, time, weekday, monthDay, cron }: Schedule): string {
  return {
    daily: `Every day at ${time}`,
    weekdays: `Every weekday at ${time}`,
    weekly: `Every ${weekdays[weekday]} at ${time}`,
    monthly: `On day ${monthDay} of every month at ${time}`,
    cron: `On the schedule “${cron}”`,
  }[repeat];
}
