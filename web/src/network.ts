import type { ConnectError } from "@connectrpc/connect";
import { isConnectionRefused, isUnanswered } from "./errors.js";

/** A failure this quick never left the machine. */
export const instantMs = 250;

const tickMs = 2_000;
/** A tick this late shows that the machine slept. A hidden tab's timers may wait a minute anyway. */
const lateMs = { visible: 10_000, hidden: 90_000 };

/** Whether an attempt failed for want of a network. */
export function isOffline(error: ConnectError, elapsedMs: number): boolean {
  return isUnplugged() || (isUnanswered(error) && !isConnectionRefused(error) && elapsedMs < instantMs);
}

export function isUnplugged(): boolean {
  return globalThis.navigator?.onLine === false;
}

/**
 * Says when waiting is pointless. `change` means that the network came or went or the machine woke,
 * so open connections are suspect. `retry` comes then too, and when the user returns to the page.
 */
export class Network extends EventTarget {
  constructor(signal: AbortSignal) {
    super();
    const page = globalThis.document as Document | undefined;
    const retry = (): void => void this.dispatchEvent(new Event("retry"));
    const change = (): void => {
      this.dispatchEvent(new Event("change"));
      retry();
    };
    globalThis.addEventListener?.("online", change, { signal });
    globalThis.addEventListener?.("offline", change, { signal });
    page?.addEventListener("visibilitychange", retry, { signal });

    let last = { time: Date.now(), hidden: page?.hidden };
    const ticker = setInterval(() => {
      const late = Date.now() - last.time - tickMs > (last.hidden || page?.hidden ? lateMs.hidden : lateMs.visible);
      last = { time: Date.now(), hidden: page?.hidden };
      if (late) {
        change();
      }
    }, tickMs);
    background(ticker);
    signal.addEventListener("abort", () => clearInterval(ticker));
  }

  /** Waits, but not past a `retry` or the signal's end. */
  pause(ms: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        this.removeEventListener("retry", end);
        signal.removeEventListener("abort", end);
        resolve();
      };
      const timer = setTimeout(end, signal.aborted ? 0 : ms);
      this.addEventListener("retry", end);
      signal.addEventListener("abort", end);
    });
  }
}

/** Keeps a timer from holding a Node process open. */
export function background(timer: unknown): void {
  (timer as { unref?: () => void }).unref?.();
}
