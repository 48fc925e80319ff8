import { type CreateInvitationResponse, Role } from "@boardlog/client/api";
import { Code, ConnectError } from "@connectrpc/connect";
import { useMutation } from "@tanstack/react-query";
import { useLocation } from "wouter";
import { useAccount } from "../account";
import { formatMoment, roleNames } from "../format";
import { Button } from "../ui/buttons";
import { Avatar, useNames } from "../ui/chips";
import { Confirm } from "../ui/confirm";
import { Form, Options } from "../ui/form";
import { useFormDraft } from "../ui/form-draft";
import { Secret } from "../ui/secret";
import { Problem } from "../ui/states";
import { serverUrl } from "../urls";
import { Invitations, refreshInvitations, useInvitations } from "./invitations";
import type { Submit } from "./workspace";

interface Props {
  workspaceId: string;
  members: ReadonlyMap<string, Role>;
  isAdmin: boolean;
  submit: Submit;
}

export function WorkspaceMembers(props: Props) {
  const { workspaceId, members, isAdmin, submit } = props;
  const { user } = useAccount();
  const nameOf = useNames();
  const [, navigate] = useLocation();
  const setRole = useMutation({
    mutationFn: ({ userId, role }: { userId: string; role: Role }) =>
      submit({ case: "setMember", value: { userId, role, base: { role: members.get(userId) } } }),
  });
  const remove = (userId: string) => submit({ case: "removeMember", value: { userId } });
  return (
    <section className="panel padded stack">
      <h2>Members</h2>
      {isAdmin && <AddMember {...props} />}
      <Problem error={setRole.error} />
      <ul className="entries compact">
        {[...members]
          .sort(([a], [b]) => nameOf(a).localeCompare(nameOf(b)))
          .map(([userId, role]) => (
            <li key={userId} className="row member">
              <Avatar userId={userId} />
              <span className="grow">
                <bdi>{nameOf(userId)}</bdi> {userId === user.id && <span className="muted">(you)</span>}
              </span>
              <select
                aria-label={`Role of ${nameOf(userId)}`}
                value={role}
                disabled={!isAdmin}
                onChange={({ target }) => setRole.mutate({ userId, role: Number(target.value) })}
              >
                <Options of={roleNames} />
              </select>
              {userId === user.id ? (
                <Confirm
                  verb="Leave"
                  question="Leave this workspace?"
                  onConfirm={() => remove(userId).then(() => navigate("/workspaces"))}
                >
                  You lose the access that it gives you. Only one of its admins can add you again.
                </Confirm>
              ) : (
                isAdmin && (
                  <Confirm
                    verb="Remove"
                    button={{ "aria-label": `Remove ${nameOf(userId)}` }}
                    question={`Remove ${nameOf(userId)}?`}
                    onConfirm={() => remove(userId)}
                  >
                    They lose the access that this workspace gives them.
                  </Confirm>
                )
              )}
            </li>
          ))}
      </ul>
      {isAdmin && <Invitations workspaceId={workspaceId} />}
    </section>
  );
}

interface Newcomer {
  readonly email: string;
  readonly role: Role;
}

/** Adds the user who has an address, or makes an invitation if nobody has it. */
function AddMember({ workspaceId, members, submit }: Props) {
  const { api } = useAccount().client;
  const [draft = { email: "", role: Role.EDITOR }, setDraft] = useFormDraft<Newcomer>(
    `workspace invite ${workspaceId}`,
  );
  const add = useMutation({
    mutationFn: async ({ email, role }: Newcomer): Promise<CreateInvitationResponse | undefined> => {
      const found = await api.user.findUser({ email }).catch((error) => {
        if (ConnectError.from(error).code !== Code.NotFound) {
          throw error;
        }
      });
      const userId = found?.user?.id;
      if (userId && members.has(userId)) {
        throw new Error("they are a member already; change their role below");
      }
      const invited = userId ? undefined : await api.invitation.createInvitation({ workspaceId, email, role });
      await (userId
        ? submit({ case: "setMember", value: { userId, role, base: { role: Role.UNSPECIFIED } } })
        : refreshInvitations());
      setDraft();
      return invited;
    },
  });
  const { invitation, code, url, emailed, emailProblem } = add.data ?? {};
  const open = useInvitations("", workspaceId).data?.invitations;
  const hasEnded = open?.every(({ email }) => email !== invitation?.email);
  return (
    <>
      <Form className="row wraps end" onSubmit={() => add.mutate(draft)}>
        <input
          type="email"
          className="roomy"
          required
          aria-label="E-mail address"
          placeholder="E-mail address"
          readOnly={add.isPending}
          value={draft.email}
          onChange={({ target }) => setDraft({ ...draft, email: target.value })}
        />
        <select
          aria-label="Role"
          value={draft.role}
          onChange={({ target }) => setDraft({ ...draft, role: Number(target.value) })}
        >
          <Options of={roleNames} />
        </select>
        <Button type="submit" className="primary" disabled={add.isPending}>
          Invite
        </Button>
      </Form>
      <Problem error={add.error ?? (emailProblem && `No e-mail was sent: ${emailProblem}`)} />
      {invitation?.expiresAt && !hasEnded && (
        <Secret label="Invitation link" value={url || `${serverUrl}/#invitation=${code}`}>
          {emailed ? `An e-mail has gone to ${invitation.email}. Or send them` : `Send ${invitation.email}`} this link.
          It works once, until {formatMoment(invitation.expiresAt)}.
        </Secret>
      )}
    </>
  );
}
