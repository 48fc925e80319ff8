import { useSyncExternalStore } from "react";
import { Cell } from "./cell";

const clock = new Cell(Date.now());
setInterval(() => clock.set(Date.now()), 1000);

/** Returns a value that depends on the time, and renders again when it changes. `read` must not return an object. */
export function useClock<T>(read: (now: number) => T): T {
  return useSyncExternalStore(clock.subscribe, () => read(clock.current));
}
