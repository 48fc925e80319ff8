import type { Client } from "@boardlog/client";
import { Role } from "@boardlog/client/api";
import { Code, ConnectError } from "@connectrpc/connect";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useAccount } from "../account";
import { formatMoment, roleNames } from "../format";
import { Button } from "../ui/buttons";
import { DraftInput, useDraft } from "../ui/drafts";
import { Form, Options } from "../ui/form";
import { Secret } from "../ui/secret";
import { Problem } from "../ui/states";
import { serverUrl } from "../urls";
import { refreshInvitations, useInvitations } from "./invitations";
import { useIsolation } from "./isolation";

interface Props {
  boardId?: string;
  workspaceId?: string;
  members: ReadonlyMap<string, Role>;
  onAdd(setMember: { userId: string; role: Role; base: { role: Role } }): unknown;
}

interface Invitee {
  readonly who: string;
  readonly role: Role;
  /** Whether to make an invitation if no user has the address. */
  readonly orInvite: boolean;
}

/** Adds the user who has an address to a board or a workspace. If nobody has it, it offers to make an invitation. */
export function Invite({ boardId = "", workspaceId = "", members, onAdd }: Props) {
  const { client } = useAccount();
  const draftKey = `invite ${workspaceId}`;
  const [address, setAddress] = useDraft(draftKey, { quiet: true });
  const [role, setRole] = useState(Role.EDITOR);
  const isClosedToOutsiders = useIsolation() && !!boardId;
  const invite = useMutation({
    mutationFn: async ({ who, role, orInvite }: Invitee) => {
      const userId = await findUser(client, who);
      if (!userId && !orInvite) {
        return { isUnknown: true };
      }
      if (!userId) {
        const made = await client.api.invitation.createInvitation({ boardId, workspaceId, email: who, role });
        await refreshInvitations();
        return { made };
      }
      // Inviting an existing member would overwrite their role, and could demote an admin.
      if (members.has(userId)) {
        throw new Error("they are a member already; change their role below");
      }
      await onAdd({ userId, role, base: { role: Role.UNSPECIFIED } });
      return {};
    },
    onSuccess: ({ isUnknown }) => isUnknown || setAddress(),
  });
  // Both buttons read the form as it is now, so a correction always counts.
  const who = address?.text.trim() ?? "";
  const isAsAsked = who === invite.variables?.who;
  const { made, isUnknown } = invite.data ?? {};
  const { invitation, code, url, emailed, emailProblem } = made ?? {};
  const open = useInvitations(boardId, workspaceId).data?.invitations;
  const hasEnded = open?.every(({ email }) => email !== invitation?.email);
  return (
    <div className="stack invite">
      <Form className="row wraps end" onSubmit={() => invite.mutate({ who, role, orInvite: false })}>
        <DraftInput
          draftKey={draftKey}
          inputMode="email"
          className="roomy"
          required
          readOnly={invite.isPending}
          aria-label="E-mail address"
          placeholder="E-mail address"
          data-first
        />
        <select aria-label="Role" value={role} onChange={({ target }) => setRole(Number(target.value))}>
          <Options of={roleNames} />
        </select>
        <Button type="submit" className="primary" disabled={invite.isPending}>
          Invite
        </Button>
      </Form>
      {isUnknown && isAsAsked && isClosedToOutsiders && (
        <p role="status">
          Nobody in this board's workspace has that address. An admin of the workspace can invite them to it, and you
          can then add them here. A board in a personal workspace cannot be shared.
        </p>
      )}
      {isUnknown && who && !isClosedToOutsiders && (
        <div className="row">
          <p className="grow">
            {isAsAsked ? "Nobody here has that address yet." : "If nobody here has this address either:"}
          </p>
          <Button onClick={() => invite.mutate({ who, role, orInvite: true })}>Make an invitation</Button>
        </div>
      )}
      <Problem error={isAsAsked && invite.error} />
      <Problem error={emailProblem && `No e-mail was sent: ${emailProblem}`} />
      {invitation?.expiresAt && !hasEnded && (
        <Secret label="Invitation link" value={url || `${serverUrl}/#invitation=${code}`}>
          {emailed ? "They have been sent an e-mail. Or send" : "Send"} them this link. It makes{" "}
          <span className="address">{invitation.email}</span> a member, with the role {roleNames.get(invitation.role)}.
          It works once, until {formatMoment(invitation.expiresAt)}.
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
