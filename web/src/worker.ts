import { durationMs } from "@bufbuild/protobuf/wkt";
import { ConnectError } from "@connectrpc/connect";
import type { Delivery, PullResponse } from "./api.js";
import type { Context } from "./context.js";
import { isOffline } from "./network.js";
import { Attempt, Retry } from "./retry.js";

export interface WorkOptions {
  /** Stops the worker, once it has acknowledged what it has done. */
  readonly signal?: AbortSignal;
  /** Is told what the handler threw. By default that goes to the console. */
  readonly onError?: (error: unknown, delivery: Delivery) => void;
}

export type Handler = (delivery: Delivery) => unknown;

/** Shorter than the usual idle timeout of a proxy. */
const pullWaitSeconds = 20;
/** Small, so that several workers share the boards. */
const pullLimit = 32;
/** How long a worker that is stopping tries to acknowledge what it has done. */
const lastAckMs = 5_000;

/** Pulls from one subscription, and acknowledges each delivery that its handler has dealt with. */
export class Worker {
  readonly #signal: AbortSignal;

  constructor(
    private readonly context: Context,
    private readonly subscriptionId: string,
    private readonly handle: Handler,
    private readonly options: WorkOptions,
    closed: AbortSignal,
  ) {
    this.#signal = options.signal ? AbortSignal.any([options.signal, closed]) : closed;
  }

  /** Resolves once the worker is stopped. It rejects only with a permanent refusal. */
  async run(): Promise<void> {
    const { context, subscriptionId } = this;
    const request = { subscriptionId, wait: { seconds: BigInt(pullWaitSeconds) }, limit: pullLimit };
    while (!this.#signal.aborted) {
      const pulled = await persist(context, this.#signal, pullWaitSeconds * 1000 + context.timeoutMs, (signal) =>
        context.services.subscription.pull(request, { signal }),
      );
      if (pulled) {
        await this.#handleAll(pulled);
      }
    }
  }

  /** Stops once the ack wait is over, because another worker may have the remaining deliveries by then. */
  async #handleAll({ deliveries, ackWait }: PullResponse): Promise<void> {
    const { onError = (error: unknown) => console.error(error) } = this.options;
    const ackWaitMs = ackWait ? durationMs(ackWait) : Number.POSITIVE_INFINITY;
    const pulledAt = Date.now();
    const failed = new Set<string>();
    const done: string[] = [];
    let ackedAt = pulledAt;
    for (const delivery of deliveries) {
      if (this.#signal.aborted || Date.now() - pulledAt >= ackWaitMs) {
        break;
      }
      try {
        if (!failed.has(delivery.boardId)) {
          await this.handle(delivery);
          done.push(delivery.id);
        }
      } catch (error) {
        failed.add(delivery.boardId);
        onError(error, delivery);
      }
      if (Date.now() - ackedAt >= Math.min(1000, ackWaitMs / 4)) {
        await this.#ack(done.splice(0));
        ackedAt = Date.now();
      }
    }
    await this.#ack(done);
  }

  /** Goes on for a moment after the worker is stopped, so that a clean stop repeats no delivery. */
  async #ack(ids: string[]): Promise<void> {
    const { context, subscriptionId } = this;
    const send = (signal: AbortSignal) => context.services.subscription.ack({ subscriptionId, ids }, { signal });
    if (ids.length > 0 && !(await persist(context, this.#signal, context.timeoutMs, send))) {
      await persist(context, AbortSignal.timeout(lastAckMs), context.timeoutMs, send);
    }
  }
}

/** Makes a call until it succeeds, or throws a permanent refusal. It returns undefined once `stop` is aborted. */
async function persist<Answer>(
  context: Context,
  stop: AbortSignal,
  silenceMs: number,
  call: (signal: AbortSignal) => Promise<Answer>,
): Promise<Answer | undefined> {
  const retry = new Retry(context);
  while (!stop.aborted) {
    const attempt = new Attempt(context, stop);
    attempt.allowSilence(silenceMs);
    let error: ConnectError;
    try {
      return await call(attempt.signal);
    } catch (cause) {
      error = ConnectError.from(attempt.signal.reason ?? cause);
    } finally {
      attempt.end();
    }
    if (!stop.aborted && retry.givesUp(error)) {
      throw error;
    }
    await context.network.pause(attempt.interrupted ? 0 : retry.delayMs(isOffline(error, attempt.elapsedMs)), stop);
  }
  return undefined;
}
