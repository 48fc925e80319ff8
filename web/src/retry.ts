import { Code, type ConnectError } from "@connectrpc/connect";
import type { Context } from "./context.js";
import { isFinal, stalledError } from "./errors.js";
import { isRejection } from "./proxy-errors.js";

/**
 * The longest wait while offline. It is short so that the client reconnects soon after the network returns.
 * Offline attempts put no load on the server.
 */
const offlineBackoffMs = 5_000;
/**
 * How many times a proxy may reject a request as malformed before the client gives up. A single rejection may
 * only mean that the request was damaged in transit.
 */
const rejectionsToEnd = 5;

/** Shortens a wait randomly by up to half, so that clients that failed together don't retry together. */
function jitter(ms: number): number {
  return ms * (1 - Math.random() / 2);
}

/** Decides whether a loop tries again, and when. */
export class Retry {
  ceilingMs = 0;
  tokenRefused = false;
  /** The number of rejections by a proxy since the last success. */
  rejections = 0;

  constructor(private readonly limits: Pick<Context, "minBackoffMs" | "maxBackoffMs">) {}

  /** Whether to stop retrying. A refused token is retried once, because the token function may return a new one. */
  givesUp(error: ConnectError): boolean {
    if (error.code === Code.Unauthenticated && !this.tokenRefused) {
      this.tokenRefused = true;
      return false;
    }
    if (isRejection(error)) {
      this.rejections++;
    }
    return isFinal(error) || this.rejections >= rejectionsToEnd;
  }

  delayMs(offline: boolean): number {
    const { minBackoffMs, maxBackoffMs } = this.limits;
    const longest = offline ? Math.min(maxBackoffMs, Math.max(offlineBackoffMs, minBackoffMs)) : maxBackoffMs;
    this.ceilingMs = Math.min(Math.max(2 * this.ceilingMs, minBackoffMs), longest);
    return jitter(this.ceilingMs);
  }
}

/**
 * One request or connection. It is aborted if the server is silent for too long, if the network changes, or if
 * the owner's signal is aborted.
 */
export class Attempt {
  readonly #controller = new AbortController();
  readonly #started = Date.now();
  #watchdog: ReturnType<typeof setTimeout> | undefined;
  /** Whether a network change ended the attempt. */
  interrupted = false;

  constructor(context: Context, owner: AbortSignal) {
    const { signal } = this.#controller;
    const interrupt = (): void => {
      this.interrupted = true;
      this.end();
    };
    context.network.addEventListener("change", interrupt, { signal });
    owner.addEventListener("abort", () => this.end(), { signal });
    this.allowSilence(context.timeoutMs);
    if (owner.aborted) {
      this.end();
    }
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get elapsedMs(): number {
    return Date.now() - this.#started;
  }

  allowSilence(ms: number): void {
    clearTimeout(this.#watchdog);
    if (!this.signal.aborted) {
      this.#watchdog = setTimeout(() => this.end(stalledError()), ms);
    }
  }

  /** Stops timing the silence, until the next `allowSilence`. */
  pause(): void {
    clearTimeout(this.#watchdog);
  }

  end(reason?: unknown): void {
    clearTimeout(this.#watchdog);
    this.#controller.abort(reason);
  }
}
