import type { ConnectError } from "@connectrpc/connect";
import { isConnectionRefused, isUnanswered } from "./errors.js";

/** A request that fails faster than this is assumed never to have left the machine. */
export const instantMs = 250;

const tickMs = 2_000;
/**
 * A tick that is this late means that the machine was asleep. The limit is higher for a hidden tab, because
 * browsers may delay its timers by a minute.
 */
const lateMs = { visible: 10_000, hidden: 90_000 };

/** Whether an attempt failed because there is no network. */
export function isOffline(error: ConnectError, elapsedMs: number): boolean {
  return isUnplugged() || (isUnanswered(error) && !isConnectionRefused(error) && elapsedMs < instantMs);
}

export function isUnplugged(): boolean {
  return globalThis.navigator?.onLine === false;
}

/**
 * Emits events that tell the client to stop waiting.
 * `change`: the network went up or down, or the machine woke from sleep, so open connections may be dead.
 * `retry`: follows every `change`, and also fires when the page becomes visible or hidden.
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

  /** Waits for `ms`. A `retry` event or an aborted signal ends the wait early. */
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
