import { Client, indexedDbStore } from "@boardlog/client";
import type { User } from "@boardlog/client/api";
import { createContext, use } from "react";
import { forgetLastSeenBoards } from "./home/last-seen";
import { Names } from "./names";
import { checkSessionAfter, queries, sessionKey } from "./queries";
import { endSession } from "./session";
import { basePath, serverUrl } from "./urls";

/** The page's state for the signed-in user. */
export interface Account {
  readonly user: User;
  readonly client: Client;
  readonly names: Names;
  /** Ends the session and deletes the boards saved on this device. Unsent edits stay until the user returns. */
  signOut(): Promise<void>;
  close(): void;
}

export const AccountContext = createContext<Account | undefined>(undefined);

export function useAccount(): Account {
  return use(AccountContext) as Account;
}

export function openAccount(user: User): Account {
  const store = indexedDbStore(`boardlog${basePath} ${user.id}`);
  const client = new Client({ url: serverUrl, userId: user.id, store });
  client.outbox.subscribe(({ stopped }) => checkSessionAfter(stopped));
  return {
    user,
    client,
    names: new Names(client, user),
    async signOut() {
      await endSession();
      await client.close();
      sessionStorage.clear();
      forgetLastSeenBoards(user.id);
      await Promise.all([...(await store.list("boards/")).keys()].map((key) => store.delete(key)));
    },
    close() {
      void client.close();
      queries.removeQueries({ predicate: ({ queryKey }) => queryKey[0] !== sessionKey[0] });
    },
  };
}
