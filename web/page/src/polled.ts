import { type QueryKey, useQuery } from "@tanstack/react-query";
import { useSteadyError } from "./queries";

const timeoutMs = 20_000;

/** Reads something whose changes the server does not announce, and reads it again every few seconds. */
export function usePolled<T>(queryKey: QueryKey, read: (options: { timeoutMs: number }) => Promise<T>) {
  return useSteadyError(useQuery({ queryKey, queryFn: () => read({ timeoutMs }), refetchInterval: 3000 }));
}

/** Reads every page of a call whose results are few. */
export async function allPages<Page extends { nextPageToken: string }>(
  read: (pageToken: string) => Promise<Page>,
): Promise<Page[]> {
  const pages = [await read("")];
  for (let token = pages[0]?.nextPageToken; token; token = pages.at(-1)?.nextPageToken) {
    pages.push(await read(token));
  }
  return pages;
}
