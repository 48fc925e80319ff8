import type { Client, Following, Status } from "@boardlog/client";
import { NameOrder } from "@boardlog/client/api";
import { useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { useAccount } from "../account";
import { Cell, useCurrent } from "../cell";
import { checkSessionAfter, refresh, usePages } from "../queries";
import { forgetLastSeenBoards } from "./last-seen";

const boardsPerPage = 200;
const checkMs = 2000;

const homeStatus = new Cell<Status | undefined>(undefined);

/**
 * Keeps the queries under the keys "home" and "inbox" current. It runs on every screen, so that a board that the user
 * has lost is deleted from this device wherever they are.
 */
export function followHome(client: Client, userId: string): Following {
  homeStatus.set(undefined);
  return client.followHome(
    ({ boards, cards, notifications }) => {
      if (boards || cards) {
        void refresh(["home"]);
      }
      if (notifications) {
        void refresh(["inbox"]);
      }
      if (boards) {
        // A failure is ignored, because the first notice after a reconnection tries again.
        client.pruneStore().then(
          (lost) => forgetLastSeenBoards(userId, lost),
          () => {},
        );
      }
    },
    (status) => {
      checkSessionAfter(status.error);
      // An account that has been closed must not report over the next one.
      if (status.state !== "stopped" || status.error) {
        homeStatus.set(status);
      }
    },
  );
}

/** Returns the state of the connection that keeps the queries under the key "home" current. */
export function useHomeChannel(): Status | undefined {
  return useCurrent(homeStatus);
}

/**
 * Lists the user's boards, and refreshes the queries under "home" after any edit to one of them. The home channel
 * does not report other people's cards, so this asks where the boards end, which the server knows from memory.
 */
export function useBoards() {
  const { client } = useAccount();
  const query = usePages(["home", "boards"], (pageToken) =>
    client.api.query.listBoards({ order: NameOrder.NATURAL, pageToken, pageSize: boardsPerPage }),
  );
  const pages = query.data?.pages.map(({ boards }) => boards).filter((boards) => boards.length > 0) ?? [];
  const listed = pages
    .flat()
    .map(({ seq }) => seq)
    .join();
  const idsByPage = pages.map((boards) => boards.map(({ id }) => id));
  const { data: ends } = useQuery({
    queryKey: ["cursors", idsByPage],
    queryFn: async () => {
      const asked = idsByPage.map((boardIds) => client.api.replay.getCursors({ boardIds }, { timeoutMs: 20_000 }));
      return (await Promise.all(asked))
        .flatMap(({ boards }) => boards.map(({ cursor }) => cursor.split("-")[0]))
        .join();
    },
    refetchInterval: checkMs,
  });
  useEffect(() => {
    if (ends && ends !== listed) {
      void refresh(["home"]);
    }
  }, [ends, listed]);
  return query;
}

export function useWorkspaces() {
  const { client } = useAccount();
  const query = useQuery({
    queryKey: ["home", "workspaces"],
    queryFn: () => client.api.query.listWorkspaces({ order: NameOrder.NATURAL, pageSize: 500 }),
  });
  return query.data?.workspaces ?? [];
}
