import { Code, ConnectError } from "@connectrpc/connect";
import { QueryCache, QueryClient, type QueryKey, type UseQueryResult, useInfiniteQuery } from "@tanstack/react-query";
import { useEffect, useRef } from "react";

export const sessionKey = ["session"];

const passing = [Code.Unavailable, Code.Unknown, Code.ResourceExhausted, Code.DeadlineExceeded];

export const queries: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: checkSessionAfter }),
  defaultOptions: {
    queries: {
      // Send requests even when the browser is offline, because a server on this machine is still reachable.
      networkMode: "always",
      refetchOnReconnect: true,
      retry: false,
      // After a transient failure, a query shows its error at once and is refetched until it recovers.
      refetchInterval: ({ state }) =>
        state.error && passing.includes(ConnectError.from(state.error).code) ? 3000 : false,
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

export function messageOf(error: unknown): string {
  const { rawMessage, cause } = ConnectError.from(error);
  if (error instanceof ConnectError && cause instanceof TypeError) {
    return "The server cannot be reached.";
  }
  return `${rawMessage.charAt(0).toUpperCase()}${rawMessage.slice(1)}`.replace(/[^.]$/, "$&.");
}

/** Keeps a query's error visible during a refetch. By default, a query with no data returns to loading. */
export function useSteadyError<Result extends UseQueryResult>(result: Result): Result {
  const last = useRef(result.error);
  const failing = result.errorUpdatedAt > result.dataUpdatedAt;
  last.current = failing ? (result.error ?? last.current) : null;
  return last.current ? { ...result, error: last.current, isPending: false } : result;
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

/**
 * Refetches a board's queries when the board changes, at most twice a second. Projections lag slightly behind
 * the log, so the queries are refetched once more after the changes stop.
 */
export function useRefreshWith(boardId: string, seq: bigint): void {
  const soon = useRef(0);
  useEffect(() => {
    if (!seq) {
      return;
    }
    const queryKey = ["board", boardId];
    soon.current ||= setTimeout(() => {
      soon.current = 0;
      void queries.invalidateQueries({ queryKey }, { cancelRefetch: false });
    }, 500);
    const later = setTimeout(() => queries.invalidateQueries({ queryKey }), 3000);
    return () => clearTimeout(later);
  }, [boardId, seq]);
}
