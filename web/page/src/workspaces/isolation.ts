import { useQuery } from "@tanstack/react-query";
import { useAccount } from "../account";

/** Whether the server keeps workspaces apart. It only decides which controls to show. */
export function useIsolation(): boolean {
  const { client } = useAccount();
  const { data } = useQuery({ queryKey: ["caller"], queryFn: () => client.api.user.getCaller({}) });
  return !!data?.isolatedWorkspaces;
}
