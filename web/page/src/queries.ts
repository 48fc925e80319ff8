// A screen is current, or says that it is not. Every query waits for all earlier writes, because the account's client
// has `currentQueries`. A query under the key ["board", id] or ["home"] is repeated after each change there.

import { Code, ConnectError } from "@connectrpc/connect";
import {
  hashKey,
  QueryCache,
  QueryClient,
  type QueryKey,
  type UseQueryResult,
  useInfiniteQuery,
} from "@tanstack/react-query";
import { useEffect, useRef, useSyncExternalStore } from "react";

export const sessionKey = ["session"];

const passing = [Code.Unavailable, Code.Unknown, Code.ResourceExhausted, Code.DeadlineExceeded, Code.Internal];
const refreshGapMs = 500;
const refreshTimeoutMs = 30_000;

function isPassing(error: unknown): boolean {
  return !!error && passing.includes(ConnectError.from(error).code);
}

/** Whether a query's last attempt failed. Its `error` does not tell, because a refetch may clear that. */
function isFailing(state: { errorUpdatedAt: number; dataUpdatedAt: number }): boolean {
  return state.errorUpdatedAt > state.dataUpdatedAt;
}

const lastErrors = new WeakMap<object, unknown>();

export const queries: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError(error, query) {
      lastErrors.set(query, error);
      checkSessionAfter(error);
    },
  }),
  defaultOptions: {
    queries: {
      // Send requests even when the browser is offline, because a server on this machine is still reachable.
      networkMode: "always",
      refetchOnReconnect: true,
      retry: false,
      // Nothing keeps an answer current once no screen shows it, so it is not kept.
      gcTime: 0,
      // After a transient failure, a query shows its error at once and is refetched until it recovers.
      refetchInterval: ({ state }) => (isPassing(state.error) ? 3000 : false),
    },
    mutations: { networkMode: "always", onError: checkSessionAfter },
  },
});

/** Rechecks the session after an Unauthenticated error. If the session has ended, the sign-in screen appears. */
export function checkSessionAfter(error: unknown): void {
  if (error instanceof ConnectError && error.code === Code.Unauthenticated) {
    void queries.invalidateQueries({ queryKey: sessionKey });
  }
}

/** While a query fails, returns its error and no data. Its last answer may be false by now, so it is not shown. */
export function useSteadyError<Result extends UseQueryResult>(result: Result): Result {
  const last = useRef(result.error);
  last.current = isFailing(result) ? (result.error ?? last.current) : null;
  return last.current ? { ...result, data: undefined, error: last.current, isPending: false } : result;
}

/** Reads the pages of a paginated call, one at a time. */
export function usePages<Page extends { nextPageToken: string }>(
  queryKey: QueryKey,
  read: (pageToken: string) => Promise<Page>,
) {
  const pages = useInfiniteQuery({
    queryKey,
    queryFn: ({ pageParam }) => read(pageParam),
    initialPageParam: "",
    getNextPageParam: (page) => page.nextPageToken || undefined,
  });
  return useSteadyError(pages);
}

/** For each key that is being refreshed, whether it must be refreshed once more. */
const refreshing = new Map<string, boolean>();

/** Makes sure that the queries under a key are sent again after this call. They are sent at most twice a second. */
export async function refresh(queryKey: QueryKey): Promise<void> {
  const name = hashKey(queryKey);
  const isRunning = refreshing.has(name);
  refreshing.set(name, true);
  if (isRunning) {
    return;
  }
  while (refreshing.get(name)) {
    // A request that is already under way may miss the change. Cancelling it could starve a busy board.
    refreshing.set(name, queries.isFetching({ queryKey }) > 0);
    const stuck = setTimeout(() => {
      refreshing.set(name, true);
      void queries.cancelQueries({ queryKey });
    }, refreshTimeoutMs);
    await queries.invalidateQueries({ queryKey }, { cancelRefetch: false });
    clearTimeout(stuck);
    await new Promise((resolve) => setTimeout(resolve, refreshGapMs));
  }
  refreshing.delete(name);
}

/** Refreshes a board's queries when the board changes. After a redaction, their answers are dropped at once. */
export function useRefreshWith(boardId: string, cursor: string, redactedAt: bigint): void {
  useEffect(() => {
    if (cursor) {
      void refresh(["board", boardId]);
    }
  }, [boardId, cursor]);
  const known = useRef(redactedAt);
  useEffect(() => {
    if (known.current !== redactedAt) {
      known.current = redactedAt;
      void queries.resetQueries({ queryKey: ["board", boardId] });
    }
  }, [boardId, redactedAt]);
}

// The cache also notifies while a component renders, and React must not be told of a change then.
const watchQueries = (listener: () => void) => queries.getQueryCache().subscribe(() => queueMicrotask(listener));

function freshness(): "current" | "behind" | "failing" {
  const active = queries.getQueryCache().findAll({ type: "active" });
  if (active.some((query) => isFailing(query.state) && isPassing(lastErrors.get(query)))) {
    return "failing";
  }
  // A query that is refused for good has no answer that could be behind.
  const isBehind = active.some(
    ({ state }) => state.isInvalidated && state.fetchStatus === "fetching" && !isFailing(state),
  );
  return isBehind ? "behind" : "current";
}

/** Says whether any query on the screen is failing, or is still fetching a change. */
export function useFreshness(): ReturnType<typeof freshness> {
  return useSyncExternalStore(watchQueries, freshness);
}
