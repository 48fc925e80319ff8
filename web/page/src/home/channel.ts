import type { Status } from "@boardlog/client";
import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { useAccount } from "../account";
import { checkSessionAfter, queries } from "../queries";

/** The log position that queries about the user wait for, so that they include the latest change. */
export const home = { minPosition: "" };

/** Keeps the queries under the key "home" current. */
export function useHomeChannel(): Status | undefined {
  const { client } = useAccount();
  const [status, setStatus] = useState<Status>();
  useEffect(() => {
    const following = client.followHome(
      ({ boards, cards, position }) => {
        if (!boards && !cards) {
          return; // Only the inbox has changed.
        }
        home.minPosition = position;
        // Cancel first. Otherwise a query's first fetch, if still running, would be reused and could miss this change.
        void queries
          .cancelQueries({ queryKey: ["home"] })
          .then(() => queries.invalidateQueries({ queryKey: ["home"] }));
      },
      (next) => {
        checkSessionAfter(next.error);
        setStatus(next);
      },
    );
    return () => {
      home.minPosition = "";
      void following.close();
    };
  }, [client]);
  return status;
}

export function useWorkspaces() {
  const { client } = useAccount();
  const { data } = useQuery({
    queryKey: ["home", "workspaces"],
    queryFn: () => client.api.query.listWorkspaces({ ...home, pageSize: 500 }),
  });
  return data?.workspaces ?? [];
}
