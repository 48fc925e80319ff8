import { useAccount } from "../account";
import { useBoard } from "../board/context";
import { Preview } from "./preview";

interface Props {
  /** The event to go back to. */
  seq: bigint;
  /** Its time, in words. */
  when: string;
  onDone(): void;
  onCancel(): void;
}

/** Gives the board the content that it had after an event. */
export function Rewind({ seq, when, ...handlers }: Props) {
  const { recovery } = useAccount().client.api;
  const request = { boardId: useBoard().board.id, to: { case: "toSeq", value: seq } } as const;
  const point = `event ${seq.toLocaleString()}${when && `, on ${when}`}`;
  return (
    <>
      <p>
        This takes back everyone's work since {point}. The members stay as they are now. Nothing leaves the history, so
        you can undo it.
      </p>
      <Preview
        name={`rewind ${seq}`}
        verb="Restore the board"
        said={`The board is restored to ${point}.`}
        dryRun={(signal) => recovery.rewindBoard({ ...request, dryRun: true }, { signal })}
        run={(recoveryId, { fromSeq }) => recovery.rewindBoard({ ...request, recoveryId, ifSeq: fromSeq })}
        {...handlers}
      />
    </>
  );
}
