import type { Board, LiveBoard } from "@boardlog/client";
import type { Event as BoardEvent } from "@boardlog/client/api";
import { useMutation } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, Copy, Pause, Play } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { useLocation } from "wouter";
import { useAccount } from "../account";
import { formatMoment } from "../format";
import { Button, IconButton } from "../ui/buttons";
import { Problem } from "../ui/states";
import { boardPath } from "../urls";
import { useBoard } from "./context";
import { Sentence } from "./sentence";

interface Past {
  readonly board?: Board;
  readonly event?: BoardEvent;
  readonly error?: unknown;
}

const retryMs = 2000;
const timeoutMs = 60_000;
const playMs = { step: 350, fastestStep: 80, whole: 30_000 };

/**
 * Returns the board just after event `at`. While that version is loading, it returns the last version fetched.
 * Only one fetch runs at a time, for the latest value of `at`, so dragging the slider does not queue requests.
 */
export function usePast(live: LiveBoard, at: number): Past {
  const { client } = useAccount();
  const [past, setPast] = useState<Past>({});
  const busy = useRef(false);
  useEffect(() => {
    if (!at) {
      setPast((old) => (old.board || old.error ? {} : old));
    }
    if (!at || busy.current || past.board?.seq === BigInt(at)) {
      return;
    }
    const { confirmed } = live.current;
    const fetchPast = async () => {
      busy.current = true;
      const next = await Promise.all([
        client.boardAt(past.board ?? confirmed, BigInt(at), { timeoutMs }),
        client.api.replay.replay({ boardId: confirmed.id, after: String(at - 1), limit: 1 }, { timeoutMs }),
      ]).then(
        ([board, { events }]) => ({ board, event: events[0] }),
        (error: unknown) => ({ ...past, error }),
      );
      busy.current = false;
      setPast(next);
    };
    const timer = setTimeout(fetchPast, past.error ? retryMs : 0);
    return () => clearTimeout(timer);
  }, [client, live, at, past]);
  return past;
}

interface Props {
  at: number;
  last: number;
  past: Past;
  /** An empty string returns to the present. */
  onChange(at: string): void;
}

export function TimeSlider({ at, last, past: { event, error }, onChange }: Props) {
  const { client } = useAccount();
  const { board } = useBoard();
  const [, navigate] = useLocation();
  const [playing, setPlaying] = useState(false);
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
    mutationFn: () => {
      const name = `${board.settings()?.name} at event ${at}`;
      return client.api.board.copyBoard({ boardId: board.id, name, at: { case: "atSeq", value: BigInt(at) } });
    },
    onSuccess: ({ boardId }) => navigate(boardPath(boardId)),
  });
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
          Event {at.toLocaleString()} of {last.toLocaleString()}
        </span>
      </div>
      <Problem error={error ?? copy.error} />
      <div className="row wraps">
        <IconButton icon={playing ? Pause : Play} label={playing ? "Pause" : "Play"} onClick={play} />
        <IconButton icon={ChevronLeft} label="Previous event" onClick={() => go(at - 1)} />
        <input
          type="range"
          aria-label="Point in history"
          aria-valuetext={`Event ${at} of ${last}, ${when}`}
          min={1}
          max={last}
          value={at}
          onChange={({ target }) => go(target.valueAsNumber)}
        />
        <IconButton icon={ChevronRight} label="Next event" onClick={() => go(at + 1)} />
        <div className="row push">
          <Button icon={Copy} disabled={copy.isPending} onClick={() => copy.mutate()}>
            Copy to a new board
          </Button>
          <Button className="primary" onClick={() => onChange("")}>
            Back to now
          </Button>
        </div>
      </div>
    </section>
  );
}
