import type { Board, LiveBoard } from "@boardlog/client";
import type { Event as BoardEvent } from "@boardlog/client/api";
import { useEffect, useMemo, useRef, useState } from "react";
import { useAccount } from "../account";

export interface Past {
  /** The version to show. Its `seq` is not the wanted one while that is loading, or cannot be fetched. */
  readonly board?: Board;
  /** The last event of `board`. */
  readonly event?: BoardEvent;
  readonly error?: unknown;
}

const retryMs = 2000;
const timeoutMs = 60_000;
const nothing = { redacted: -1n };

/** Returns the `seq` of a board's last redaction. Anything fetched before that may hold erased text. */
export function redactedAt(board: Board): bigint {
  let last = 0n;
  for (const { value } of board.records.values()) {
    if (value.case === "redaction" && value.value.seq > last) {
      last = value.value.seq;
    }
  }
  return last;
}

/**
 * Returns the board just after event `at`. While that version is loading, it returns the last version fetched.
 * Only one fetch runs at a time, for the latest value of `at`, so dragging the slider does not queue requests.
 */
export function usePast(live: LiveBoard, at: number, redacted: bigint): Past {
  const { client } = useAccount();
  const [fetched, setFetched] = useState<Past & { redacted: bigint }>(nothing);
  const busy = useRef(false);
  useEffect(() => {
    const past: Past = fetched.redacted === redacted ? fetched : {};
    if (!at) {
      setFetched(nothing);
    }
    if (!at || busy.current || past.board?.seq === BigInt(at)) {
      return;
    }
    const { confirmed } = live.current;
    const fetchPast = async () => {
      busy.current = true;
      const next = await Promise.all([
        client.boardAt(past.board ?? confirmed, BigInt(at), { timeoutMs }),
        client.api.replay.replay({ boardId: confirmed.id, after: String(at - 1), limit: 1 }, { timeoutMs }),
      ]).then(
        ([board, { events }]) => ({ board, event: events[0] }),
        (error: unknown) => ({ ...past, error }),
      );
      busy.current = false;
      setFetched({ ...next, redacted });
    };
    const timer = setTimeout(fetchPast, past.error ? retryMs : 0);
    return () => clearTimeout(timer);
  }, [client, live, at, fetched, redacted]);

  const { confirmed } = live.current;
  const newest = confirmed.seq === BigInt(at) ? confirmed : undefined;
  return useMemo(() => {
    const { board, event, error }: Past = fetched.redacted === redacted ? fetched : {};
    if (board?.seq === BigInt(at)) {
      return { board, event };
    }
    // The newest version is at hand, even offline.
    return newest && (!board || error) ? { board: newest } : { board, event, error };
  }, [at, fetched, redacted, newest]);
}
