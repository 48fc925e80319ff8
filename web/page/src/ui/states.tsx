import type { InfiniteData, UseInfiniteQueryResult } from "@tanstack/react-query";
import { CircleAlert, LoaderCircle, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { useMessage } from "./message";

export function Loading({ children = "Loading…" }: { children?: ReactNode }) {
  return (
    <p className="loading" role="status">
      <LoaderCircle className="spin" /> {children}
    </p>
  );
}

export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <Icon />
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Problem({ error }: { error: unknown }) {
  const message = useMessage();
  return error ? (
    <p className="problem" role="alert">
      <CircleAlert /> <span>{typeof error === "string" ? error : message(error)}</span>
    </p>
  ) : null;
}

/** The end of a paginated list. It shows an error, a loading indicator or a button for the next page. */
export function PagesEnd({ query }: { query: UseInfiniteQueryResult }) {
  const pages = (query.data as InfiniteData<{ incomplete?: boolean }> | undefined)?.pages;
  const isIncomplete = pages?.some((page) => page.incomplete);
  return (
    <>
      <Problem error={query.error ?? (isIncomplete && "Some boards cannot be read, so this list may be incomplete.")} />
      {query.isPending && <Loading />}
      {query.hasNextPage && !query.error && (
        <button type="button" className="button more" onClick={() => query.fetchNextPage()}>
          Show more
        </button>
      )}
    </>
  );
}
