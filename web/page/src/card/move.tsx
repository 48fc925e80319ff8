import type { LiveBoard } from "@boardlog/client";
import { Role } from "@boardlog/client/api";
import { ArrowRightLeft } from "lucide-react";
import { useState } from "react";
import { openLists, useBoard } from "../board/context";
import { useLiveBoard } from "../board/live";
import { useCurrent } from "../cell";
import { useAllBoards } from "../home/all-boards";
import { Button } from "../ui/buttons";
import { Form, Options } from "../ui/form";
import { Dialog } from "../ui/layers";
import { Loading, Problem } from "../ui/states";

interface Props {
  cardId: string;
  /** Is called once the card has left this board. */
  onGone(): void;
}

export function MoveToBoard(props: Props) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button icon={ArrowRightLeft} className="quiet whole" onClick={() => setOpen(true)}>
        Move to another board
      </Button>
      {isOpen && (
        <Dialog title="Move to another board" onClose={() => setOpen(false)}>
          <BoardChoice {...props} />
        </Dialog>
      )}
    </>
  );
}

function BoardChoice(props: Props) {
  const { board } = useBoard();
  const { data, error, isPending } = useAllBoards();
  const boards = data?.filter(({ id, role, archived }) => id !== board.id && role >= Role.EDITOR && !archived);
  const [boardId, setBoardId] = useState("");
  const live = useLiveBoard(boardId);
  return (
    <>
      <Problem error={error} />
      {isPending && <Loading />}
      {boards?.length === 0 && <p className="muted">There is no other board on which you can add cards.</p>}
      {!!boards?.length && (
        <label className="field">
          <span>Board</span>
          <select value={boardId} onChange={({ target }) => setBoardId(target.value)}>
            <option value="" disabled>
              Choose a board…
            </option>
            <Options of={boards.map(({ id, name }) => [id, name])} />
          </select>
        </label>
      )}
      {live && <ListChoice key={live.clientId} live={live} {...props} />}
    </>
  );
}

function ListChoice({ live, cardId, onGone }: Props & { live: LiveBoard }) {
  const { announce } = useBoard();
  const { board: target, status } = useCurrent(live);
  const name = target.settings()?.name;
  const lists = openLists(target);
  if (name === undefined || status.state === "stopped") {
    return status.error ? <Problem error={status.error} /> : <Loading />;
  }
  if (lists.length === 0) {
    return <p className="muted">That board has no list to put the card in.</p>;
  }
  const move = (listId: string) => {
    announce(`The card is moved to “${name}”.`, { moveCardToBoard: { cardId, toBoardId: target.id, listId } });
    onGone();
  };
  return (
    <Form onSubmit={(field) => move(field("list"))}>
      <label className="field">
        <span>List</span>
        <select name="list">
          <Options of={lists.map(({ id, name }) => [id, name])} />
        </select>
      </label>
      <p className="muted">
        Everyone on that board will see the card, with its comments. Its labels and custom fields are matched by name,
        or added there.
      </p>
      <div className="row end">
        <Button type="submit" className="primary">
          Move the card
        </Button>
      </div>
    </Form>
  );
}
