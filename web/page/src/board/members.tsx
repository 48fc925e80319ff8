import { Role, ServerRole } from "@boardlog/client/api";
import { useMutation } from "@tanstack/react-query";
import { KeyRound, X } from "lucide-react";
import { useAccount } from "../account";
import { formatDuration } from "../format";
import { IconButton } from "../ui/buttons";
import { byName, useNames } from "../ui/chips";
import { Confirm } from "../ui/confirm";
import { Secret } from "../ui/secret";
import { Problem } from "../ui/states";
import { serverUrl } from "../urls";
import { Invitations } from "../workspaces/invitations";
import { Invite } from "../workspaces/invite";
import { useIsolation } from "../workspaces/isolation";
import { MemberRow } from "../workspaces/member-row";
import { useBoard } from "./context";

export function Members() {
  const { user, client } = useAccount();
  const { board, role: own, past, edit, announce } = useBoard();
  const nameOf = useNames();
  const isAdmin = own === Role.ADMIN;
  const isIsolated = useIsolation();
  // A login link gives the whole account, so being a board's admin is not enough. In isolated workspaces, an admin
  // may make one for a user whom the workspace manages, and the server refuses it for anyone else.
  const mayLink = user.role === ServerRole.OPERATOR || (isAdmin && isIsolated);
  const link = useMutation({ mutationFn: (userId: string) => client.api.user.createLoginLink({ userId }) });
  const members = new Map(board.members().map(({ id, role }) => [id, role]));
  return (
    <>
      {isAdmin && <Invite boardId={board.id} members={members} onAdd={(setMember) => edit({ setMember })} />}
      <ul className="stack">
        {byName(members.keys(), nameOf).map((userId) => (
          <MemberRow
            key={userId}
            userId={userId}
            role={members.get(userId)}
            maySetRole={isAdmin}
            onSetRole={(role) => edit({ setMember: { userId, role } })}
            beforeRole={
              mayLink &&
              userId !== user.id && (
                <IconButton
                  icon={KeyRound}
                  label={`Make a login link for ${nameOf(userId)}`}
                  onClick={() => link.mutate(userId)}
                />
              )
            }
          >
            {userId === user.id ? (
              <Confirm
                verb="Leave"
                button={{
                  icon: X,
                  className: "quiet square",
                  title: "Leave the board",
                  "aria-label": "Leave the board",
                  disabled: !!past,
                }}
                question="Leave this board?"
                onConfirm={async () => edit({ removeMember: { userId } })}
              >
                You lose the role that you have as its member. Only one of its admins can add you again.
              </Confirm>
            ) : (
              <IconButton
                icon={X}
                label={`Remove ${nameOf(userId)}`}
                disabled={!!past || !isAdmin}
                onClick={() => announce(`${nameOf(userId)} is removed from the board.`, { removeMember: { userId } })}
              />
            )}
          </MemberRow>
        ))}
      </ul>
      <Problem error={link.error} />
      {link.data && (
        <Secret label="Login link" value={link.data.url || `${serverUrl}/#login=${link.data.code}`}>
          This link signs in as <bdi>{nameOf(link.variables)}</bdi>, so send it to nobody else. It works once, within{" "}
          {formatDuration(link.data.expiresIn)}.
        </Secret>
      )}
      {isAdmin && <Invitations boardId={board.id} />}
      {isAdmin && !mayLink && (
        <small className="muted">If a member cannot sign in, the server's operator can make them a login link.</small>
      )}
    </>
  );
}
