import type { Role } from "@boardlog/client/api";
import { useMutation } from "@tanstack/react-query";
import { useLocation } from "wouter";
import { useAccount } from "../account";
import { byName, useNames } from "../ui/chips";
import { Confirm } from "../ui/confirm";
import { Problem } from "../ui/states";
import { Invitations } from "./invitations";
import { Invite } from "./invite";
import { MemberRow } from "./member-row";
import type { Submit } from "./workspace";

interface Props {
  workspaceId: string;
  members: ReadonlyMap<string, Role>;
  isAdmin: boolean;
  submit: Submit;
}

export function WorkspaceMembers({ workspaceId, members, isAdmin, submit }: Props) {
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
      {isAdmin && (
        <Invite workspaceId={workspaceId} members={members} onAdd={(value) => submit({ case: "setMember", value })} />
      )}
      <Problem error={setRole.error} />
      <ul className="entries compact">
        {byName(members.keys(), nameOf).map((userId) => (
          <MemberRow
            key={userId}
            userId={userId}
            role={members.get(userId)}
            maySetRole={isAdmin}
            onSetRole={(role) => setRole.mutate({ userId, role })}
          >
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
          </MemberRow>
        ))}
      </ul>
      {isAdmin && <Invitations workspaceId={workspaceId} />}
    </section>
  );
}
