import type { ConnectionState, Status } from "@boardlog/client";
import { useEffect, useState } from "react";
import { useAccount } from "../account";
import { useCurrent } from "../cell";
import { count } from "../format";
import { useFreshness } from "../queries";

const words: Record<Exclude<ConnectionState, "stopped">, [string, string]> = {
  "catching-up": ["Catching up", "Fetching what has changed."],
  live: ["Live", "Changes show as they happen."],
  reconnecting: ["Reconnecting", "Keep working: your edits are kept, and will be sent."],
  offline: ["Offline", "Keep working: your edits are kept, and will be sent."],
  trouble: ["Still trying", "The server doesn't answer. Your edits are kept, and will be sent."],
};

const stale = ["Partly out of date", "A part of this screen cannot be fetched just now. Boards can still be edited."];

/** Whether `isSo` has been true for long enough to tell the user. This keeps brief states from flickering. */
function useLasting(isSo: boolean, ms: number): boolean {
  const [lasted, setLasted] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setLasted(isSo), isSo ? ms : 0);
    return () => clearTimeout(timer);
  }, [isSo, ms]);
  return isSo && lasted;
}

export function Connection({ status }: { status: Status | undefined }) {
  const { waiting, storeError } = useCurrent(useAccount().client.outbox);
  const state = status?.state ?? "catching-up";
  const slow = useLasting(waiting.length > 0, 600);
  const freshness = useFreshness();
  const behind = useLasting(freshness === "behind", 1500);
  // Show nothing here, because the screen itself explains why the connection stopped.
  if (state === "stopped") {
    return null;
  }
  const isStale = state === "live" && (behind || freshness === "failing");
  const [name, hint] = isStale ? stale : words[state];
  const polling = state === "live" && !isStale && status?.transport === "long-poll";
  return (
    <span
      className="connection"
      role="status"
      data-state={state}
      data-stale={isStale || undefined}
      data-transport={status?.transport}
      data-waiting={waiting.length}
      title={hint}
    >
      <span className="state">{polling ? "Live, by polling" : name}</span>
      {waiting.length > 0 && (slow || state !== "live") && (
        <span className="waiting">
          {count(waiting.length, "edit")} waiting{!!storeError && ": keep this tab open"}
        </span>
      )}
    </span>
  );
}
