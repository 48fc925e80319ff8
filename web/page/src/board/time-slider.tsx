import { useMutation } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, Copy, Pause, Play, RotateCcw } from "lucide-react";
import { useEffect, useState } from "react";
import { useLocation } from "wouter";
import { useAccount } from "../account";
import { formatMoment } from "../format";
import { messageOf } from "../messages";
import { makeOnce } from "../once";
import { Button, IconButton } from "../ui/buttons";
import { Dialog } from "../ui/layers";
import { onDemand } from "../ui/lazy";
import { Problem } from "../ui/states";
import { boardPath } from "../urls";
import { useBoard } from "./context";
import type { Past } from "./past";
import { Sentence } from "./sentence";

const Rewind = onDemand(async () => (await import("../recovery/rewind")).Rewind);

const playMs = { step: 350, fastestStep: 80, whole: 30_000 };

interface Props {
  at: number;
  last: number;
  past: Past;
  mayRestore: boolean;
  /** An empty string returns to the present. */
  onChange(at: string): void;
}

export function TimeSlider({ at, last, past: { board: shown, event, error }, mayRestore, onChange }: Props) {
  const { user, client } = useAccount();
  const { board } = useBoard();
  const [, navigate] = useLocation();
  const [playing, setPlaying] = useState(false);
  const [restoring, setRestoring] = useState<{ seq: bigint; when: string }>();
  const arrived = event?.seq === BigInt(at);
  useEffect(() => {
    if (playing && at >= last) {
      setPlaying(false);
    } else if (playing && arrived) {
      const wait = Math.max(playMs.fastestStep, Math.min(playMs.step, playMs.whole / last));
      const timer = setTimeout(() => onChange(String(at + Math.ceil((last * wait) / playMs.whole))), wait);
      return () => clearTimeout(timer);
    }
  }, [playing, arrived, at, last, onChange]);
  const copy = useMutation({
    mutationFn: (seq: number) => {
      const name = `${board.settings()?.name} at event ${seq}`;
      return makeOnce(`${user.id} copy of ${board.id} at ${seq}`, (newBoardId) =>
        client.api.board.copyBoard({ boardId: board.id, newBoardId, name, at: { case: "atSeq", value: BigInt(seq) } }),
      );
    },
  });
  const open = (boardId: string) => navigate(boardPath(boardId));
  const failure = error
    ? `Event ${at.toLocaleString()} cannot be shown yet. ${messageOf(error)}`
    : copy.variables === at && copy.error;
  const go = (seq: number) => {
    setPlaying(false);
    onChange(String(Math.max(1, Math.min(seq, last))));
  };
  const play = () => {
    if (at >= last) {
      onChange("1");
    }
    setPlaying(!playing);
  };
  const when = event?.time ? formatMoment(event.time) : "";
  return (
    <section className="time-slider" aria-label="History">
      <div className="caption">
        <strong>{when}</strong>
        <span className="sentence">{event && <Sentence event={event} />}</span>
        <span className="muted push numbers">
          {shown && `Event ${shown.seq.toLocaleString()} of ${last.toLocaleString()}`}
        </span>
      </div>
      <Problem error={failure} />
      <div className="row wraps">
        <IconButton icon={playing ? Pause : Play} label={playing ? "Pause" : "Play"} onClick={play} />
        <IconButton icon={ChevronLeft} label="Previous event" data-repeats onClick={() => go(at - 1)} />
        <input
          type="range"
          aria-label="Point in history"
          aria-valuetext={`Event ${at} of ${last}, ${arrived ? when : "loading"}`}
          min={1}
          max={last}
          value={at}
          onChange={({ target }) => go(target.valueAsNumber)}
        />
        <IconButton icon={ChevronRight} label="Next event" data-repeats onClick={() => go(at + 1)} />
        <div className="row wraps end push">
          {mayRestore && (
            <Button
              icon={RotateCcw}
              disabled={at >= last || !arrived}
              onClick={() => {
                setPlaying(false);
                setRestoring({ seq: BigInt(at), when });
              }}
            >
              Restore the board to this point
            </Button>
          )}
          <Button
            icon={Copy}
            disabled={copy.isPending || shown?.seq !== BigInt(at)}
            onClick={() => copy.mutate(at, { onSuccess: open })}
          >
            Copy to a new board
          </Button>
          <Button className="primary" onClick={() => onChange("")}>
            Back to now
          </Button>
        </div>
      </div>
      {restoring && (
        <Dialog title="Restore the board to this point" onClose={() => setRestoring(undefined)}>
          <Rewind {...restoring} onDone={() => onChange("")} onCancel={() => setRestoring(undefined)} />
        </Dialog>
      )}
    </section>
  );
}
