import type { TrashItem } from "@boardlog/client/api";
import { SquareKanban, Trash2 } from "lucide-react";
import { useAccount } from "../account";
import { nameOf, openCards, openLists, useBoard } from "../board/context";
import { useCurrent } from "../cell";
import { usePages } from "../queries";
import { Button } from "../ui/buttons";
import { Age, Name } from "../ui/chips";
import { MenuItem, Popover } from "../ui/layers";
import { Empty, PagesEnd } from "../ui/states";

/** Lists a board's deleted cards and lists, newest first. */
export function Trash() {
  const { client } = useAccount();
  const { board } = useBoard();
  const query = usePages(["board", board.id, "trash"], (pageToken) =>
    client.api.recovery.listTrash({ boardId: board.id, pageToken, pageSize: 50 }),
  );
  const items = query.data?.pages.flatMap((page) => page.items).filter((item) => !board.records.has(keyOf(item)));
  return (
    <>
      {items?.length === 0 && !query.hasNextPage && (
        <Empty icon={Trash2} title="The trash is empty">
          Deleted cards and lists stay here, and can be restored at any time.
        </Empty>
      )}
      <ul className="stack">
        {items?.map((item) => (
          <Row key={keyOf(item)} item={item} />
        ))}
      </ul>
      <PagesEnd query={query} />
    </>
  );
}

const keyOf = ({ record }: TrashItem) => record?.key ?? "";

function Row({ item }: { item: TrashItem }) {
  const { record, listName, actorId, ruleId, time } = item;
  const { canEdit } = useBoard();
  return (
    <li className="row">
      <div className="grow">
        <span className="title" dir="auto">
          {nameOf(record) || "Untitled"}
        </span>
        <small className="muted">
          {record?.value.case === "list" ? "A list" : <bdi>From {listName}</bdi>} · deleted by{" "}
          {ruleId ? "a rule" : <Name userId={actorId} />} · <Age time={time} />
        </small>
      </div>
      {canEdit && <Restore item={item} />}
    </li>
  );
}

function Restore({ item }: { item: TrashItem }) {
  const { board, announce } = useBoard();
  const { waiting } = useCurrent(useAccount().client.outbox);
  const id = keyOf(item).split("/")[1] ?? "";
  const isWaiting = waiting.some(({ request: { boardId, commands } }) => {
    const kind = boardId === board.id ? commands[0]?.kind : undefined;
    return kind?.case === "restoreCard"
      ? kind.value.cardId === id
      : kind?.case === "restoreList" && kind.value.listId === id;
  });
  const value = item.record?.value;
  const restore = (listId = "") =>
    value?.case === "card"
      ? announce("The card is restored.", { restoreCard: { cardId: id, listId } })
      : announce("The list is restored.", { restoreList: { listId: id } });
  const isFull = (list: { id: string; wipLimit: number }) =>
    list.wipLimit > 0 && openCards(board, list.id).length >= list.wipLimit;
  const home = value?.case === "card" ? board.list(value.value.listId) : undefined;
  if (isWaiting || !home || !(home.archived || isFull(home))) {
    return (
      <Button disabled={isWaiting} onClick={() => restore()}>
        {isWaiting ? "Restoring…" : "Restore"}
      </Button>
    );
  }
  const others = openLists(board).filter((list) => !isFull(list));
  return (
    <Popover label="Restore to" trigger={<Button>Restore to…</Button>}>
      <p className="menu-note muted">
        Its list is {home.archived ? "archived" : "full"}. {others.length > 0 ? "Choose another:" : "Add a list first."}
      </p>
      {others.map((list) => (
        <MenuItem key={list.id} icon={SquareKanban} onClick={() => restore(list.id)}>
          <bdi className="clipped">{list.name}</bdi>
        </MenuItem>
      ))}
    </Popover>
  );
}
