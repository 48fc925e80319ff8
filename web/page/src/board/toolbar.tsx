import { PresenceState } from "@boardlog/client/api";
import {
  Archive,
  ChartArea,
  Ellipsis,
  History,
  Redo2,
  ScrollText,
  Settings,
  SquareKanban,
  Trash2,
  Undo2,
  UndoDot,
  Users,
} from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { WatchBoard } from "../inbox/watch";
import { Button, IconButton } from "../ui/buttons";
import { Avatar } from "../ui/chips";
import { Dialog, MenuItem, Popover } from "../ui/layers";
import { onDemand } from "../ui/lazy";
import { boardPath, setParams, useParam } from "../urls";
import { Activity } from "./activity";
import { Archived } from "./archived";
import { AutomationItems, AutomationPanel } from "./automation";
import { useBoard } from "./context";
import type { Editor } from "./editor";
import type { Filter } from "./filter";
import { FilterControls } from "./filter-controls";
import { Members } from "./members";
import { BoardSettings } from "./settings";

const Trash = onDemand(async () => (await import("../recovery/trash")).Trash);
const BulkUndo = onDemand(async () => (await import("../recovery/bulk-undo")).BulkUndo);

const shownVisitors = 5;

interface Props {
  reports: boolean;
  filter: Filter;
  editor: Editor;
  onHistory(): void;
}

export function Toolbar({ reports, filter, editor, onHistory }: Props) {
  const { board, past, canEdit, canComment } = useBoard();
  const [panel, setPanel] = useState<"Members" | "Activity" | "Archive" | "Trash" | "Settings">();
  const close = () => setPanel(undefined);
  return (
    <div className="toolbar">
      <nav className="segments" aria-label="Views">
        <Link href={boardPath(board.id)} aria-current={reports ? undefined : "page"}>
          <SquareKanban /> Board
        </Link>
        <Link href={`${boardPath(board.id)}/reports`} aria-current={reports ? "page" : undefined}>
          <ChartArea /> Reports
        </Link>
      </nav>
      {!reports && <FilterControls filter={filter} onArchive={() => setPanel("Archive")} />}
      <div className="row push actions">
        <Visitors />
        {!reports && (
          <Button icon={History} className={past ? "quiet on" : "quiet"} aria-pressed={!!past} onClick={onHistory}>
            History
          </Button>
        )}
        <Button icon={Users} className="quiet" onClick={() => setPanel("Members")}>
          Members
        </Button>
        <Popover label="Board menu" trigger={<IconButton icon={Ellipsis} label="Board menu" />}>
          <MenuItem icon={Undo2} disabled={!canComment} onClick={() => editor.undo()}>
            Undo <kbd>Ctrl Z</kbd>
          </MenuItem>
          <MenuItem icon={Redo2} disabled={!canComment} onClick={editor.redo}>
            Redo <kbd>Ctrl Shift Z</kbd>
          </MenuItem>
          <MenuItem icon={UndoDot} disabled={!canEdit} onClick={() => setParams({ undo: "choose" })}>
            Undo in bulk
          </MenuItem>
          <MenuItem icon={ScrollText} onClick={() => setPanel("Activity")}>
            Activity
          </MenuItem>
          <MenuItem icon={Archive} onClick={() => setPanel("Archive")}>
            Archive
          </MenuItem>
          <MenuItem icon={Trash2} disabled={!!past} onClick={() => setPanel("Trash")}>
            Trash
          </MenuItem>
          <WatchBoard />
          <AutomationItems />
          <MenuItem icon={Settings} onClick={() => setPanel("Settings")}>
            Settings
          </MenuItem>
        </Popover>
      </div>
      <AutomationPanel />
      <BulkUndoPanel />
      {panel && (
        <Dialog title={panel} shape={panel === "Members" ? "narrow" : "drawer"} onClose={close}>
          {panel === "Members" && <Members />}
          {panel === "Activity" && <Activity onLeave={close} />}
          {panel === "Archive" && <Archived filter={filter} onLeave={close} />}
          {panel === "Trash" && <Trash />}
          {panel === "Settings" && <BoardSettings />}
        </Dialog>
      )}
    </div>
  );
}

/** It is in the URL, so that a notice and the activity list can open it for one recovery. */
function BulkUndoPanel() {
  const { canEdit } = useBoard();
  const undo = useParam("undo");
  const close = () => setParams({ undo: "" });
  return (
    canEdit &&
    undo && (
      <Dialog title="Undo in bulk" onClose={close}>
        <BulkUndo key={undo} recoveryId={undo.startsWith("recovery-") ? undo : undefined} onClose={close} />
      </Dialog>
    )
  );
}

function Visitors() {
  const { others } = useBoard();
  const userIds = [...new Set(others.map(({ userId }) => userId))];
  const isIdle = (id: string) => others.every(({ userId, state }) => userId !== id || state === PresenceState.IDLE);
  return (
    <span className="avatars visitors">
      {userIds.slice(0, shownVisitors).map((id) => (
        <Avatar key={id} userId={id} className={isIdle(id) ? "" : "here"} note={isIdle(id) ? " is away" : " is here"} />
      ))}
      {userIds.length > shownVisitors && <span className="avatar">+{userIds.length - shownVisitors}</span>}
    </span>
  );
}
