import type { Status } from "@boardlog/client";
import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { useAccount } from "../account";
import { checkSessionAfter, queries } from "../queries";

/** The place in the log that queries about the user must have reached. */
export const home = { minPosition: "" };

/** Keeps the queries under the key "home" current. */
export function useHomeChannel(): Status | undefined {
  const { client } = useAccount();
  const [status, setStatus] = useState<Status>();
  useEffect(() => {
    const following = client.followHome(
      ({ position }) => {
        home.minPosition = position;
        // A first fetch that is under way would be joined, and it may be older than this change.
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
