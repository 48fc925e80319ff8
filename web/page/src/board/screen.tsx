import { type LiveBoard, refusalOf } from "@boardlog/client";
import { PresenceState, Reason, Role } from "@boardlog/client/api";
import { timestampMs } from "@bufbuild/protobuf/wkt";
import { useQuery } from "@tanstack/react-query";
import { CloudOff, Lock } from "lucide-react";
import { useEffect, useMemo, useReducer, useState } from "react";
import { Link } from "wouter";
import { useAccount } from "../account";
import { CardDialog } from "../card/dialog";
import { useCurrent } from "../cell";
import { useFileDrops } from "../files/dropping";
import { useHomeChannel } from "../home/channel";
import { messageOf } from "../messages";
import { checkSessionAfter, queries, useRefreshWith } from "../queries";
import { Reports } from "../reports/reports";
import { Header, useTitle } from "../shell/screen";
import { Button } from "../ui/buttons";
import { DraftScope } from "../ui/drafts";
import { Line } from "../ui/editors";
import { Empty, Loading } from "../ui/states";
import { useRapidParam } from "../urls";
import { useAccess } from "./access";
import { Columns } from "./columns";
import { BoardContext, type Shown } from "./context";
import { Editor } from "./editor";
import { useFilter } from "./filter";
import { useLiveBoard } from "./live";
import { useOutOfSight } from "./out-of-sight";
import { redactedAt, usePast } from "./past";
import { TimeSlider } from "./time-slider";
import { Toolbar } from "./toolbar";

interface Place {
  cardId: string | undefined;
  reports: boolean;
}

export function BoardScreen(props: Place & { boardId: string }) {
  const [attempt, retry] = useReducer((count: number) => count + 1, 0);
  return (
    <DraftScope value={props.boardId}>
      <Following key={attempt} onAvailable={retry} {...props} />
    </DraftScope>
  );
}

function Following({ boardId, ...props }: Place & { boardId: string; onAvailable(): void }) {
  const live = useLiveBoard(boardId, { presence: true });
  return live && <Followed live={live} {...props} />;
}

/** Calls onAvailable once a board that was closed to the user can be read, as after an invitation. */
function useAvailable(boardId: string, isClosed: boolean, onAvailable: () => void): void {
  const { client } = useAccount();
  const { data } = useQuery({
    queryKey: ["home", "available", boardId],
    queryFn: () => client.api.replay.getCursors({ boardIds: [boardId] }),
    enabled: isClosed,
    // The home channel reports new access. It does not report that a damaged board has been repaired.
    refetchInterval: 15_000,
  });
  const isOpen = isClosed && !!data?.boards[0]?.cursor;
  useEffect(() => {
    if (isOpen) {
      queries.removeQueries({ queryKey: ["home", "available", boardId] });
      onAvailable();
    }
  }, [boardId, isOpen, onAvailable]);
}

function Followed({ live, onAvailable, ...place }: Place & { live: LiveBoard; onAvailable(): void }) {
  const { board, status } = useCurrent(live);
  const name = board.settings()?.name;
  const stopped = status.state === "stopped" ? status.error : undefined;
  useTitle((!stopped && name) || "Board");
  useEffect(() => checkSessionAfter(stopped), [stopped]);
  const reason = refusalOf(stopped)?.reason;
  const hidden = reason === Reason.BOARD_NOT_FOUND;
  useAvailable(board.id, hidden || reason === Reason.QUARANTINED, onAvailable);
  const homeStatus = useHomeChannel();
  if (name !== undefined && !stopped) {
    return <Loaded live={live} {...place} />;
  }
  return (
    <>
      <Header status={hidden ? homeStatus : status} />
      <main>
        {stopped ? (
          <Empty icon={Lock} title={hidden ? "This board is not available" : "This board cannot be shown"}>
            {hidden
              ? "It doesn't exist, or you are not a member. One of its admins can invite you."
              : messageOf(stopped)}
            <Link href="/">Go to your boards</Link>
          </Empty>
        ) : status.error ? (
          <Empty icon={CloudOff} title="This board is not on this device yet">
            It will show as soon as it can be fetched. {refusalOf(status.error) && messageOf(status.error)}
          </Empty>
        ) : (
          <Loading />
        )}
      </main>
    </>
  );
}

function Loaded({ live, cardId, reports }: Place & { live: LiveBoard }) {
  const { board: present, confirmed, status, presence, role: serversRole } = useCurrent(live);
  const { outbox } = useAccount().client;
  const [editor] = useState(() => new Editor(live, outbox));
  useEffect(() => editor.activate(), [editor]);
  const [atText, setAt] = useRapidParam("at");
  const at = /^\d+$/.test(atText) && !reports ? Math.max(1, Math.min(Number(atText), Number(confirmed.seq))) : 0;
  const redacted = useMemo(() => redactedAt(confirmed), [confirmed]);
  const past = usePast(live, at, redacted);
  // While a past version is loading, the current board must not be shown in its place.
  const awaited = at > 0 && !past.board;
  const { role, people } = useAccess(present, serversRole);
  const filter = useFilter();
  const archived = !!present.settings()?.archived;
  useRefreshWith(present.id, confirmed.cursor, redacted);
  usePresence(live, cardId);
  useNamesAhead(people);
  useUndoKeys(at ? undefined : editor);

  const shown = useMemo((): Shown => {
    const { event, board = present } = at ? past : {};
    const frozen = at > 0 || archived;
    return {
      board,
      present,
      role: at ? Role.VIEWER : role,
      canEdit: role >= Role.EDITOR && !frozen,
      canComment: role >= Role.COMMENTER && !frozen,
      past: at ? { time: event?.time && timestampMs(event.time), cardId: event?.card?.id } : undefined,
      others: presence?.visitors.filter(({ clientId }) => clientId !== live.clientId) ?? [],
      people,
      edit: editor.edit,
      announce: editor.announce,
    };
  }, [at, past, present, archived, role, presence, live, people, editor]);
  useOutOfSight(shown, filter, editor);
  useFileDrops(present.id, shown.canEdit);

  return (
    <BoardContext value={shown}>
      <Header status={status}>
        <h1 className="board-name">
          <Line
            value={shown.board.settings()?.name ?? ""}
            label="Board name"
            draftKey="name"
            readOnly={shown.role < Role.ADMIN}
            onSave={(name, base) => editor.edit({ updateBoard: { name, base: { name: base } } })}
          />
        </h1>
      </Header>
      <main className="board-screen">
        <Toolbar
          reports={reports}
          filter={filter}
          editor={editor}
          onHistory={() => setAt(at ? "" : String(confirmed.seq))}
        />
        {archived && !at && (
          <p className="banner">
            This board is archived, so it cannot be changed.
            {role === Role.ADMIN && (
              <Button onClick={() => editor.edit({ updateBoard: { archived: false } })}>Restore</Button>
            )}
          </p>
        )}
        {reports ? <Reports /> : awaited ? <Loading /> : <Columns filter={filter} />}
        {at > 0 && (
          <TimeSlider
            at={at}
            last={Number(confirmed.seq)}
            past={past}
            mayRestore={role === Role.ADMIN}
            onChange={setAt}
          />
        )}
      </main>
      {cardId && !awaited && <CardDialog key={cardId} cardId={cardId} />}
    </BoardContext>
  );
}

/** Fetches people's names before a menu asks for them, because the user may be offline by then. */
function useNamesAhead(userIds: readonly string[]): void {
  const { names } = useAccount();
  useEffect(() => {
    for (const id of userIds) {
      names.of(id);
    }
  }, [names, userIds]);
}

function usePresence(live: LiveBoard, cardId: string | undefined): void {
  useEffect(() => {
    const tell = () => live.setPresence(document.hidden ? PresenceState.IDLE : PresenceState.ACTIVE, cardId);
    tell();
    document.addEventListener("visibilitychange", tell);
    return () => document.removeEventListener("visibilitychange", tell);
  }, [live, cardId]);
}

/** Handles the undo and redo shortcuts, except in a text field, where they apply to the text. */
function useUndoKeys(editor: Editor | undefined): void {
  useEffect(() => {
    const listener = (event: KeyboardEvent) => {
      const key = event.key.toLowerCase();
      const typing = (event.target as Element).matches("textarea, input:not([type=checkbox])");
      if (editor && (event.ctrlKey || event.metaKey) && !event.altKey && !typing && (key === "z" || key === "y")) {
        event.preventDefault();
        // A key that is held down acts once.
        if (!event.repeat) {
          (key === "y" || event.shiftKey ? editor.redo : editor.undo)();
        }
      }
    };
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, [editor]);
}
