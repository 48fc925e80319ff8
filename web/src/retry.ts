import { Code, type ConnectError } from "@connectrpc/connect";
import type { Context } from "./context.js";
import { isFinal, stalledError } from "./errors.js";
import { isRejection } from "./proxy-errors.js";

/** Attempts without a network cost the server nothing, and its return should be noticed soon. */
const offlineBackoffMs = 5_000;
/** How often a proxy may call a request malformed before that is final. One may be damaged on its way. */
const rejectionsToEnd = 5;

/** Cuts a wait by up to half, so that clients that failed together don't return together. */
function jitter(ms: number): number {
  return ms * (1 - Math.random() / 2);
}

/** Decides whether a loop tries again, and when. */
export class Retry {
  ceilingMs = 0;
  tokenRefused = false;
  /** A proxy's rejections since anything last got through. */
  rejections = 0;

  constructor(private readonly limits: Pick<Context, "minBackoffMs" | "maxBackoffMs">) {}

  /** A refused token gets one more try, since its source may have another by now. */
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

/** One use of the network. It is cut short by silence, by a change of network, or by its owner's end. */
export class Attempt {
  readonly #controller = new AbortController();
  readonly #started = Date.now();
  #watchdog: ReturnType<typeof setTimeout> | undefined;
  /** Whether a change of network ended it. */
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

  end(reason?: unknown): void {
    clearTimeout(this.#watchdog);
    this.#controller.abort(reason);
  }
}
