import { create, fromBinary, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { durationMs } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError } from "@connectrpc/connect";
import { SocketRequestSchema, SocketResponseSchema } from "./api.js";
import { failureError } from "./errors.js";
import type { Transport } from "./transport.js";

type Request = NonNullable<MessageInitShape<typeof SocketRequestSchema>["kind"]>;

/**
 * How many timeouts a frame may take while catching up. A browser delivers only complete frames, so a large
 * frame on a slow connection needs extra time.
 */
const catchUpTimeouts = 4;

export const receiveBySocket: Transport = async (context, { boardId, after, visit }, attempt, take) => {
  const token = await context.token();
  attempt.signal.throwIfAborted();
  const query = !token && context.userId ? `?${new URLSearchParams({ sessionUser: context.userId })}` : "";
  const socket = new WebSocket(`${context.url.replace(/^http/, "ws")}/v1/socket${query}`, "boardlog.v1.proto");
  socket.binaryType = "arraybuffer";
  const send = (kind: Request): void =>
    socket.send(toBinary(SocketRequestSchema, create(SocketRequestSchema, { id: kind.case ?? "", kind })));
  // Until the server announces its heartbeat interval, the client sends pings to check the connection.
  let heartbeatMs = 0;
  let caughtUp = !boardId;
  let pinger: ReturnType<typeof setInterval> | undefined;

  socket.onopen = () => {
    if (token) {
      send({ case: "authenticate", value: { token } });
    }
    send({ case: "subscribe", value: boardId ? { boards: [{ boardId, after }], presence: !!visit } : { home: true } });
    pinger = setInterval(() => heartbeatMs || send({ case: "ping", value: {} }), context.timeoutMs);
    if (visit) {
      visit.onChange = () => send({ case: "setPresence", value: visit.request });
      visit.onChange();
    }
  };
  const receive = (data: ArrayBuffer): void => {
    const { id, kind } = fromBinary(SocketResponseSchema, new Uint8Array(data));
    // A refused setPresence does not end the connection, because events work without presence.
    if (kind.case === "closing" || (kind.case === "refused" && id !== "setPresence")) {
      throw failureError(kind.value);
    }
    if (kind.case === "watch") {
      const interval = kind.value.heartbeat?.interval;
      heartbeatMs = interval ? durationMs(interval) : heartbeatMs;
      caughtUp ||= kind.value.caughtUp;
      take(kind.value);
    }
    attempt.allowSilence((heartbeatMs || context.timeoutMs) + context.timeoutMs * (caughtUp ? 1 : catchUpTimeouts));
  };
  socket.onmessage = ({ data }) => {
    try {
      receive(data);
    } catch (error) {
      attempt.end(error);
    }
  };
  socket.onerror = socket.onclose = () => attempt.end(new ConnectError("the WebSocket closed", Code.Unavailable));

  return new Promise((_, reject) => {
    attempt.signal.addEventListener("abort", () => {
      clearInterval(pinger);
      if (visit) {
        visit.onChange = undefined;
      }
      socket.onopen = socket.onmessage = null;
      socket.close();
      reject(attempt.signal.reason);
    });
  });
};
