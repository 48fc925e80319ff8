import { useCallback, useEffect, useRef, useState } from "react";
import { useSearch } from "wouter";
import { navigate } from "wouter/use-browser-location";

/** The path under which the server is mounted. The server puts it in the `<base>` element. */
export const basePath = new URL(document.baseURI).pathname.replace(/\/$/, "");
export const serverUrl = location.origin + basePath;

export const boardPath = (boardId: string) => `/b/${boardId}`;
export const workspacePath = (workspaceId: string) => `/w/${workspaceId}`;
export const cardPath = (boardId: string, cardId: string) => `/b/${boardId}/c/${cardId}`;

/** Returns the current address with the given parameters set. An empty value removes its parameter. */
export function withParams(values: Record<string, string>): string {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(values)) {
    if (value) {
      url.searchParams.set(name, value);
    } else {
      url.searchParams.delete(name);
    }
  }
  return url.pathname + url.search;
}

export function setParams(values: Record<string, string>): void {
  navigate(withParams(values), { replace: true });
}

/** Returns the URL's query string, still encoded and with its question mark, for links that must keep the query. */
export function useQueryString(): string {
  useSearch();
  return location.search;
}

export function useParam(name: string): string {
  return new URLSearchParams(useQueryString()).get(name) ?? "";
}

/**
 * A URL parameter that changes rapidly, such as while typing or dragging. The URL is updated only after a
 * pause, because browsers limit how often a page may change it.
 */
export function useRapidParam(name: string): [string, (value: string) => void] {
  const inUrl = useParam(name);
  const [ahead, setAhead] = useState<string>();
  const timer = useRef(0);
  useEffect(() => () => clearTimeout(timer.current), []);
  const set = useCallback(
    (value: string) => {
      setAhead(value);
      clearTimeout(timer.current);
      timer.current = setTimeout(() => {
        setParams({ [name]: value });
        setAhead(undefined);
      }, 250);
    },
    [name],
  );
  return [ahead ?? inUrl, set];
}
