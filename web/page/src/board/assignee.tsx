import { useQuery } from "@tanstack/react-query";
import { useAccount } from "../account";
import { Avatar, Name } from "../ui/chips";
import { useBoard } from "./context";

interface Props {
  userId: string;
  /** Shows the name beside the avatar. */
  named?: boolean;
}

/** Shows an assignee, and marks one who has left the board. */
export function Assignee(props: Props) {
  const { people, past } = useBoard();
  return past || people.includes(props.userId) ? <Shown {...props} /> : <NonMember {...props} />;
}

/** Only the server can tell someone who has left from an imported person, who was never a member. */
function NonMember(props: Props) {
  const { client } = useAccount();
  const { board, people } = useBoard();
  const { data } = useQuery({
    queryKey: ["departed", board.id, people],
    queryFn: () => client.api.query.listDepartedAssignees({ boardId: board.id }),
    staleTime: 60_000,
  });
  return <Shown {...props} hasLeft={data?.userIds.includes(props.userId)} />;
}

function Shown({ userId, named, hasLeft }: Props & { hasLeft?: boolean }) {
  const avatar = <Avatar userId={userId} note={hasLeft ? " (has left)" : ""} className={hasLeft ? "departed" : ""} />;
  return named ? (
    <span className="row">
      {avatar}{" "}
      <span className="clipped">
        <Name userId={userId} />
      </span>{" "}
      {hasLeft && <span className="muted whole-word">(has left)</span>}
    </span>
  ) : (
    avatar
  );
}
