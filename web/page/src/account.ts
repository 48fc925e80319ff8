import { Client, indexedDbStore } from "@boardlog/client";
import type { User } from "@boardlog/client/api";
import { createContext, use } from "react";
import { Drafts } from "./drafts";
import { count } from "./format";
import { followHome } from "./home/channel";
import { forgetLastSeenBoards } from "./home/last-seen";
import { Names } from "./names";
import { checkSessionAfter, queries, sessionKey } from "./queries";
import { endSession, type Session } from "./session";
import { joinClashes } from "./shell/clashes";
import { dismissToast, toast } from "./shell/toast";
import { basePath, serverUrl } from "./urls";

const namesRefreshMs = 60_000;

/** The page's state for the signed-in user. */
export interface Account {
  readonly user: User;
  readonly client: Client;
  readonly names: Names;
  readonly drafts: Drafts;
  /** Ends the session, and deletes the user's boards and drafts in every tab. Unsent edits stay until they return. */
  signOut(): Promise<void>;
  close(): void;
}

export const AccountContext = createContext<Account | undefined>(undefined);

export function useAccount(): Account {
  return use(AccountContext) as Account;
}

export function openAccount(user: User): Account {
  const store = indexedDbStore(`boardlog${basePath} ${user.id}`);
  const client = new Client({ url: serverUrl, userId: user.id, store, currentQueries: true });
  const [names, drafts] = [new Names(client, user), new Drafts(user.id)];
  client.outbox.subscribe(({ stopped }) => checkSessionAfter(stopped));
  client.outbox.subscribe(() => joinClashes(client));
  followHome(client, user.id);
  const refresher = setInterval(() => document.hidden || names.refresh(), namesRefreshMs);
  // Each tab does this for itself, because a tab saves its open board as it closes it.
  const forgetBoards = async () => {
    await client.close();
    forgetLastSeenBoards(user.id);
    await Promise.all([...(await store.list("boards/")).keys()].map((key) => store.delete(key)));
  };
  return {
    user,
    client,
    names,
    drafts,
    async signOut() {
      await endSession();
      drafts.eraseInEveryTab();
      await forgetBoards();
    },
    close() {
      const next = queries.getQueryData<Session>(sessionKey)?.user;
      const unsent = client.outbox.current.waiting.length;
      clearInterval(refresher);
      dismissToast();
      queries.removeQueries({ predicate: ({ queryKey }) => queryKey[0] !== sessionKey[0] });
      if (next?.id === user.id) {
        void client.close();
        return;
      }
      void forgetBoards().catch(() => {});
      if (next && unsent > 0) {
        toast(`${count(unsent, "edit")} by ${user.name} will be sent when they sign in to this browser again.`);
      }
    },
  };
}
