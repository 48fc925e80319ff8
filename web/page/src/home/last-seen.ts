import { useEffect } from "react";

// While MongoDB is down, boards still work but cannot be listed. The page then shows the last list that it saw.

interface Seen {
  readonly id: string;
  readonly name: string;
}

const keyOf = (userId: string) => `boards ${userId}`;

/** Saves the list of boards on this device, once the list has loaded. */
export function useRemember(userId: string, boards: readonly Seen[] | undefined): void {
  const text = boards && JSON.stringify(boards.slice(0, 200).map(({ id, name }) => ({ id, name: name.slice(0, 200) })));
  useEffect(() => {
    if (text) {
      localStorage.setItem(keyOf(userId), text);
    }
  }, [userId, text]);
}

export function lastSeenBoards(userId: string): Seen[] {
  return JSON.parse(localStorage.getItem(keyOf(userId)) ?? "[]");
}

/** Takes these boards off the list, or all of them. */
export function forgetLastSeenBoards(userId: string, boardIds?: readonly string[]): void {
  if (!boardIds) {
    localStorage.removeItem(keyOf(userId));
  } else if (boardIds.length > 0) {
    const kept = lastSeenBoards(userId).filter(({ id }) => !boardIds.includes(id));
    localStorage.setItem(keyOf(userId), JSON.stringify(kept));
  }
}
