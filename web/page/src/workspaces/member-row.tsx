import type { Role } from "@boardlog/client/api";
import type { ReactNode } from "react";
import { useAccount } from "../account";
import { roleNames } from "../format";
import { Avatar, useNames } from "../ui/chips";
import { Options } from "../ui/form";

interface Props {
  userId: string;
  role: Role | undefined;
  maySetRole: boolean;
  onSetRole(role: Role): void;
  /** Goes between the name and the role. */
  beforeRole?: ReactNode;
  /** The button that removes the member. */
  children: ReactNode;
}

/** Shows a member of a board or a workspace, with their role. */
export function MemberRow({ userId, role, maySetRole, onSetRole, beforeRole, children }: Props) {
  const { user } = useAccount();
  const name = useNames()(userId);
  return (
    <li className="row member">
      <Avatar userId={userId} />
      <span className="grow">
        <bdi>{name}</bdi> {userId === user.id && <span className="muted">(you)</span>}
      </span>
      {beforeRole}
      <select
        aria-label={`Role of ${name}`}
        value={role}
        disabled={!maySetRole}
        onChange={({ target }) => onSetRole(Number(target.value))}
      >
        <Options of={roleNames} />
      </select>
      {children}
    </li>
  );
}
