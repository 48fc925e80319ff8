import { ServerRole, type TokenInfo } from "@boardlog/client/api";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useAccount } from "../account";
import { count, formatMoment } from "../format";
import { useAllBoards } from "../home/all-boards";
import { useWorkspaces } from "../home/channel";
import { allPages, usePolled } from "../polled";
import { Confirm } from "../ui/confirm";
import { Options } from "../ui/form";
import { Secret } from "../ui/secret";
import { Loading, Problem } from "../ui/states";
import { NewToken } from "./new-token";

export function Tokens() {
  const { user } = useAccount();
  const [userId, setUserId] = useState(user.id);
  return (
    <div className="stack narrow-page">
      <h1>Tokens</h1>
      <p className="muted">
        A token lets a program or the command line act as its user. Keep it as secret as a password.
      </p>
      {user.role === ServerRole.OPERATOR && <UserMenu userId={userId} onChange={setUserId} />}
      <TokensOf key={userId} userId={userId} />
    </div>
  );
}

function UserMenu({ userId, onChange }: { userId: string; onChange(userId: string): void }) {
  const { user, client } = useAccount();
  const { data, error } = useQuery({
    queryKey: ["users"],
    queryFn: () => allPages((pageToken) => client.api.user.listUsers({ pageToken })),
  });
  const others = (data ?? [])
    .flatMap((page) => page.users)
    .filter(({ id, disabled, imported }) => id !== user.id && !disabled && !imported)
    .sort((a, b) => a.name.localeCompare(b.name));
  return (
    <>
      <label className="field">
        <span>Whose tokens</span>
        <select value={userId} onChange={({ target }) => onChange(target.value)}>
          <option value={user.id}>Yours</option>
          <Options of={others.map(({ id, name, email }) => [id, email ? `${name} (${email})` : name])} />
        </select>
      </label>
      <Problem error={error} />
    </>
  );
}

function TokensOf({ userId }: { userId: string }) {
  const api = useAccount().client.api.user;
  const query = usePolled(["tokens", userId], (options) => api.listTokens({ userId }, options));
  const [made, setMade] = useState<{ id?: string; token: string }>();
  const revoke = async (tokenId: string) => {
    await api.revokeToken({ userId, tokenId });
    setMade((shown) => (shown?.id === tokenId ? undefined : shown));
    await query.refetch();
  };
  const section = (title: string, sessions: boolean) => {
    const tokens = query.data?.tokens.filter(({ session }) => session === sessions).toReversed();
    return (
      !!tokens?.length && (
        <section className="panel padded stack">
          <h2>{title}</h2>
          <ul className="entries compact">
            {tokens.map((token) => (
              <Row key={token.id} token={token} onRevoke={() => revoke(token.id)} />
            ))}
          </ul>
        </section>
      )
    );
  };
  return (
    <>
      <section className="panel padded stack">
        <h2>New token</h2>
        <NewToken
          userId={userId}
          onMade={({ token, info }) => {
            setMade({ id: info?.id, token });
            void query.refetch();
          }}
        />
        {made && (
          <Secret label="Token" value={made.token}>
            Copy the token now: it is not shown again.
          </Secret>
        )}
      </section>
      <Problem error={query.error} />
      {query.isPending && <Loading />}
      {section("Tokens in use", false)}
      {section("Signed-in browsers", true)}
    </>
  );
}

function Row({ token, onRevoke }: { token: TokenInfo; onRevoke(): Promise<void> }) {
  const { session, scope, createdAt, expiresAt } = token;
  const boards = useAllBoards().data;
  const workspace = useWorkspaces().find(({ id }) => id === scope?.workspaceId);
  const boardIds = scope?.boardIds ?? [];
  const board = boardIds.length === 1 ? boards?.find(({ id }) => id === boardIds[0]) : undefined;
  const name = session ? `Signed in on ${createdAt && formatMoment(createdAt)}` : token.name || "Unnamed token";
  const facts = [
    scope?.readOnly && "Only reads",
    boardIds.length > 0 && `Only ${board ? `“${board.name}”` : count(boardIds.length, "board")}`,
    scope?.workspaceId && `Only ${workspace ? `“${workspace.name}”` : "one workspace"}`,
    !session && createdAt && `Made on ${formatMoment(createdAt)}`,
    expiresAt ? `Ends on ${formatMoment(expiresAt)}` : "Never ends",
  ];
  return (
    <li className="row">
      <div className="grow">
        <div dir="auto">{name}</div>
        <small className="muted">{facts.filter(Boolean).join(" · ")}</small>
      </div>
      <Confirm
        verb="Revoke"
        button={{ "aria-label": `Revoke: ${name}` }}
        question={session ? "Sign that browser out?" : `Revoke “${name}”?`}
        onConfirm={onRevoke}
      >
        {session ? "If it is this browser, you will have to sign in again." : "Whatever uses it stops working at once."}
      </Confirm>
    </li>
  );
}
