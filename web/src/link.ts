import { Code, ConnectError } from "@connectrpc/connect";
import { Reason, type WatchResponse } from "./api.js";
import type { Context } from "./context.js";
import { closedError, refusalOf } from "./errors.js";
import { instantMs, isOffline, isUnplugged } from "./network.js";
import { Attempt, Retry } from "./retry.js";
import { type ConnectionState, Health, type Signal, type Status } from "./status.js";
import type { Topic } from "./transport.js";
import { receiveByPolling } from "./transport-poll.js";
import { receiveBySocket } from "./transport-socket.js";

/** How many connections in a row fail or stall before the other transport is tried. */
const strikesToSwitch = 2;
const socketsWork = new ConnectError("WebSockets get through again", Code.Canceled);

export interface Follower {
  /** Called before each connection, to get the topic and the cursor to resume from. */
  topic(): Topic;
  /** Called with each frame. If it throws, the connection ends. */
  apply(frame: WatchResponse): void;
  onStatus(status: Status): void;
}

interface Ended {
  attempt: Attempt;
  error: ConnectError;
  /** Whether any frame was applied. */
  worked: boolean;
}

function hasSockets(): boolean {
  return typeof WebSocket !== "undefined";
}

export function firstStatus(): Status {
  return { state: "catching-up", transport: hasSockets() ? "websocket" : "long-poll" };
}

/** Follows one topic and reconnects as needed, until the signal is aborted or the server's refusal is final. */
export class Link {
  readonly #health = new Health();
  readonly #retry: Retry;
  #status = firstStatus();
  #transport = this.#status.transport;
  #strikes = 0;
  /**
   * The backoff between attempts to open a WebSocket while polling. The first attempt comes soon, because a
   * server restart may have caused the switch to polling.
   */
  readonly #probes: Retry;

  constructor(
    private readonly context: Context,
    private readonly follower: Follower,
    private readonly signal: AbortSignal,
  ) {
    this.#retry = new Retry(context);
    this.#probes = new Retry(context);
  }

  async run(): Promise<void> {
    while (!this.signal.aborted) {
      const ended = await this.#connect();
      if (!this.signal.aborted && this.#retry.givesUp(ended.error)) {
        return this.#report("stopped", ended.error);
      }
      await this.context.network.pause(this.signal.aborted ? 0 : this.#recover(ended), this.signal);
    }
    this.#report("stopped");
  }

  /** Reports why a connection ended, picks the next transport, and returns how long to wait. */
  #recover({ attempt, error, worked }: Ended): number {
    if (error === socketsWork) {
      this.#switch();
      return 0;
    }
    if (attempt.interrupted) {
      this.#retry.ceilingMs = 0;
      this.#signal(isUnplugged() ? "no-network" : "dropped", error);
      return 0;
    }
    const answered = refusalOf(error) !== undefined;
    const instant = !worked && !answered && attempt.elapsedMs < instantMs;
    // A browser never says why a WebSocket failed. Polling shows whether sockets are blocked or the network is down.
    if (instant && this.#transport === "websocket") {
      this.#switch();
      return 0;
    }
    const offline = !answered && isOffline(error, attempt.elapsedMs);
    this.#signal(offline ? "no-network" : worked ? "dropped" : "failed", error);
    const gotThrough = answered || (worked && error.code !== Code.DeadlineExceeded);
    this.#strikes = gotThrough ? 0 : this.#strikes + 1;
    if (instant || this.#strikes >= strikesToSwitch) {
      this.#switch();
    }
    return this.#retry.delayMs(offline);
  }

  #switch(): void {
    this.#transport = this.#transport === "long-poll" && hasSockets() ? "websocket" : "long-poll";
    this.#strikes = 0;
  }

  async #connect(): Promise<Ended> {
    const attempt = new Attempt(this.context, this.signal);
    const polling = this.#transport === "long-poll";
    let worked = false;
    const take = (frame: WatchResponse): void => {
      this.#take(frame);
      if (!worked && polling && hasSockets()) {
        void this.#awaitSockets(attempt);
      }
      worked = true;
      this.#retry.tokenRefused = false;
      this.#retry.rejections = 0;
      if (frame.events.length > 0) {
        this.#retry.ceilingMs = 0;
      }
    };
    const receive = polling ? receiveByPolling : receiveBySocket;
    // If the attempt has already ended, it keeps its first reason and ignores this error.
    await receive(this.context, this.follower.topic(), attempt, take).catch((error: unknown) => attempt.end(error));
    if (worked && attempt.elapsedMs > this.context.timeoutMs) {
      this.#retry.ceilingMs = 0;
    }
    const error = ConnectError.from(attempt.signal.reason);
    if (worked && !polling && error.code !== Code.DeadlineExceeded) {
      this.#probes.ceilingMs = 0;
    }
    return { attempt, error, worked };
  }

  #take(frame: WatchResponse): void {
    if (frame.closed) {
      throw closedError(frame.closed);
    }
    this.follower.apply(frame);
    if (frame.caughtUp || frame.home || frame.heartbeat) {
      this.#signal("current");
    } else if (frame.cursor || frame.reset || frame.records.length > 0) {
      this.#signal("behind");
    }
  }

  /** Tries to open a WebSocket from time to time. Polling continues meanwhile, so no events are delayed. */
  async #awaitSockets(polls: Attempt): Promise<void> {
    while (!polls.signal.aborted) {
      await this.context.network.pause(this.#probes.delayMs(false), polls.signal);
      const probe = new Attempt(this.context, polls.signal);
      const home = { boardId: "", after: "" };
      await receiveBySocket(this.context, home, probe, () => polls.end(socketsWork)).catch((error: unknown) => {
        probe.end();
        // A token that is limited to some boards may not use the home channel. But the refusal arrived over a
        // WebSocket, which proves that WebSockets work.
        if (refusalOf(error)?.reason === Reason.FORBIDDEN) {
          polls.end(socketsWork);
        }
      });
    }
  }

  #signal(signal: Signal, error?: ConnectError): void {
    this.#report(this.#health.after(signal, Date.now()), error);
  }

  #report(state: ConnectionState, error?: ConnectError): void {
    if (state !== this.#status.state || this.#transport !== this.#status.transport || error) {
      this.#status = { state, transport: this.#transport, error };
      this.follower.onStatus(this.#status);
    }
  }
}
