import { type BoardView, CardOrder, ServerRole } from "@boardlog/client/api";
import { CircleCheckBig, CloudUpload, Plus, SquareKanban, Upload } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { useAccount } from "../account";
import { count } from "../format";
import { useImporter } from "../import/importer";
import { PlainScreen } from "../shell/screen";
import { Button } from "../ui/buttons";
import { Age, tintOf } from "../ui/chips";
import { Empty, PagesEnd } from "../ui/states";
import { boardPath } from "../urls";
import { CardRows } from "./card-rows";
import { useBoards, useWorkspaces } from "./channel";
import { lastSeenBoards, useRemember } from "./last-seen";
import { NewBoard, useUnsentBoards } from "./new-board";

export function Home() {
  const { user } = useAccount();
  const [creating, setCreating] = useState(false);
  const importer = useImporter();
  const boards = useBoards();
  const all = boards.data?.pages.flatMap((page) => page.boards);
  const unsent = useUnsentBoards().filter(({ id }) => !all?.some((board) => board.id === id));
  const active = all?.filter((board) => !board.archived);
  useRemember(user.id, active);
  const archived = all?.filter((board) => board.archived) ?? [];
  return (
    <PlainScreen title="Your boards">
      <div className="home">
        <section className="stack">
          <div className="row wraps">
            <h1>Your boards</h1>
            {user.role !== ServerRole.AUDITOR && (
              <div className="row push">
                <Button icon={Upload} onClick={importer.open}>
                  Import
                </Button>
                <Button icon={Plus} className="primary" onClick={() => setCreating(true)}>
                  New board
                </Button>
              </div>
            )}
          </div>
          {importer.element}
          {all?.length === 0 && unsent.length === 0 && (
            <div className="panel">
              <Empty icon={SquareKanban} title="No boards yet">
                Make one, or drop a Trello export anywhere on this page.
              </Empty>
            </div>
          )}
          <Tiles unsent={unsent} boards={active ?? (boards.error ? lastSeenBoards(user.id) : [])} />
          {archived.length > 0 && (
            <details>
              <summary>{count(archived.length, "archived board")}</summary>
              <Tiles boards={archived} />
            </details>
          )}
          <PagesEnd query={boards} />
        </section>
        <section className="stack">
          <h2>Your cards</h2>
          <CardRows request={{ assigneeId: user.id, done: false, withItems: true, order: CardOrder.DUE }}>
            <Empty icon={CircleCheckBig} title="Nothing is waiting for you">
              Open cards and checklist items that are assigned to you show here.
            </Empty>
          </CardRows>
        </section>
      </div>
      {creating && <NewBoard onClose={() => setCreating(false)} />}
    </PlainScreen>
  );
}

type Tile = Pick<BoardView, "id" | "name"> & Partial<BoardView>;

function Tiles({ boards, unsent = [] }: { boards: Tile[]; unsent?: Tile[] }) {
  const workspaces = useWorkspaces();
  return (
    boards.length + unsent.length > 0 && (
      <ul className="tiles">
        {unsent.map(({ id, name }) => (
          <li key={id} className="tile unsent" style={tintOf(id)}>
            <span className="cover">
              <CloudUpload />
            </span>
            <strong dir="auto">{name}</strong>
            <small className="muted">Waiting to be created</small>
          </li>
        ))}
        {boards.map((board) => (
          <li key={board.id}>
            <Link href={boardPath(board.id)} className="tile" style={tintOf(board.id)}>
              <span className="cover">
                <SquareKanban />
                <span className="clipped">{workspaces.find(({ id }) => id === board.workspaceId)?.name}</span>
              </span>
              <strong dir="auto">{board.name}</strong>
              <small className="muted">
                {board.visibleCardCount === undefined ? (
                  "Seen here before"
                ) : (
                  <>
                    {count(board.visibleCardCount, "card")} · <Age time={board.lastActivityAt} />
                  </>
                )}
              </small>
            </Link>
          </li>
        ))}
      </ul>
    )
  );
}
