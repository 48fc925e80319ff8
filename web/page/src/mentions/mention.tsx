import { useAccount } from "../account";
import { useNames } from "../ui/chips";
import { piecesOf } from "./text";

export function Mention({ userId }: { userId: string }) {
  const { user } = useAccount();
  const isOwn = userId === user.id || user.aliasIds.includes(userId);
  return <bdi className={isOwn ? "mention own" : "mention"}>@{useNames()(userId)}</bdi>;
}

/** The part of a Markdown syntax tree that is needed here. */
interface Node {
  type: string;
  value?: string;
  children?: Node[];
  data?: object;
}

/** A remark plugin that turns each mention outside code into a `data` element, whose value is the user's id. */
export function remarkMentions() {
  const nodesOf = (text: string): Node[] =>
    piecesOf(text).map(({ stored, userId }) =>
      userId
        ? { type: "mention", children: [], data: { hName: "data", hProperties: { value: userId } } }
        : { type: "text", value: stored },
    );
  const visit = (node: Node): void => {
    node.children?.forEach(visit);
    node.children &&= node.children.flatMap((child) => (child.type === "text" ? nodesOf(child.value ?? "") : child));
  };
  return visit;
}
