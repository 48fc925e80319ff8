import { Role } from "@boardlog/client/api";
import { Code, ConnectError } from "@connectrpc/connect";
import { useMutation } from "@tanstack/react-query";
import { X } from "lucide-react";
import { useAccount } from "../account";
import { roleNames } from "../format";
import { Button, IconButton } from "../ui/buttons";
import { Avatar, useNames } from "../ui/chips";
import { Form, Options } from "../ui/form";
import { Problem } from "../ui/states";
import { serverUrl } from "../urls";
import { useBoard } from "./context";

export function Members() {
  const { user } = useAccount();
  const { board, role: own, past, edit } = useBoard();
  const nameOf = useNames();
  const isAdmin = own === Role.ADMIN;
  return (
    <>
      {isAdmin && <Invite />}
      <ul className="stack">
        {board.members().map(({ id: userId, role }) => (
          <li key={userId} className="row">
            <Avatar userId={userId} />
            <span className="grow">
              <bdi>{nameOf(userId)}</bdi> {userId === user.id && <span className="muted">(you)</span>}
            </span>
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
              onClick={() => (userId !== user.id || confirm("Leave this board?")) && edit({ removeMember: { userId } })}
            />
          </li>
        ))}
      </ul>
    </>
  );
}

function Invite() {
  const { client } = useAccount();
  const { board, edit } = useBoard();
  const invite = useMutation({
    mutationFn: async ({ who, role }: { who: string; role: Role }) => {
      const userId = /^usr_[\w-]+$/.test(who) ? who : (await client.api.user.findUser({ email: who })).user?.id;
      // Inviting an existing member would overwrite their role, and could demote an admin.
      if (board.members().some(({ id }) => id === userId)) {
        throw new Error("they are a member already; change their role below");
      }
      edit({ setMember: { userId, role } });
    },
  });
  const create = useMutation({
    mutationFn: ({ who: email, role }: { who: string; role: Role }) =>
      client.api.invitation.createInvitation({ boardId: board.id, email, role }),
    onSuccess: () => invite.reset(),
  });
  const isUnknown = invite.error instanceof ConnectError && invite.error.code === Code.NotFound;
  const newcomer = isUnknown ? invite.variables : undefined;
  return (
    <div className="stack invite">
      <Form
        className="row"
        onSubmit={(field, form) => {
          create.reset();
          invite.mutate({ who: field("who"), role: Number(field("role")) }, { onSuccess: () => form.reset() });
        }}
      >
        <input
          name="who"
          className="grow"
          required
          aria-label="E-mail address"
          placeholder="E-mail address"
          data-first
        />
        <select name="role" aria-label="Role" defaultValue={Role.EDITOR}>
          <Options of={roleNames} />
        </select>
        <Button type="submit" className="primary" disabled={invite.isPending}>
          Invite
        </Button>
      </Form>
      {newcomer ? (
        <div className="row">
          <p className="grow">Nobody here has that address yet.</p>
          <Button disabled={create.isPending} onClick={() => create.mutate(newcomer)}>
            Make an invitation
          </Button>
        </div>
      ) : (
        <Problem error={invite.error} />
      )}
      <Problem
        error={create.error ?? (create.data?.emailProblem && `No e-mail was sent: ${create.data.emailProblem}`)}
      />
      {create.data && (
        <label className="field">
          <span>
            {create.data.emailed ? "They have been sent an e-mail. Or send" : "Send"} them this link. It works once,
            within 7 days.
          </span>
          <input
            readOnly
            value={`${serverUrl}/#invitation=${create.data.code}`}
            onFocus={({ target }) => target.select()}
          />
        </label>
      )}
    </div>
  );
}
