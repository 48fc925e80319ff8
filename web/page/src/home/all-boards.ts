import { NameOrder } from "@boardlog/client/api";
import { useQuery } from "@tanstack/react-query";
import { useAccount } from "../account";
import { allPages } from "../polled";
import { useSteadyError } from "../queries";

/** Every board that the user can see, for a menu. */
export function useAllBoards() {
  const { client } = useAccount();
  const read = (pageToken: string) =>
    client.api.query.listBoards({ order: NameOrder.NATURAL, pageToken, pageSize: 500 });
  return useSteadyError(
    useQuery({
      queryKey: ["home", "all-boards"],
      queryFn: async () => (await allPages(read)).flatMap((page) => page.boards),
    }),
  );
}
