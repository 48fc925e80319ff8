import type { ConnectError } from "@connectrpc/connect";

/**
 * The state of a connection, for display in a user interface. `trouble` means that the client is still retrying
 * after three failed attempts in five minutes, or ten in a row. Attempts made while offline don't count. Only
 * `stopped` is final.
 */
export type ConnectionState = "catching-up" | "live" | "reconnecting" | "offline" | "trouble" | "stopped";

export interface Status {
  readonly state: ConnectionState;
  /** The transport that is in use, or that was tried last. */
  readonly transport: "websocket" | "long-poll";
  /** Why the last connection or attempt ended. Absent while connected, and after `close`. */
  readonly error?: ConnectError;
}

/**
 * The inputs to the Health state machine.
 * `behind`: a frame arrived, and the client has not caught up yet.
 * `current`: a frame arrived, and nothing is known to be missing.
 * `dropped`: a connection that had worked ended.
 * `failed`: a connection ended without ever working.
 * `no-network`: a connection of either kind ended because there is no network.
 */
export type Signal = "behind" | "current" | "dropped" | "failed" | "no-network";

const troubleWindowMs = 5 * 60_000;
const troubleInWindow = 3;
const troubleInARow = 10;

/** The state machine behind ConnectionState. It has no clock and does no I/O. */
export class Health {
  #inARow = 0;
  /** The times of the last three failures. A success doesn't clear them. */
  #failures: number[] = [];

  after(signal: Signal, now: number): ConnectionState {
    switch (signal) {
      case "behind":
      case "current":
        this.#inARow = 0;
        return signal === "current" ? "live" : "catching-up";
      case "no-network":
        return "offline";
      case "dropped":
        return "reconnecting";
      case "failed": {
        this.#inARow++;
        this.#failures = [...this.#failures, now].slice(-troubleInWindow);
        const recent = this.#failures.filter((time) => now - time <= troubleWindowMs);
        return this.#inARow >= troubleInARow || recent.length >= troubleInWindow ? "trouble" : "reconnecting";
      }
    }
  }
}
