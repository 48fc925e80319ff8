import { useAccount } from "../account";
import { formatMoment, roleNames } from "../format";
import { usePolled } from "../polled";
import { queries } from "../queries";
import { Name } from "../ui/chips";
import { Confirm } from "../ui/confirm";
import { Problem } from "../ui/states";

export const refreshInvitations = () => queries.invalidateQueries({ queryKey: ["invitations"] });

/** Reads the invitations to a board or a workspace that can still be accepted. Only its admins may. */
export function useInvitations(boardId: string, workspaceId: string) {
  const api = useAccount().client.api.invitation;
  return usePolled(["invitations", boardId, workspaceId], (options) =>
    api.listInvitations({ boardId, workspaceId }, options),
  );
}

export function Invitations({ boardId = "", workspaceId = "" }: { boardId?: string; workspaceId?: string }) {
  const api = useAccount().client.api.invitation;
  const { data, error } = useInvitations(boardId, workspaceId);
  return (
    (error || !!data?.invitations.length) && (
      <section className="stack tight">
        <h3>Open invitations</h3>
        <Problem error={error} />
        <ul className="entries compact">
          {data?.invitations.map(({ email, role, inviterId, expiresAt }) => (
            <li key={email} className="row">
              <div className="grow">
                <div className="address">{email}</div>
                <small className="muted">
                  {roleNames.get(role)} · From <Name userId={inviterId} />
                  {expiresAt && ` · Until ${formatMoment(expiresAt)}`}
                </small>
              </div>
              <Confirm
                verb="Revoke"
                button={{ "aria-label": `Revoke the invitation of ${email}` }}
                question="Revoke this invitation?"
                onConfirm={() => api.revokeInvitation({ boardId, workspaceId, email }).then(refreshInvitations)}
              >
                The link for <span className="address">{email}</span> stops working.
              </Confirm>
            </li>
          ))}
        </ul>
      </section>
    )
  );
}
