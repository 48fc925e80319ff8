import type { User } from "@boardlog/client/api";
import { Compass } from "lucide-react";
import { useEffect, useState } from "react";
import { Link, Route, Switch } from "wouter";
import { type Account, AccountContext, openAccount } from "./account";
import { BoardScreen } from "./board/screen";
import { Home } from "./home/home";
import { SearchScreen } from "./home/search";
import { useSessionOrLast } from "./offline";
import { Operations } from "./operations/operations";
import { Invitation } from "./shell/invitation";
import { PlainScreen } from "./shell/screen";
import { SignIn } from "./shell/sign-in";
import { Tray } from "./shell/tray";
import { onDemand } from "./ui/lazy";
import { Empty, Loading } from "./ui/states";

const Inbox = onDemand(async () => (await import("./inbox/inbox")).Inbox);
const Tokens = onDemand(async () => (await import("./tokens/tokens")).Tokens);
const Workspaces = onDemand(async () => (await import("./workspaces/workspaces")).Workspaces);
const Workspace = onDemand(async () => (await import("./workspaces/workspace")).Workspace);

export function App() {
  const { session, unanswered } = useSessionOrLast();
  if (!session) {
    return <main>{unanswered ? <Loading>The server doesn't answer. Still trying…</Loading> : <Loading />}</main>;
  }
  const { user, invitation } = session;
  if (!user) {
    return <SignIn session={session} />;
  }
  return <SignedIn key={`${user.id} ${user.role} ${user.aliasIds.length}`} user={user} invitation={invitation} />;
}

function SignedIn(props: { user: User; invitation?: string }) {
  const [user] = useState(props.user);
  const [account, setAccount] = useState<Account>();
  useEffect(() => {
    const opened = openAccount(user);
    setAccount(opened);
    return opened.close;
  }, [user]);
  return (
    account && (
      <AccountContext value={account}>
        <Switch>
          {props.invitation && (
            <Route>
              <Invitation code={props.invitation} />
            </Route>
          )}
          <Route path="/" component={Home} />
          <Route path="/search" component={SearchScreen} />
          <Route path="/operations" component={Operations} />
          <Route path="/inbox">
            <PlainScreen title="Inbox">
              <Inbox />
            </PlainScreen>
          </Route>
          <Route path="/tokens">
            <PlainScreen title="Tokens">
              <Tokens />
            </PlainScreen>
          </Route>
          <Route path="/workspaces">
            <PlainScreen title="Workspaces">
              <Workspaces />
            </PlainScreen>
          </Route>
          <Route path={/^\/w\/(?<workspaceId>[\w-]{1,64})\/?$/}>
            {({ workspaceId = "" }) => (
              <PlainScreen title="Workspace">
                <Workspace key={workspaceId} workspaceId={workspaceId} />
              </PlainScreen>
            )}
          </Route>
          <Route path={/^\/b\/(?<boardId>[\w-]{1,64})(?:\/c\/(?<cardId>[\w-]{1,64})|\/(?<view>reports))?\/?$/}>
            {({ boardId = "", cardId, view }) => (
              <BoardScreen key={boardId} boardId={boardId} cardId={cardId} reports={!!view} />
            )}
          </Route>
          <PlainScreen title="Not found">
            <Empty icon={Compass} title="There is no such page">
              <Link href="/">Go to your boards</Link>
            </Empty>
          </PlainScreen>
        </Switch>
        <Tray />
      </AccountContext>
    )
  );
}
