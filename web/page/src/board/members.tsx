import type { Client } from "@boardlog/client";
import { Role, ServerRole } from "@boardlog/client/api";
import { Code, ConnectError } from "@connectrpc/connect";
import { useMutation } from "@tanstack/react-query";
import { KeyRound, X } from "lucide-react";
import { useState } from "react";
import { useAccount } from "../account";
import { formatDuration, roleNames } from "../format";
import { Button, IconButton } from "../ui/buttons";
import { Avatar, useNames } from "../ui/chips";
import { DraftInput, useDraft } from "../ui/drafts";
import { Form, Options } from "../ui/form";
import { Secret } from "../ui/secret";
import { Problem } from "../ui/states";
import { serverUrl } from "../urls";
import { Invitations, refreshInvitations } from "../workspaces/invitations";
import { useIsolation } from "../workspaces/isolation";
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
  const removeMember = (userId: string) => {
    if (userId !== user.id) {
      announce(`${nameOf(userId)} is removed from the board.`, { removeMember: { userId } });
    } else if (confirm("Leave this board?")) {
      edit({ removeMember: { userId } });
    }
  };
  return (
    <>
      {isAdmin && <Invite />}
      <ul className="stack">
        {board.members().map(({ id: userId, role }) => (
          <li key={userId} className="row member">
            <Avatar userId={userId} />
            <span className="grow">
              <bdi>{nameOf(userId)}</bdi> {userId === user.id && <span className="muted">(you)</span>}
            </span>
            {mayLink && userId !== user.id && (
              <IconButton
                icon={KeyRound}
                label={`Make a login link for ${nameOf(userId)}`}
                onClick={() => link.mutate(userId)}
              />
            )}
            <select
              aria-label={`Role of ${nameOf(userId)}`}
              value={role}
              disabled={!isAdmin}
              onChange={({ target }) => edit({ setMember: { userId, role: Number(target.value) } })}
            >
              <Options of={roleNames} />
            </select>
            <IconButton
              icon={X}
              label={userId === user.id ? "Leave the board" : `Remove ${nameOf(userId)}`}
              disabled={!!past || (!isAdmin && userId !== user.id)}
              onClick={() => removeMember(userId)}
            />
          </li>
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

interface Invitee {
  readonly who: string;
  readonly role: Role;
  /** Whether to make an invitation if no user has the address. */
  readonly orInvite: boolean;
}

const draftKey = "invite";

function Invite() {
  const { client } = useAccount();
  const { board, edit } = useBoard();
  const [address, setAddress] = useDraft(draftKey, { quiet: true });
  const [role, setRole] = useState(Role.EDITOR);
  const invite = useMutation({
    mutationFn: async ({ who, role, orInvite }: Invitee) => {
      const userId = await findUser(client, who);
      if (!userId) {
        const request = { boardId: board.id, email: who, role };
        return orInvite ? { made: await client.api.invitation.createInvitation(request) } : { isUnknown: true };
      }
      // Inviting an existing member would overwrite their role, and could demote an admin.
      if (board.members().some(({ id }) => id === userId)) {
        throw new Error("they are a member already; change their role below");
      }
      edit({ setMember: { userId, role, base: { role: Role.UNSPECIFIED } } });
      return {};
    },
    onSuccess({ isUnknown }) {
      if (!isUnknown) {
        setAddress();
        void refreshInvitations();
      }
    },
  });
  // Both buttons read the form as it is now, so a correction always counts.
  const who = address?.text.trim() ?? "";
  const asked = invite.variables;
  const { made, isUnknown } = invite.data ?? {};
  return (
    <div className="stack invite">
      <Form className="row wraps end" onSubmit={() => invite.mutate({ who, role, orInvite: false })}>
        <DraftInput
          draftKey={draftKey}
          name="who"
          className="roomy"
          required
          readOnly={invite.isPending}
          aria-label="E-mail address"
          placeholder="E-mail address"
          data-first
        />
        <select name="role" aria-label="Role" value={role} onChange={({ target }) => setRole(Number(target.value))}>
          <Options of={roleNames} />
        </select>
        <Button type="submit" className="primary" disabled={invite.isPending}>
          Invite
        </Button>
      </Form>
      {isUnknown && who && (
        <div className="row">
          <p className="grow">
            {who === asked?.who ? "Nobody here has that address yet." : "If nobody here has this address either:"}
          </p>
          <Button onClick={() => invite.mutate({ who, role, orInvite: true })}>Make an invitation</Button>
        </div>
      )}
      <Problem error={who === asked?.who && invite.error} />
      <Problem error={made?.emailProblem && `No e-mail was sent: ${made.emailProblem}`} />
      {made && asked && (
        <Secret label="Invitation link" value={`${serverUrl}/#invitation=${made.code}`}>
          {made.emailed ? "They have been sent an e-mail. Or send" : "Send"} them this link. It makes{" "}
          <bdi>{asked.who}</bdi> a member, with the role {roleNames.get(asked.role)}. It works once, within 7 days.
        </Secret>
      )}
    </div>
  );
}

/** Returns the id of the user with an address or an id, or undefined if nobody has that address. */
async function findUser(client: Client, who: string): Promise<string | undefined> {
  try {
    return /^usr_[\w-]+$/.test(who) ? who : (await client.api.user.findUser({ email: who })).user?.id;
  } catch (error) {
    if (ConnectError.from(error).code === Code.NotFound) {
      return undefined;
    }
    throw error;
  }
}
