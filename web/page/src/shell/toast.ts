import { Cell } from "../cell";

interface Toast {
  readonly text: string;
  readonly action?: { readonly name: string; run(): void };
}

export const toasts = new Cell<Toast | undefined>(undefined);

let timer = 0;

/** Says something briefly, in place of what was said before. */
export function toast(text: string, action?: Toast["action"]): void {
  toasts.set({ text, action });
  clearTimeout(timer);
  timer = setTimeout(dismissToast, 6000);
}

export function dismissToast(): void {
  toasts.set(undefined);
}
