import { useCallback, useEffect, useRef, useState } from "react";
import { useSearch } from "wouter";
import { navigate } from "wouter/use-browser-location";

/** The server says in `<base>` where it is mounted. */
export const basePath = new URL(document.baseURI).pathname.replace(/\/$/, "");
export const serverUrl = location.origin + basePath;

export const boardPath = (boardId: string) => `/b/${boardId}`;
export const cardPath = (boardId: string, cardId: string) => `/b/${boardId}/c/${cardId}`;

/** Returns the present address with other parameters. An empty value removes its parameter. */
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

/** Returns the URL's query with its question mark, still encoded, for links that keep it. */
export function useQueryString(): string {
  useSearch();
  return location.search;
}

export function useParam(name: string): string {
  return new URLSearchParams(useQueryString()).get(name) ?? "";
}

/** A parameter that changes with each key or pixel. The URL follows it after a pause, since browsers limit how often it may. */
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
