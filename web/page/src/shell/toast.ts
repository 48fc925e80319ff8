import { Cell } from "../cell";

interface Toast {
  readonly text: string;
  readonly action?: { readonly name: string; run(): void };
}

export const toasts = new Cell<Toast | undefined>(undefined);

let timer = 0;

/** Shows a message for a few seconds, replacing any previous message. */
export function toast(text: string, action?: Toast["action"]): void {
  toasts.set({ text, action });
  clearTimeout(timer);
  timer = setTimeout(dismissToast, 6000);
}

export function dismissToast(): void {
  toasts.set(undefined);
}
