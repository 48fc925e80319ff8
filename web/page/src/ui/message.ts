import type { Board } from "@boardlog/client";
import { use } from "react";
import { AccountContext } from "../account";
import { BoardContext, nameOf } from "../board/context";
import { Cell, useCurrent } from "../cell";
import { messageOf } from "../messages";

const signedOut = new Cell(undefined);

function nameIn(board: Board, noun: string, id: string): string {
  return nameOf(board.records.get(noun === "board" && id === board.id ? noun : `${noun}s/${id}`));
}

/** Returns `messageOf` with the names that this screen knows: those of people, and of what is on the open board. */
export function useMessage(): (error: unknown) => string {
  const names = use(AccountContext)?.names;
  const board = use(BoardContext)?.board;
  useCurrent<unknown>(names ?? signedOut);
  return (error) =>
    messageOf(error, (noun, id) => (noun === "user" ? names?.of(id) : board && nameIn(board, noun, id)));
}
