import { useEffect } from "react";

// Boards work while MongoDB is down, but their list does not. So the last one seen stands in for it.

interface Seen {
  readonly id: string;
  readonly name: string;
}

const keyOf = (userId: string) => `boards ${userId}`;

/** Keeps a list of boards on this device, once there is one. */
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

export function forgetLastSeenBoards(userId: string): void {
  localStorage.removeItem(keyOf(userId));
}
