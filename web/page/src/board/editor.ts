import type { Edit, LiveBoard, Pending } from "@boardlog/client";
import { messageOf } from "../queries";
import { toast } from "../shell/toast";

const depth = 200;

/** Makes a board's edits, and remembers this tab's so that they can be undone. Redoing undoes the undo. */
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
      toast(said, { name: "Undo", run: () => this.#reverse(removal, this.#done, this.#undone) });
    }
  };

  readonly undo = (): void => {
    if (this.#reverse(this.#done.at(-1), this.#done, this.#undone)) {
      toast("Your last edit is undone.", { name: "Redo", run: this.redo });
    } else {
      toast("There is nothing to undo in this tab. Activity can undo older edits.");
    }
  };

  readonly redo = (): void => {
    toast(this.#reverse(this.#undone.at(-1), this.#undone, this.#done) ? "Redone." : "There is nothing to redo.");
  };

  #reverse(pending: Pending | undefined, from: Pending[], to: Pending[]): boolean {
    if (!pending || !forget(from, pending)) {
      return false;
    }
    return !!this.#send(to, [{ undo: { target: { case: "requestId", value: pending.request.requestId } } }]);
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

function forget(stack: Pending[], pending: Pending): boolean {
  const index = stack.indexOf(pending);
  return index >= 0 && stack.splice(index, 1).length > 0;
}
