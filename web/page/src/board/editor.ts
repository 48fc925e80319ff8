import type { Edit, LiveBoard, Pending } from "@boardlog/client";
import { messageOf } from "../queries";
import { dismissToast, toast } from "../shell/toast";

const depth = 200;

/** Sends edits to a board, and remembers this tab's edits so that they can be undone. A redo undoes the undo. */
export class Editor {
  readonly #done: Pending[] = [];
  readonly #undone: Pending[] = [];

  constructor(private readonly live: LiveBoard) {}

  readonly edit = (...edits: [Edit, ...Edit[]]): Pending | undefined => {
    this.#undone.length = 0;
    return this.#send(this.#done, edits);
  };

  readonly remove = (said: string, edit: Edit): void => {
    const removal = this.edit(edit);
    if (removal) {
      toast(said, { name: "Undo", run: () => this.undo(removal) });
    }
  };

  readonly undo = (pending = this.#done.at(-1)): void => {
    const isKnown = forget(this.#done, pending);
    toast(isKnown ? "Undoing…" : "There is nothing to undo in this tab. Activity can undo older edits.");
    if (pending && isKnown) {
      this.#reverse(pending, this.#undone, () => toast("Your edit is undone.", { name: "Redo", run: this.redo }));
    }
  };

  readonly redo = (): void => {
    const pending = this.#undone.pop();
    toast(pending ? "Redoing…" : "There is nothing to redo.");
    if (pending) {
      this.#reverse(pending, this.#done, () => toast("Your edit is redone."));
    }
  };

  #reverse({ request }: Pending, stack: Pending[], onLanded: () => void): void {
    const undo = { target: { case: "requestId", value: request.requestId } } as const;
    this.#send(stack, [{ undo }])?.answer.then(onLanded, dismissToast);
  }

  #send(stack: Pending[], edits: [Edit, ...Edit[]]): Pending | undefined {
    try {
      const pending = this.live.edit(...edits);
      stack.push(pending);
      stack.splice(0, stack.length - depth);
      pending.answer.then(
        ({ events }) => events.length > 0 || forget(stack, pending),
        () => forget(stack, pending),
      );
      return pending;
    } catch (error) {
      toast(`That edit was not made. ${messageOf(error)}`);
      return undefined;
    }
  }
}

function forget(stack: Pending[], pending: Pending | undefined): boolean {
  const index = pending ? stack.indexOf(pending) : -1;
  return index >= 0 && stack.splice(index, 1).length > 0;
}
