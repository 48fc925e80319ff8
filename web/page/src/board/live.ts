import type { LiveBoard } from "@boardlog/client";
import { useEffect, useState } from "react";
import { useAccount } from "../account";

/** Follows a board for as long as the component is shown. With an empty id, it follows none. */
export function useLiveBoard(boardId: string, { presence = false } = {}): LiveBoard | undefined {
  const { client } = useAccount();
  const [live, setLive] = useState<LiveBoard>();
  useEffect(() => {
    const followed = boardId ? client.follow(boardId, { presence }) : undefined;
    setLive(followed);
    return () => void followed?.close();
  }, [client, boardId, presence]);
  return live;
}
