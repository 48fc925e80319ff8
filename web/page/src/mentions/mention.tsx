import { useAccount } from "../account";
import { useNames } from "../ui/chips";
import { splitTexts } from "../ui/markdown-tree";
import { piecesOf } from "./text";

export function Mention({ userId }: { userId: string }) {
  const { user } = useAccount();
  const isOwn = userId === user.id || user.aliasIds.includes(userId);
  return <bdi className={isOwn ? "mention own" : "mention"}>@{useNames()(userId)}</bdi>;
}

/** A remark plugin that turns each mention outside code into a `data` element, whose value is the user's id. */
export function remarkMentions() {
  return splitTexts((text) =>
    piecesOf(text).map(({ stored, userId }) =>
      userId
        ? { type: "mention", children: [], data: { hName: "data", hProperties: { value: userId } } }
        : { type: "text", value: stored },
    ),
  );
}
