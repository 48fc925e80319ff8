import { type Edit, type LiveBoard, type Outbox, type Pending, refusalOf } from "@boardlog/client";
import { Reason } from "@boardlog/client/api";
import { messageOf } from "../messages";
import { dismissToast, type Toast, toast, toasts } from "../shell/toast";
import { describe } from "./describe";
import { redactedAt } from "./past";

const depth = 200;
/** How long a message waits for the server's answer before it is shown as not saved yet. */
const answerMs = 700;

/** A request that can be undone, and what the user did with it. A redo undoes the undo. */
interface Step {
  readonly pending: Pending;
  readonly what: string;
  /** The version of the board that `what` took its names from. */
  readonly seq: bigint;
}

let active: Editor | undefined;

/** Lets Ctrl-Z undo a request that was sent from outside the board's screen, if that board is open. */
export function rememberEdit(pending: Pending): void {
  active?.remember(pending);
}

/** Sends edits to a board, says truthfully what became of them, and remembers them so that they can be undone. */
export class Editor {
  readonly #done: Step[] = [];
  readonly #undone: Step[] = [];
  #shown: Toast | undefined;
  #onTouch: ((cardId: string) => void) | undefined;

  constructor(
    private readonly live: LiveBoard,
    private readonly outbox: Outbox,
  ) {}

  /** Makes this the editor of the open board, until the returned function is called. */
  readonly activate = (): (() => void) => {
    active = this;
    return () => {
      active = undefined;
      if (this.#shown?.action) {
        dismissToast(this.#shown);
      }
    };
  };

  /** Calls `listener` with the card of each edit, or "" if it has none, until the returned function is called. */
  onTouch(listener: (cardId: string) => void): () => void {
    this.#onTouch = listener;
    return () => {
      this.#onTouch = undefined;
    };
  }

  /** Returns false if the edit could not even be queued. The user has then been told. */
  readonly edit = (...edits: [Edit, ...Edit[]]): Pending | false => {
    const { board } = this.live.current;
    const pending = this.#send(edits);
    if (pending) {
      this.remember(pending, board);
    }
    return pending;
  };

  remember(pending: Pending, before = this.live.current.board): void {
    const { boardId, commands } = pending.request;
    if (boardId === before.id && commands[0]) {
      this.#undone.length = 0;
      push(this.#done, { pending, what: describe(before, commands[0]), seq: before.seq });
    }
  }

  readonly announce = (said: string, edit: Edit): void => {
    const pending = this.edit(edit);
    if (pending) {
      const action = {
        name: "Undo",
        run: () => this.undo(this.#done.find((step) => step.pending === pending) ?? null),
      };
      this.#tell(pending, { text: said, action }, "Nothing changed, because that had been done already.");
    }
  };

  readonly undo = (step: Step | null = this.#done.at(-1) ?? null): void => {
    if (!step) {
      toast("There is nothing to undo in this tab. Activity can undo older edits.");
      return;
    }
    const what = this.#wordsFor(step);
    const said = { text: `Undone: ${what}.`, action: { name: "Redo", run: this.redo } };
    this.#reverse(step, this.#undone, said, `Nothing was undone: ${what} had been reversed already.`);
  };

  readonly redo = (): void => {
    const step = this.#undone.at(-1);
    if (!step) {
      toast("There is nothing to redo.");
      return;
    }
    const what = this.#wordsFor(step);
    const said = { text: `Redone: ${what}.` };
    this.#reverse(step, this.#done, said, `Nothing was redone: ${what} had been repeated already.`);
  };

  /** After a redaction, a step's own words may hold erased text. */
  #wordsFor({ what, seq }: Step): string {
    return redactedAt(this.live.current.confirmed) > seq ? "an earlier edit" : what;
  }

  #reverse(step: Step, onto: Step[], said: Toast, unchanged: string): void {
    const pending = this.#send([{ undo: { target: { case: "requestId", value: step.pending.request.requestId } } }]);
    if (!pending) {
      return;
    }
    forget(onto === this.#done ? this.#undone : this.#done, step);
    push(onto, { ...step, pending });
    this.#tell(pending, said, unchanged);
    // If the edit turns out to have changed nothing, the server has nothing to undo, and that needs no notice.
    // If the edit was refused, `joinClashes` drops it together with this undo.
    pending.answer.catch(async (error: unknown) => {
      const refusedOf = (sent: Pending) =>
        this.outbox.current.refused.find(({ request }) => request.requestId === sent.request.requestId);
      const refused = !refusedOf(step.pending) && refusedOf(pending);
      if (refused && refusalOf(error)?.reason === Reason.NOT_FOUND && !(await tookEffect(step.pending))) {
        await this.outbox.discard(refused);
      }
    });
  }

  /** Says `said` once the server has made the change. If that takes a while, it says that it is not saved yet. */
  #tell({ answer }: Pending, said: Toast, unchanged: string): void {
    const show = (text: string) => {
      this.#shown = toast(text, active === this ? said.action : undefined);
      return this.#shown;
    };
    let early: Toast | undefined;
    const waitMs = this.live.current.status.state === "live" ? answerMs : 0;
    const timer = setTimeout(() => {
      early = show(`${said.text} Not saved yet.`);
    }, waitMs);
    answer.then(
      ({ events }) => {
        clearTimeout(timer);
        if (events.length === 0) {
          toast(unchanged);
        } else if (!early || toasts.current === early) {
          show(said.text);
        }
      },
      () => {
        clearTimeout(timer);
        if (early) {
          dismissToast(early);
        }
      },
    );
  }

  #send(edits: [Edit, ...Edit[]]): Pending | false {
    try {
      const pending = this.live.edit(...edits);
      this.#touch(pending);
      return pending;
    } catch (error) {
      toast(`That edit was not made. ${messageOf(error)}`);
      return false;
    }
  }

  #touch({ request: { commands }, answer }: Pending): void {
    const { kind } = commands.at(-1) ?? {};
    const { cardId = "", newCardId = "" } = (kind?.value ?? {}) as Record<string, string | undefined>;
    this.#onTouch?.(newCardId || cardId);
    if (kind?.case === "undo") {
      // Only the server knows which card an undo is about. A refusal has its own notice.
      answer.then(
        ({ events }) => this.#onTouch?.(events.findLast((event) => event.card)?.card?.id ?? ""),
        () => {},
      );
    }
  }
}

function tookEffect({ answer }: Pending): Promise<boolean> {
  return answer.then(
    ({ events }) => events.length > 0,
    () => false,
  );
}

function push(stack: Step[], step: Step): void {
  stack.push(step);
  stack.splice(0, stack.length - depth);
  void tookEffect(step.pending).then((did) => did || forget(stack, step));
}

function forget(stack: Step[], step: Step): void {
  if (stack.includes(step)) {
    stack.splice(stack.indexOf(step), 1);
  }
}
